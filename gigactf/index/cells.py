"""What the context scorer observes, as grids in memory: each cell's histogram, and the pixels under the labels."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from gigactf.compiled import brief_kernel, kernel
from gigactf.features import Codebook, Raster
from gigactf.features.raster import EMPTY, PART, WHOLE, shrink
from gigactf.grid import Window
from gigactf.smemm.tree import COARSE, OVERVIEW, ContextTree


class Layout(NamedTuple):
    """What cells need to know of a codebook."""

    bins: int
    colours: int  # the bins of the first group, which add up to the pixels
    bands: int
    dtype: type

    @classmethod
    def of(cls, codebook: Codebook) -> Layout:
        return cls(codebook.bins, codebook.groups[0], codebook.bands, codebook.dtype)


class Grids(NamedTuple):
    """Of one height, by row and column of its nodes."""

    histograms: np.ndarray  # 255 times the square root of each bin's share
    amounts: np.ndarray  # the pixels that are covered, and those that lack data


class Cells:
    """`shape` is in nodes of height 3. All is zero where there is no image, which counts as neither data nor gap."""

    def __init__(self, tree: ContextTree, layout: Layout, shape: tuple[int, int]) -> None:
        self.tree, self.layout, self.shape = tree, layout, shape
        self.observed: Counter[int] = Counter()  # how many nodes were last asked for, by height
        self._grids: dict[int, Grids] = {}
        self.extent = shape[0] * tree.side(COARSE), shape[1] * tree.side(COARSE)  # where the image ends, in pixels
        self.filled = 0, 0  # the rows and columns of `image` up to the far edge of what was put there
        self.image_cover: np.ndarray | None = None  # EMPTY, PART or WHOLE for `image`, once any is not WHOLE

    def grids(self, height: int) -> Grids:
        if height not in self._grids:
            shape = tuple(side << COARSE - height for side in self.shape)
            self._grids[height] = Grids(np.zeros((*shape, self.layout.bins), np.uint8), np.zeros((*shape, 2), np.int32))
        return self._grids[height]

    @cached_property
    def image(self) -> np.ndarray:
        """At the resolution of the labels."""
        return np.zeros(
            (*(side * self.tree.labels_per_leaf << COARSE for side in self.shape), self.layout.bands), self.layout.dtype
        )

    def put_counts(self, height: int, window: Window, counts: np.ndarray) -> None:
        """Fill a window of a height's nodes."""
        _describe(counts, self.layout.colours, *window, *self.grids(height))

    def put_pixels(self, window: Window, raster: Raster) -> None:
        self.image[window.slices] = raster.data
        self.filled = max(self.filled[0], window.y1), max(self.filled[1], window.x1)
        if raster.cover is not None:
            if self.image_cover is None:
                self.image_cover = np.full(self.image.shape[:2], WHOLE, np.uint8)
            self.image_cover[window.slices] = raster.cover

    def load(self, height: int, nodes: np.ndarray) -> None:
        """Make sure that these nodes are filled, with their pixels too at height 1."""
        self.observed[height] = len(nodes)

    def histograms(self, height: int, nodes: np.ndarray) -> np.ndarray:
        self.load(height, nodes)
        return squares(self.grids(height).histograms, nodes, 1)

    def pixels(self, height: int, nodes: np.ndarray) -> np.ndarray:
        """Of nodes of height 1, and then of leaves below them."""
        if height == OVERVIEW:
            self.load(height, nodes)
        return squares(self.image, nodes, self.tree.labels_per_leaf << height)

    def mean_values(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rounded mean of each band over these leaves, and which of them have data throughout."""
        side, amounts = self.tree.labels_per_leaf, self.coverage(0, leaves)
        means = squares(shrink(Raster(self.image), side).data, leaves, 1)
        return means.astype(np.float32), amounts[:, 0] - amounts[:, 1] == side * side

    def coverage(self, height: int, nodes: np.ndarray) -> np.ndarray:
        """Of nodes that have been scored. Below height 3 it counts labels."""
        if height >= COARSE:
            return _sum_squares(self.grids(COARSE).amounts, nodes, 1 << height - COARSE)
        side = self.tree.labels_per_leaf << height
        amounts = _areas_within(nodes, side, *self.filled)
        if self.image_cover is not None:
            cover = squares(self.image_cover[..., None], nodes, side)
            amounts[:, 0] -= np.count_nonzero(cover == EMPTY, 1)
            amounts[:, 1] = np.count_nonzero(cover != WHOLE, 1)
        return amounts

    def cover(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Full resolution tells how much of each leaf is missing. Its labels that are covered in part share that.

        Where the model's grid is coarser than the image, a pixel that is covered in part counts as half.
        """
        assert self.image_cover is not None
        cover = squares(self.image_cover[..., None], leaves, self.tree.labels_per_leaf)
        covered, side = cover != EMPTY, self.tree.label_side
        if 0 not in self.tree.observed:
            return covered, (cover == PART) / 2
        self.load(0, leaves)
        present, lacking = _sum_squares(self.grids(0).amounts, leaves, 1).T
        starts = leaves[..., None] * self.tree.leaf + np.arange(0, self.tree.leaf, side)
        heights, widths = np.clip(np.array(self.extent)[:, None] - starts, 0, side).swapaxes(0, 1)
        sizes = (heights[:, :, None] * widths[:, None]).reshape(cover.shape)
        valid = present - (present + lacking - sizes.sum(1)) / 2
        sizes = sizes * covered
        parts = sizes * np.where((cover == PART).any(1, keepdims=True), cover == PART, True)
        return covered, parts * ((sizes.sum(1) - valid) / np.maximum(parts.sum(1), 1))[:, None]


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
            scale = float32(255**2) / float32(np.maximum(covered, 1))
            for b in range(bins):
                target[b] = np.int32(np.sqrt(float32(cell[b]) * scale) + float32(0.5))


def squares(grid: np.ndarray, nodes: np.ndarray, side: int) -> np.ndarray:
    """A row for each node: the values of its square in a grid of rows x columns x values."""
    if side == 1:
        return grid.reshape(-1, grid.shape[2]).take(nodes[:, 0] * grid.shape[1] + nodes[:, 1], 0)
    length = side * grid.shape[2] * grid.itemsize
    word = math.gcd(length, 8)  # short runs are copied far faster as a few words than byte by byte
    return _squares(grid.reshape(len(grid), -1).view(f"u{word}"), nodes, side, length // word).view(grid.dtype)


@kernel
def _squares(grid: np.ndarray, nodes: np.ndarray, side: int, length: int) -> np.ndarray:
    out = np.empty((len(nodes), side * length), grid.dtype)
    source, target = grid.reshape(-1), out.reshape(-1)
    for node in range(len(nodes)):
        start = nodes[node, 0] * side * grid.shape[1] + nodes[node, 1] * length
        for row in range(side):
            first, to = uint64(start + row * grid.shape[1]), uint64((node * side + row) * length)
            if length == 3:  # as for RGB: a loop of unknown length would spend longer on starting than on copying
                for i in range(uint64(3)):
                    target[to + i] = source[first + i]
            else:
                for i in range(uint64(length)):
                    target[to + i] = source[first + i]
    return out


@brief_kernel
def _areas_within(nodes: np.ndarray, side: int, rows: int, columns: int) -> np.ndarray:
    """How much of each node lies in the first rows and columns, beside a column of zeros."""
    amounts = np.zeros((len(nodes), 2), np.int64)
    for node in range(len(nodes)):
        tall, wide = rows - nodes[node, 0] * side, columns - nodes[node, 1] * side
        amounts[node, 0] = min(max(tall, 0), side) * min(max(wide, 0), side)
    return amounts


@kernel
def _sum_squares(amounts: np.ndarray, nodes: np.ndarray, side: int) -> np.ndarray:
    sums = np.zeros((len(nodes), 2), np.int64)
    for node in range(len(nodes)):
        for y in range(nodes[node, 0] * side, (nodes[node, 0] + 1) * side):
            for x in range(nodes[node, 1] * side, (nodes[node, 1] + 1) * side):
                sums[node, 0] += amounts[y, x, 0]
                sums[node, 1] += amounts[y, x, 1]
    return sums
