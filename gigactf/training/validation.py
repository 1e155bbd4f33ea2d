"""Which labels to hold out, and how a model does on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gigactf.annotations.base import Dataset
from gigactf.errors import LabelError
from gigactf.smemm.automaton import Automaton
from gigactf.smemm.calibration import Calibration
from gigactf.smemm.novelty import NoveltyDetector
from gigactf.smemm.scorer import Scorer
from gigactf.training.crops import Reading

FOLDS = 5


class Validation(NamedTuple):
    """Of one fold. The arrays but the last have a value for each leaf with labels in it."""

    leads: np.ndarray
    right: np.ndarray  # the share of the leaf that is labelled, and got that label
    labelled: np.ndarray
    confusion: np.ndarray  # in leaves, by true class and given class

    @property
    def accuracy(self) -> float:
        return float(self.right.sum() / self.labelled.sum())


class Fitted(NamedTuple):
    """What either preset's training gives."""

    coarsening: int
    reading: Reading
    scorer: Scorer
    automata: dict[str, Automaton]
    calibration: Calibration
    novelty: NoveltyDetector
    validations: list[Validation]
    held_out: bool  # or else they are of the training labels
    settings: dict[str, Any]  # those that validation decided
    findings: dict[str, Any]  # further entries of `model.training`


def choose_folds(amounts: np.ndarray, dataset: Dataset, every: bool) -> list[int]:
    """`every` fold, or the one that tests the most classes and starves none.

    `amounts` has the labels by fold and class, and a last row of those that are in no fold.
    """
    if not amounts.sum(0).all():
        raise LabelError(
            f"{dataset.examples[0].labels.name}: class {dataset.classes[int(amounts.sum(0).argmin())].name!r} lies on "
            "no-data or is too small to train on; mark more of it, or choose a smaller --leaf"
        )
    shares = amounts[:-1] / amounts.sum(0)
    if every:
        return [fold for fold, own in enumerate(shares) if own.sum() > 0 and own.min() < 1]
    fitting = np.flatnonzero((shares.max(1) < 0.7) & shares.any(1))
    return sorted(
        fitting.tolist(), key=lambda fold: ((shares[fold] == 0).sum(), np.abs(shares[fold] - 1 / FOLDS).sum())
    )[:1]


def joined(validations: Sequence[Validation]) -> Validation:
    leads, right, labelled, confusions = zip(*validations, strict=True)
    return Validation(np.concatenate(leads), np.concatenate(right), np.concatenate(labelled), np.sum(confusions, 0))
