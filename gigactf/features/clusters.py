"""Weighted k-means. Importing scikit-learn's would take longer than these few small runs do."""

import numpy as np

from gigactf.grid import ceil_div


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    lengths, doubled = (centres**2).sum(1), -2 * centres.T
    pieces = np.array_split(points, ceil_div(len(points), 2048))
    return np.concatenate([(piece @ doubled + lengths).argmin(1) for piece in pieces])


def k_means(points: np.ndarray, weights: np.ndarray, count: int, rounds: int = 20) -> np.ndarray:
    """Up to `count` centres of float32 points; the same on every call."""
    rng = np.random.default_rng(0)
    centres = points[rng.choice(len(points), min(count, len(points)), replace=False, p=weights / weights.sum())]
    for _ in range(rounds):
        owner = nearest(points, centres)
        mass = np.bincount(owner, weights, len(centres))
        sums = np.stack([np.bincount(owner, weights * axis, len(centres)) for axis in points.T], 1)
        centres[mass > 0] = sums[mass > 0] / mass[mass > 0, None]
    return centres
