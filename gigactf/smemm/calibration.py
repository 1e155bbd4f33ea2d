"""How far a label can be believed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gigactf.compiled import kernel

PRIOR = 2  # at each percent of lead, so many leaves are taken to be right just that often


@dataclass(frozen=True, eq=False)
class Calibration:
    curve: np.ndarray  # 2 x points: a label's lead, and how often such labels were right on held-out data

    @classmethod
    def identity(cls) -> Calibration:
        return cls(np.array([[0.0, 1.0], [0.0, 1.0]]))

    @classmethod
    def cautious(cls, power: float) -> Calibration:
        """For a lead that is a chance already, but too sure: its odds are taken to this power."""
        leads = np.linspace(0, 1, 101)
        return cls(np.array([leads, np.minimum(leads**power / (leads**power + (1 - leads) ** power), leads)]))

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
        return _percent(leads, self.curve[0], self.curve[1], self._first_points)

    @cached_property
    def _first_points(self) -> np.ndarray:
        """For each of many equal steps of the lead, the last point of the curve before it: a search would be slow."""
        return np.maximum(np.searchsorted(self.curve[0], np.arange(1025) / 1024, "right") - 1, 0)


def lead(best: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The best class's share of the confidence given out so far."""
    return best / np.maximum(1 - active, 1e-12)


@kernel
def _percent(leads: np.ndarray, points: np.ndarray, rates: np.ndarray, first_points: np.ndarray) -> np.ndarray:
    """As `np.interp`."""
    percents, last = np.empty(len(leads), np.uint8), len(points) - 1
    for i in range(len(leads)):
        x = max(leads[i], points[0])
        point = first_points[min(max(int(x * (len(first_points) - 1)), 0), len(first_points) - 1)]
        while point < last and points[point + 1] <= x:
            point += 1
        rate = rates[point]
        if point < last:
            rate += (rates[point + 1] - rate) / (points[point + 1] - points[point]) * (x - points[point])
        percents[i] = max(rate * 100 + 0.5, 1)
    return percents
