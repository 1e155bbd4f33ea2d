"""Rows of (row, column, code, pixels) on the grid of census squares."""

from collections.abc import Sequence

import numpy as np


def tally(rows: np.ndarray, columns: np.ndarray, codes: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Add up the pixels of each square and code, for squares that lie close together."""
    if not len(rows):
        return np.empty((0, 4), np.int64)
    top, left = rows.min(), columns.min()
    grid = rows.max() - top + 1, columns.max() - left + 1, int(codes.max()) + 1
    sums = np.bincount(((rows - top) * grid[1] + columns - left) * grid[2] + codes, pixels)
    filled = np.flatnonzero(sums)
    row, column, code = np.unravel_index(filled, grid)
    return np.column_stack([row + top, column + left, code, sums[filled].astype(np.int64)])


def totals(counts: np.ndarray, codes: int) -> list[int]:
    return np.bincount(counts[:, 2], counts[:, 3], minlength=codes).astype(np.int64).tolist()


def relabel(counts: np.ndarray, positions: Sequence[int]) -> np.ndarray:
    """Sorted rows with each code's class position in its place: one for a square and class, and none for 0."""
    counts = np.column_stack([counts[:, :2], np.array(positions, np.int64)[counts[:, 2]], counts[:, 3]])
    counts = counts[counts[:, 2] > 0]
    _, first, same = np.unique(counts[:, :3] @ (1 << 36, 1 << 8, 1), return_index=True, return_inverse=True)
    return np.column_stack([counts[first, :3], np.bincount(same, counts[:, 3]).astype(np.int64)])
