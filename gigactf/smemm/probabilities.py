"""The probability of each class at the nodes where a descent stops."""

import numpy as np

from gigactf.grid import Window
from gigactf.smemm.automaton import FLOOR


def class_percents(confidences: np.ndarray, best: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """By node and class, summing to 100.

    The `best` class has its calibrated `chance`, and the others share the rest in proportion to their confidences.
    """
    own = np.arange(len(best)), best
    others = confidences + FLOOR
    others[own] = 0
    running = np.cumsum(others, 1)
    # Rounding the running sums, and not each share, keeps the total.
    percents = np.diff(np.rint(running / running[:, -1:] * (100 - chance[:, None])), prepend=0).astype(np.uint8)
    percents[own] = chance
    return percents


def paint_percents(plane: np.ndarray, leaves: Window, height: int, nodes: np.ndarray, percents: np.ndarray) -> None:
    """Give each node's percents to its leaves, in a plane that covers `leaves` and is still 0 there."""
    coarse = leaves.reduced(1 << height)
    inside = ((nodes >= coarse[:2]) & (nodes < coarse[2:])).all(1)
    if inside.any():
        by_node = np.zeros((*coarse.shape, plane.shape[2]), np.uint8)
        by_node[tuple((nodes[inside] - coarse[:2]).T)] = percents[inside]
        rows, columns = ((np.arange(part.start, part.stop) >> height) for part in leaves.slices)
        plane += by_node.take(rows - coarse.y0, 0).take(columns - coarse.x0, 1)
