"""A training batch: samples, turned and flipped, side by side on one sheet.

Where they touch, nodes have neighbours on all sides as they do inside a slide, and see abrupt borders too.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy import uint64

from gigactf.compiled import kernel
from gigactf.grid import ceil_div
from gigactf.index.cells import Cells
from gigactf.smemm.tree import COARSE
from gigactf.training.crops import Sample

ACROSS = 4  # samples in a row


def make_sheet(samples: Sequence[Sample], rng: np.random.Generator) -> tuple[Cells, np.ndarray]:
    """The sheet, and its marks."""
    first, slot = samples[0].cells, max(max(sample.cells.shape) for sample in samples)
    rows = 2 * ceil_div(slot * ceil_div(len(samples), ACROSS), 2)
    sheet = Cells(first.tree, first.layout, (rows, ACROSS * slot))
    marks = np.zeros((*sheet.image.shape[:2], 1), np.uint8)
    for number, (cells, own_marks, _) in enumerate(samples):
        pairs = [(cells.grids(height).histograms, sheet.grids(height).histograms) for height in sheet.tree.observed]
        pairs += [(cells.image.view(np.uint8), sheet.image.view(np.uint8)), (own_marks[..., None], marks)]
        pairs.append((cells.grids(COARSE).amounts.view(np.uint8), sheet.grids(COARSE).amounts.view(np.uint8)))
        turn, (y, x) = int(rng.integers(8)), divmod(number, ACROSS)
        for source, target in pairs:
            side = slot * len(target) // rows
            _put_turned(source, turn, target, y * side, x * side)
    return sheet, marks[..., 0]


@kernel
def _put_turned(source: np.ndarray, turn: int, target: np.ndarray, top: int, left: int) -> None:
    """The bits of `turn` flip the rows, flip the columns, and swap the two. None of them changes a histogram."""
    rows, columns, depth = source.shape
    values, out = source.reshape(-1), target.reshape(-1)
    down, across = (depth, target.shape[1] * depth) if turn & 4 else (target.shape[1] * depth, depth)
    corner = (top * target.shape[1] + left) * depth
    if turn & 1:
        corner, down = corner + (rows - 1) * down, -down
    if turn & 2:
        corner, across = corner + (columns - 1) * across, -across
    for y in range(rows):
        for x in range(columns):
            start, to = uint64((y * columns + x) * depth), uint64(corner + y * down + x * across)
            if depth == 1:
                out[to] = values[start]
            else:
                for i in range(uint64(depth)):
                    out[to + i] = values[start + i]
