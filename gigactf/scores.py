"""How well labels agree with the truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gigactf.classes import LabelClass

CALIBRATION_BINS = 10


def scores(confusion: np.ndarray, classes: Sequence[LabelClass]) -> dict[str, Any]:
    """Accuracy, mean IoU and scores by class, in percent, from counts by true class (rows) and given class.

    A further column may count what was labelled in truth but given no class.
    """
    right, true = np.diag(confusion), confusion.sum(1)
    given = confusion.sum(0)[: len(classes)]

    def percent(part: Any, whole: Any) -> float | None:
        return round(100 * float(part / whole), 2) if whole else None

    union = true + given - right
    return {
        "accuracy": percent(right.sum(), true.sum()),
        "miou": percent(np.sum(right[true > 0] / union[true > 0]), np.count_nonzero(true)),
        "classes": [
            {
                "id": c.id,
                "class": c.name,
                "count": round(float(true[k])),
                "precision": percent(right[k], given[k]),
                "recall": percent(right[k], true[k]),
                "iou": percent(right[k], union[k]),
            }
            for k, c in enumerate(classes)
        ],
        "confusion": np.rint(confusion[:, : len(classes)]).astype(int).tolist(),
    }


def calibration_error(outcomes: np.ndarray) -> float | None:
    """The expected gap between confidence and accuracy, from counts by percent (0 to 100) and by wrong or right.

    Unfamiliar labels, at 0, claim no chance and are left out.
    """
    percents = np.arange(1, 101)
    gaps = outcomes[1:].sum(1) * percents / 100 - outcomes[1:, 1]
    total = outcomes[1:].sum()
    return round(float(np.abs(gaps.reshape(CALIBRATION_BINS, -1).sum(1)).sum() / total), 4) if total else None
