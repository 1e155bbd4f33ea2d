"""How far a label can be believed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

PRIOR = 2  # at each percent of lead, so many leaves are taken to be right just that often


@dataclass(frozen=True, eq=False)
class Calibration:
    curve: np.ndarray  # 2 x points: a label's lead, and how often such labels were right on held-out data

    @classmethod
    def identity(cls) -> Calibration:
        return cls(np.array([[0.0, 1.0], [0.0, 1.0]]))

    @classmethod
    def fit(cls, leads: np.ndarray, right: np.ndarray, labelled: np.ndarray) -> Calibration:
        """From each held-out leaf's lead, and the shares of it that are right and that are labelled."""
        from scipy.optimize import isotonic_regression

        percents = np.rint(leads * 100).astype(np.int64)
        seen = np.unique(percents)
        amounts = np.bincount(percents, labelled)[seen] + PRIOR
        rates = (np.bincount(percents, right)[seen] + PRIOR * seen / 100) / amounts
        return cls(np.array([seen / 100, isotonic_regression(rates, weights=amounts).x]))

    def percent(self, leads: np.ndarray) -> np.ndarray:
        """The chance that each label is right, from 1 to 100. 0 is kept for the unfamiliar."""
        return np.maximum(np.interp(leads, *self.curve) * 100 + 0.5, 1).astype(np.uint8)


def lead(best: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The best class's share of the confidence given out so far."""
    return best / np.maximum(1 - active, 1e-12)
