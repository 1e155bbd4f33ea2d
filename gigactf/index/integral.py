"""The integral histograms of one section in memory, and the node features that they give.

Each chunk holds its own prefix sums, as uint16 that wrap around. A difference of four of them is exact
while the rectangle has under 65,536 pixels, so a rectangle is summed chunk by chunk, and a whole chunk in halves.
"""

from collections.abc import Callable

import numpy as np
from numpy import float32, uint16

from gigactf.compiled import kernel
from gigactf.features.raster import packed
from gigactf.grid import ceil_div
from gigactf.smemm.tree import Tree

# Given a reduction, and a chunk's row and column in the section: its counts by cell row, cell column and bin.
Counts = Callable[[int, int, int], np.ndarray]


class Integrals:
    """Asks for a chunk's counts when a node first needs them. `shape` is in pixels of the model's grid."""

    def __init__(self, tree: Tree, groups: tuple[int, ...], shape: tuple[int, int], counts: Counts) -> None:
        self.tree, self.shape, self.counts = tree, shape, counts
        self.ends = np.cumsum(groups)
        self._reduction = 0
        self._last: tuple[np.ndarray, tuple[np.ndarray, np.ndarray]] | None = None

    def histograms(self, height: int, nodes: np.ndarray) -> np.ndarray:
        return self._observed(height, nodes)[0]

    def coverage(self, height: int, nodes: np.ndarray) -> np.ndarray:
        return self._observed(height, nodes)[1]

    def cover(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lacking = self.coverage(0, leaves)[:, 1:] * float(self.tree.reductions[0] ** 2)
        return np.ones(lacking.shape, bool), lacking

    def _observed(self, height: int, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The descent asks for both halves of `observe` in turn, with one array of nodes."""
        if self._last is None or self._last[0] is not nodes:
            self._last = nodes, self.observe(height, nodes)
        return self._last[1]

    def observe(self, height: int, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features of nodes, given as (row, column), and their counts of covered and of lacking pixels.

        A feature is 255 times the square root of a bin's share of one of the tree's windows. Only the last
        reduction stays in memory, so heights should be asked for in order.
        """
        reduction, size = self.tree.reductions[height], self.tree.cells(height)
        cell = self.tree.cell(reduction)
        per_chunk = self.tree.chunk(reduction)
        rows, columns = (ceil_div(side, reduction * cell) for side in self.shape)
        if reduction != self._reduction:
            self._reduction = reduction
            self._slots = np.full((ceil_div(rows, per_chunk), ceil_div(columns, per_chunk)), -1)
            self._sums = np.empty((self._slots.size, per_chunk + 1, per_chunk + 1, self.ends[-1] + 1), np.uint16)
            self._used = 0
        margins = np.array(self.tree.margins(height))
        wanted = _chunks_under(nodes, size, margins.max(), per_chunk, self._slots)
        for row, column in np.argwhere(wanted).tolist():
            _integrate(packed(self.counts(reduction, row, column)), self._sums[self._used])
            self._slots[row, column] = self._used
            self._used += 1
        return _describe(self._sums, self._slots, rows, columns, nodes, size, margins, self.ends)


@kernel
def _chunks_under(nodes: np.ndarray, size: int, margin: int, per_chunk: int, slots: np.ndarray) -> np.ndarray:
    """The chunks, not yet loaded, that the nodes' windows touch."""
    wanted = np.zeros(slots.shape, np.bool_)
    for node in range(len(nodes)):
        y, x = nodes[node, 0] * size, nodes[node, 1] * size
        for row in range(max(y - margin, 0) // per_chunk, min((y + size + margin - 1) // per_chunk + 1, len(slots))):
            last = min((x + size + margin - 1) // per_chunk + 1, slots.shape[1])
            for column in range(max(x - margin, 0) // per_chunk, last):
                wanted[row, column] = slots[row, column] < 0
    return wanted


@kernel
def _integrate(counts: np.ndarray, sums: np.ndarray) -> None:
    rows, columns, bins = counts.shape
    running = np.empty(bins, np.uint16)
    sums[0] = 0
    for y in range(rows):
        running[:] = 0
        sums[y + 1, 0] = 0
        for x in range(columns):
            cell, above, target = counts[y, x], sums[y, x + 1], sums[y + 1, x + 1]
            for b in range(bins):
                running[b] = np.add(running[b], cell[b])
                target[b] = np.add(above[b], running[b])


@kernel
def _add_window(sums: np.ndarray, slots: np.ndarray, y0: int, x0: int, y1: int, x1: int, total: np.ndarray) -> None:
    side, bins = sums.shape[1] - 1, len(total)
    y = y0
    while y < y1:
        row = y // side
        top, bottom = y - row * side, min(y1 - row * side, side)
        if bottom - top == side > 1:
            bottom = side // 2
        for column in range(x0 // side, (x1 - 1) // side + 1):
            slot, left, right = slots[row, column], max(x0 - column * side, 0), min(x1 - column * side, side)
            for b in range(bins):
                below = np.subtract(sums[slot, bottom, right, b], sums[slot, bottom, left, b])
                total[b] += uint16(np.subtract(below, np.subtract(sums[slot, top, right, b], sums[slot, top, left, b])))
        y += bottom - top


@kernel
def _describe(
    sums: np.ndarray,
    slots: np.ndarray,
    rows: int,
    columns: int,
    nodes: np.ndarray,
    size: int,
    margins: np.ndarray,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    bins = ends[-1]
    features = np.empty((len(nodes), len(margins), bins), np.uint8)
    pixels = np.empty((len(nodes), 2), np.int64)
    total = np.empty(bins + 1, np.int32)
    for node in range(len(nodes)):
        y, x = nodes[node, 0] * size, nodes[node, 1] * size
        # Window -1 is the node itself, for its counts, where no feature describes it.
        for window in range(-1 if margins[0] else 0, len(margins)):
            margin = margins[window] if window >= 0 else 0
            total[:] = 0
            y1, x1 = min(y + size + margin, rows), min(x + size + margin, columns)
            _add_window(sums, slots, max(y - margin, 0), max(x - margin, 0), y1, x1, total)
            covered = np.int32(0)
            for b in range(ends[0]):
                covered = np.add(covered, total[b])
            if margin == 0:
                pixels[node, 0], pixels[node, 1] = covered, total[bins]
            if window >= 0:
                scale = float32(255**2) / float32(np.maximum(covered, 1))
                for b in range(bins):
                    features[node, window, b] = np.int32(np.sqrt(float32(total[b]) * scale) + float32(0.5))
    return features.reshape(len(nodes), len(margins) * bins), pixels
