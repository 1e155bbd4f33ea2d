"""Accuracy and areas from a stratified random sample.

The equations are those of Olofsson et al. (2014), Good practices for estimating area and assessing accuracy of land
change, Remote Sensing of Environment 148, 42-57.
"""

from typing import NamedTuple

import numpy as np

Z95 = 1.96


class Estimate(NamedTuple):
    """Shares from 0 to 1, which are NaN where the sample does not tell."""

    value: np.ndarray
    margin: np.ndarray  # half the width of the 95% interval


class Estimates(NamedTuple):
    proportions: np.ndarray  # the error matrix, in shares of the whole area
    overall: Estimate
    users: Estimate  # by class, as are the next two
    producers: Estimate
    areas: Estimate


def estimate(counts: np.ndarray, mapped: np.ndarray) -> Estimates:
    """`counts[i, j]` points of map class i are truly of class j. A class with any `mapped` area has two or more."""
    weights, points = (mapped / mapped.sum())[:, None], counts.sum(1, keepdims=True)
    within = counts / np.maximum(points, 1)
    spread = within * (1 - within) / np.maximum(points - 1, 1)
    proportions, variances = weights * within, weights**2 * spread
    areas, right, right_variances = proportions.sum(0), proportions.diagonal(), variances.diagonal()

    sampled, found = np.where(points[:, 0] > 0, 1, np.nan), np.where(areas > 0, areas, np.nan)
    producers, omitted = right / found, (variances - np.diag(right_variances)).sum(0)
    producers_variances = ((1 - producers) ** 2 * right_variances + producers**2 * omitted) / found**2
    return Estimates(
        proportions,
        _interval(right.sum(), right_variances.sum()),
        _interval(within.diagonal() * sampled, spread.diagonal() * sampled),
        _interval(producers, producers_variances),
        _interval(areas, variances.sum(0)),
    )


def _interval(value: np.ndarray, variance: np.ndarray) -> Estimate:
    return Estimate(value, Z95 * np.sqrt(variance))
