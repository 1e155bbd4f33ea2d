"""How near each label is to a border, by exact Euclidean distance, in one sweep from the top.

SciPy's distance transform would hold the whole grid as 8-byte numbers.
"""

from collections.abc import Sequence

import numpy as np

from gigactf.compiled import kernel
from gigactf.export.grids import bands, packed
from gigactf.grid import Window
from gigactf.results.rasters import Read

INSIDE, OUTSIDE = 1, 2  # a border is where these meet; a label that is 0 makes none
FAR = 1 << 29  # rows


def nearness(sides: Read, shape: tuple[int, int], widths: Sequence[tuple[float, float]]) -> Read:
    """Reads, at each label, how many of the `widths` reach its centre from a corner of labels on the border.

    A width is a distance in labels down, and the same distance in labels across. They are in ascending order.
    """
    rows, columns = _border_corners(sides, shape)
    below = np.full(shape[1] + 1, FAR, np.int32)
    following, above = _link(rows, columns, below), np.full_like(below, -FAR)
    reaches = [_half_chords(down, across, shape) for down, across in reversed(widths)]

    def sweep(band: Window) -> np.ndarray:
        first, last = np.searchsorted(rows, np.array([band.y0, band.y1], np.int32))
        gaps = _gaps(rows[first:last], columns[first:last], following[first:last], above, below, band.y0, band.y1)
        near = np.zeros(band.shape, np.uint8)
        for count, reach in enumerate(reaches, 1):
            _spread(gaps, reach, count, near)
        return near

    return packed(sweep, shape)


def _border_corners(sides: Read, shape: tuple[int, int]) -> np.ndarray:
    """The row and column, in reading order, of each corner that both sides touch. Corner (0, 0) is the grid's."""
    found = []
    for band in bands(Window.of(shape)):
        framed = np.zeros((band.shape[0] + 1, shape[1] + 2), np.uint8)
        framed[int(band.y0 == 0) :, 1:-1] = sides(band._replace(y0=max(band.y0 - 1, 0)))
        pairs = framed[:-1] | framed[1:]
        if band.y1 == shape[0]:
            pairs = np.vstack([pairs, framed[-1:]])
        rows, columns = np.divmod(np.flatnonzero((pairs[:, :-1] | pairs[:, 1:]) == INSIDE | OUTSIDE), shape[1] + 1)
        found.append(np.array([rows + band.y0, columns], np.int32))
    return np.hstack(found)


def _half_chords(down: float, across: float, shape: tuple[int, int]) -> np.ndarray:
    """How many labels a corner reaches to each side, in a row with 0, 1, 2... rows between; the last is none."""
    heights = np.arange(min(int(down + 0.5), shape[0])) + 0.5
    chords = np.floor(across * np.sqrt(np.maximum(1 - (heights / down) ** 2, 0)) + 0.5 + 1e-9)
    return np.append(np.minimum(chords, shape[1]), 0).astype(np.int32)


@kernel
def _link(rows: np.ndarray, columns: np.ndarray, first: np.ndarray) -> np.ndarray:
    """For each corner, the row of the next in its column. `first` is left with the first of each column."""
    following = np.empty_like(rows)
    for i in range(len(rows) - 1, -1, -1):
        following[i], first[columns[i]] = first[columns[i]], rows[i]
    return following


@kernel
def _gaps(
    rows: np.ndarray, columns: np.ndarray, following: np.ndarray, above: np.ndarray, below: np.ndarray, y0: int, y1: int
) -> np.ndarray:
    """The rows between each of the rows `y0:y1` and the nearest corner of each column.

    `above` and `below` hold the rows of the two corners around the sweep, and are moved on.
    """
    gaps, i = np.empty((y1 - y0, len(above)), np.int32), 0
    for y in range(y0, y1):
        while i < len(rows) and rows[i] == y:
            above[columns[i]], below[columns[i]] = y, following[i]
            i += 1
        line = gaps[y - y0]
        for x in range(len(line)):
            line[x] = min(np.int32(y - above[x]), np.int32(below[x] - y - 1))
    return gaps


@kernel
def _spread(gaps: np.ndarray, reach: np.ndarray, value: int, out: np.ndarray) -> None:
    """Write `value` where a corner reaches. The stretches of a row are merged first, so no label is written twice."""
    starts, stops = np.empty((2, gaps.shape[1]), np.int64)
    last = len(reach) - 1
    for y in range(len(gaps)):
        line, count, start, stop = gaps[y], 0, 0, 0
        for x in range(len(line)):
            if line[x] >= last:
                continue
            half = reach[line[x]]
            if x - half > stop:
                starts[count], stops[count] = start, stop
                count, start = count + 1, x - half
            start, stop = min(start, x - half), max(stop, x + half)
            while count and start <= stops[count - 1]:
                count -= 1
                start = min(start, starts[count])
        out[y, max(start, 0) : stop] = value
        for i in range(count):
            out[y, max(starts[i], 0) : stops[i]] = value
