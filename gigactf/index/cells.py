"""What the context scorer observes, as grids in memory: each cell's histogram, and the pixels under the labels."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from gigactf.compiled import kernel
from gigactf.features import Raster
from gigactf.features.raster import EMPTY, PART, WHOLE
from gigactf.grid import Window
from gigactf.smemm.nodes import children
from gigactf.smemm.tree import COARSE, OVERVIEW, TOP, ContextTree


class Grids(NamedTuple):
    """Of one height, by row and column of its nodes."""

    histograms: np.ndarray  # 255 times the square root of each bin's share
    amounts: np.ndarray  # the pixels that are covered, and those that lack data


class Cells:
    """`shape` is in nodes of height 3. All is zero where there is no image, which counts as neither data nor gap."""

    def __init__(self, tree: ContextTree, bins: int, bands: int, shape: tuple[int, int]) -> None:
        self.tree, self.bins, self.bands, self.shape = tree, bins, bands, shape
        self.observed: Counter[int] = Counter()  # how many histograms were asked for, by height
        self._grids: dict[int, Grids] = {}
        self.image_cover: np.ndarray | None = None  # EMPTY, PART or WHOLE for `image`, once any is not WHOLE

    def grids(self, height: int) -> Grids:
        if height not in self._grids:
            shape = tuple(side << COARSE - height for side in self.shape)
            self._grids[height] = Grids(np.zeros((*shape, self.bins), np.uint8), np.zeros((*shape, 2), np.int32))
        return self._grids[height]

    @cached_property
    def image(self) -> np.ndarray:
        """At the resolution of the labels."""
        return np.zeros((*(side * self.tree.labels_per_leaf << COARSE for side in self.shape), self.bands), np.uint8)

    def put_counts(self, height: int, window: Window, counts: np.ndarray, first_group: int) -> None:
        """Fill a window of a height's nodes."""
        _describe(counts, first_group, *window, *self.grids(height))

    def put_pixels(self, window: Window, raster: Raster) -> None:
        self.image[window.slices] = raster.data
        if raster.cover is not None:
            if self.image_cover is None:
                self.image_cover = np.full(self.image.shape[:2], WHOLE, np.uint8)
            self.image_cover[window.slices] = raster.cover

    def load(self, height: int, nodes: np.ndarray) -> None:
        """Make sure that these nodes of an observed height are filled."""

    def histograms(self, height: int, nodes: np.ndarray) -> np.ndarray:
        if height == TOP:
            below = children(nodes)
            return pool_histograms(self.histograms(COARSE, below), self.coverage(COARSE, below))
        self.load(height, nodes)
        self.observed[height] += len(nodes)
        return squares(self.grids(height).histograms, nodes, 1)

    def pixels(self, height: int, nodes: np.ndarray) -> np.ndarray:
        """Of nodes whose height 1 has been observed."""
        return squares(self.image, nodes, self.tree.labels_per_leaf << height)

    def coverage(self, height: int, nodes: np.ndarray) -> np.ndarray:
        """Of nodes that have been scored."""
        if height:
            observed = COARSE if height >= COARSE else OVERVIEW
            return _sum_squares(self.grids(observed).amounts, nodes, 1 << height - observed)
        amounts = np.zeros((len(nodes), 2), np.int64)
        amounts[:, 0] = self.tree.labels_per_leaf**2
        if self.image_cover is not None:
            cover = self._covers(nodes)
            amounts[:, 0], amounts[:, 1] = (cover != EMPTY).sum(1), (cover != WHOLE).sum(1)
        return amounts

    def cover(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Full resolution tells how much of each leaf is missing. Its labels that are covered in part share that."""
        cover = self._covers(leaves)
        covered = cover != EMPTY
        if 0 not in self.tree.observed:
            return covered, np.zeros(cover.shape)
        self.load(0, leaves)
        amounts = _sum_squares(self.grids(0).amounts, leaves, 1)
        painted = np.minimum(covered.sum(1) * self.tree.label_side**2, amounts.sum(1))
        parts = np.where((cover == PART).any(1, keepdims=True), cover == PART, covered)
        return covered, parts * ((painted - amounts[:, 0]) / np.maximum(parts.sum(1), 1))[:, None]

    def _covers(self, leaves: np.ndarray) -> np.ndarray:
        assert self.image_cover is not None
        return squares(self.image_cover[..., None], leaves, self.tree.labels_per_leaf)


@kernel
def _describe(
    counts: np.ndarray,
    first_group: int,
    y0: int,
    x0: int,
    y1: int,
    x1: int,
    histograms: np.ndarray,
    amounts: np.ndarray,
) -> None:
    bins = histograms.shape[2]
    for y in range(y0, y1):
        for x in range(x0, x1):
            cell, target, covered = np.ascontiguousarray(counts[y - y0, x - x0]), histograms[y, x], np.uint16(0)
            for b in range(first_group):
                covered = np.add(covered, cell[b])
            amounts[y, x, 0], amounts[y, x, 1] = covered, cell[bins]
            scale = float32(255**2) / float32(max(covered, 1))
            for b in range(bins):
                target[b] = np.int32(np.sqrt(float32(cell[b]) * scale) + float32(0.5))


@kernel
def pool_histograms(histograms: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """The histogram of each four rows together."""
    pooled = np.empty((len(histograms) // 4, histograms.shape[1]), np.uint8)
    for node in range(len(pooled)):
        a, b, c, d = histograms[4 * node], histograms[4 * node + 1], histograms[4 * node + 2], histograms[4 * node + 3]
        weights = amounts[4 * node : 4 * node + 4, 0]
        total = max(weights.sum(), 1)
        p, q = float32(weights[0] / total), float32(weights[1] / total)
        r, s = float32(weights[2] / total), float32(weights[3] / total)
        for i in range(len(a)):
            upper = p * float32(a[i]) * float32(a[i]) + q * float32(b[i]) * float32(b[i])
            lower = r * float32(c[i]) * float32(c[i]) + s * float32(d[i]) * float32(d[i])
            pooled[node, i] = np.int32(np.sqrt(upper + lower) + float32(0.5))
    return pooled


def squares(grid: np.ndarray, nodes: np.ndarray, side: int) -> np.ndarray:
    """A row for each node: the values of its square in a uint8 grid of rows x columns x values."""
    if side == 1:
        return grid.reshape(-1, grid.shape[2]).take(nodes[:, 0] * grid.shape[1] + nodes[:, 1], 0)
    length = side * grid.shape[2]
    word = math.gcd(length, 8)  # short runs are copied far faster as a few words than byte by byte
    return _squares(grid.reshape(len(grid), -1).view(f"u{word}"), nodes, side, length // word).view(np.uint8)


@kernel
def _squares(grid: np.ndarray, nodes: np.ndarray, side: int, length: int) -> np.ndarray:
    out = np.empty((len(nodes), side * length), grid.dtype)
    source, target = grid.reshape(-1), out.reshape(-1)
    for node in range(len(nodes)):
        start = nodes[node, 0] * side * grid.shape[1] + nodes[node, 1] * length
        # One loop for all rows: a loop for each would spend longer on starting than on copying.
        column = 0
        for i in range(node * side * length, (node + 1) * side * length):
            target[uint64(i)] = source[uint64(start + column)]
            column += 1
            if column == length:
                start, column = start + grid.shape[1], 0
    return out


@kernel
def _sum_squares(amounts: np.ndarray, nodes: np.ndarray, side: int) -> np.ndarray:
    sums = np.zeros((len(nodes), 2), np.int64)
    for node in range(len(nodes)):
        for y in range(nodes[node, 0] * side, (nodes[node, 0] + 1) * side):
            for x in range(nodes[node, 1] * side, (nodes[node, 1] + 1) * side):
                sums[node, 0] += amounts[y, x, 0]
                sums[node, 1] += amounts[y, x, 1]
    return sums
