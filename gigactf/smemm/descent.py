"""Coarse-to-fine inference over one section."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gigactf.compiled import kernel
from gigactf.grid import Window
from gigactf.smemm.automaton import advance, all_active, verdicts
from gigactf.smemm.network import Network
from gigactf.smemm.trust import Trust

# Given a height and nodes as (row, column): their features, and their counts of covered and of lacking pixels.
Observe = Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Decisions(NamedTuple):
    planes: (
        np.ndarray
    )  # 3 x leaf rows x leaf columns of uint8: class position + 1, confidence, stop depth; 0 is no-data
    nodes: int  # how many were evaluated
    gaps: np.ndarray  # by class, the pixels of the leaves' reduction that lie in labelled leaves but lack data


def descend(
    network: Network, trust: Trust, leaves: Window, depth: int, observe: Observe, exhaustive: bool
) -> Decisions:
    """Label a window of a section's leaves, subdividing only nodes whose label could change, or all if `exhaustive`.

    A node that is partly no-data is subdivided too, until the outline of the data is known to the leaf.
    """
    top = len(network.gate) - 1
    planes, gaps = np.zeros((3, leaves.y1, leaves.x1), np.uint8), np.zeros(network.classes, np.int64)
    nodes = np.ascontiguousarray(np.mgrid[leaves.reduced(1 << top).slices].reshape(2, -1).T)
    parents = np.zeros(len(nodes), np.int64)
    alpha = all_active(network.classes)
    whole, familiar = np.zeros(len(nodes), bool), np.ones(0, bool)
    evaluated = 0
    for height in range(top, -1, -1):
        features, pixels = observe(height, nodes)
        if height == top:
            familiar = trust.familiar(features, pixels[:, 0])
        alpha, _ = advance(network.score(height, features), parents, alpha, network.bias[height], network.gate[height])
        labels, best, final = verdicts(alpha)
        # A coarse level's word on validity is final, in both modes, so that they agree where levels do not.
        present = whole | (pixels[:, 0] > 0)
        whole |= pixels[:, 1] == 0
        stop = present if height == 0 else present & final & whole & (not exhaustive)
        _paint(
            planes, height, max(depth - height, 1), nodes, stop, labels, trust.percent(best, alpha[:, -1]) * familiar
        )
        if height == 0:
            gaps += np.bincount(labels, pixels[:, 1] * (stop & ~whole), network.classes).astype(np.int64)
        evaluated += int(np.count_nonzero(present))
        split = np.flatnonzero(present & ~stop)
        if not len(split):
            break
        nodes, parents = _children(nodes[split], *leaves.reduced(1 << height - 1))
        alpha, whole, familiar = alpha[split], whole[split[parents]], familiar[split[parents]]
    planes[:, : leaves.y0] = planes[:, :, : leaves.x0] = 0
    return Decisions(planes, evaluated, gaps)


@kernel
def _paint(
    planes: np.ndarray,
    height: int,
    level: int,
    nodes: np.ndarray,
    stop: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
) -> None:
    for node in range(len(nodes)):
        if stop[node]:
            top, left = nodes[node, 0] << height, nodes[node, 1] << height
            right = min(left + (1 << height), planes.shape[2])
            for y in range(top, min(top + (1 << height), planes.shape[1])):
                for x in range(np.uint64(left), np.uint64(right)):
                    planes[0, y, x], planes[1, y, x], planes[2, y, x] = labels[node] + 1, confidence[node], level


@kernel
def _children(nodes: np.ndarray, y0: int, x0: int, y1: int, x1: int) -> tuple[np.ndarray, np.ndarray]:
    children, parents = np.empty((4 * len(nodes), 2), np.int64), np.empty(4 * len(nodes), np.int64)
    count = 0
    for parent in range(len(nodes)):
        for y in range(max(2 * nodes[parent, 0], y0), min(2 * nodes[parent, 0] + 2, y1)):
            for x in range(max(2 * nodes[parent, 1], x0), min(2 * nodes[parent, 1] + 2, x1)):
                children[count, 0], children[count, 1], parents[count] = y, x, parent
                count += 1
    return children[:count], parents[:count]
