"""Objects: labels of one class that are joined by their sides. They are found a band at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from gigactf.compiled import kernel
from gigactf.export.cover import cover
from gigactf.export.grids import LabelGrid, band_rows, bands, by_blocks
from gigactf.export.runs import Runs
from gigactf.grid import Window
from gigactf.results.rasters import Read

KEPT_RUNS = 1 << 24  # at 8 bytes each; bands past these are numbered anew whenever they are read


class Objects:
    """Those of a whole grid, or of what lies inside `edges` (see `cover`), numbered from 1.

    Arrays are indexed by that number, and entry 0 stands for no-data. `ids` are their classes, `pixels` and `metres`
    their areas, and `last_band` the last of `bands` that each reaches into.
    """

    def __init__(self, grid: LabelGrid, edges: np.ndarray | None = None) -> None:
        self.grid, window = grid, Window.of(grid.shape)
        if edges is not None:
            corners = edges[:, :2] if len(edges) else np.zeros((1, 2))
            (x0, y0), (x1, y1) = np.floor(corners.min(0)), np.ceil(corners.max(0))
            window = window.clip(Window(int(y0), int(x0), int(y1), int(x1)))
        self._edges, self.bands = edges, bands(window)

        # A piece is the part of an object that is connected within one band.
        ids, sums, joins = [np.array([grid.nodata])], [np.zeros((4, 1))], [np.zeros((2, 0), np.int32)]
        self._starts: dict[Window, int] = {}
        self._kept: dict[Window, np.ndarray] = {}
        count, above, room = 0, None, KEPT_RUNS if edges is None else 0
        for band in self.bands:
            runs, pieces, found = self._pieces(band)
            sums.append(_sums(pieces, len(found), *runs.areas(grid), *runs.middles()))
            ids.append(found)
            lengths, (second, last) = runs.stops - runs.starts, np.searchsorted(runs.rows, (1, band.shape[0] - 1))
            top, bottom = (
                np.array([runs.ids[row], np.where(pieces[row], pieces[row] + count, 0)]).repeat(lengths[row], 1)
                for row in (slice(second), slice(last, None))
            )
            if above is not None:
                pairs = np.array([above[1], top[1]], np.int32)[:, (top[0] == above[0]) & (top[1] > 0)]
                joins.append(pairs[:, np.diff(pairs, prepend=0).any(0)])
            self._starts[band], above = count, bottom
            count += len(found)
            if (room := room - len(pieces)) > 0:
                self._kept[band] = np.array([pieces, lengths], np.int32)

        self._owners = _components(count + 1, *np.ascontiguousarray(np.hstack(joins)))
        totals = np.array([np.bincount(self._owners, values) for values in np.hstack(sums)])
        self.pixels, self.metres, self._rows, self._columns = totals
        self.ids, self.last_band = np.zeros((2, len(self.pixels)), np.int32)
        self.ids[self._owners] = np.concatenate(ids)
        np.maximum.at(self.last_band, self._owners, np.repeat(np.arange(-1, len(self.bands)), [len(i) for i in ids]))

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of each centroid, in image pixels."""
        weight = self.grid.scale / np.where(self.pixels > 0, self.pixels, 1)
        return self._columns * weight, self._rows * weight

    def runs(self, band: Window) -> tuple[np.ndarray, np.ndarray]:
        """The object's number and the length of each run in one of `bands`."""
        if band in self._kept:
            pieces, lengths = self._kept[band]
        else:
            runs, pieces, _ = self._pieces(band)
            lengths = (runs.stops - runs.starts).astype(np.int32)
        start = self._starts[band]
        owners = self._owners[start : start + pieces.max() + 1].copy()
        owners[0] = 0
        return owners[pieces], lengths

    def paint(self, values: np.ndarray) -> Read:
        """Reads, at each label of a whole grid, the entry of `values` for its object; quickest from top to bottom."""

        def read(band: Window) -> np.ndarray:
            numbers, lengths = self.runs(band)
            return _fill(values[numbers], lengths, band.area).reshape(band.shape)

        shape = self.grid.shape
        return by_blocks(read, shape, (band_rows(shape[1]), shape[1]), keep=3)

    def numbers(self) -> Read:
        """Reads the number of the object at each label of a whole grid."""
        return self.paint(np.arange(len(self.ids), dtype=np.int32))

    def borders(self) -> Any:
        """A sparse matrix of the length, in labels, of the border that each two objects of a whole grid share."""
        size, width = len(self.ids), self.grid.shape[1]
        found, above = [], np.zeros((2, 0), np.int32)
        for band in self.bands:
            numbers, lengths = runs = np.hstack([above, self.runs(band)])
            found.append(_shared_borders(numbers, lengths, width, above.shape[1], size))
            above = last_row(runs, width)
        first, second, length = np.hstack(found)
        return sparse.csr_array((length.astype(np.float32), (first, second)), (size, size))

    def _pieces(self, band: Window) -> tuple[Runs, np.ndarray, np.ndarray]:
        runs = Runs.of(self.grid, band, None if self._edges is None else cover(self._edges, band))
        return runs, *_number(runs.ids.astype(np.int32), runs.starts, runs.stops, self.grid.nodata)


def last_row(runs: np.ndarray, width: int) -> np.ndarray:
    """Of runs that are given as a row of numbers and a row of lengths."""
    return runs[:, -1 - np.searchsorted(np.cumsum(runs[1, : -width - 1 : -1]), width) :]


def pieces_of(numbers: np.ndarray, lengths: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The piece of each run of a band, from 1, where no-data makes pieces too; and the object of each piece."""
    starts = (np.cumsum(lengths, dtype=np.int64) - lengths) % width
    return _number(numbers, starts, starts + lengths, -1)


@kernel
def _root(parents: np.ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def _join(parents: np.ndarray, first: int, second: int) -> None:
    a, b = _root(parents, first), _root(parents, second)
    parents[max(a, b)] = min(a, b)


@kernel
def _number_sets(parents: np.ndarray) -> np.ndarray:
    """Overwrite each member's parent with the number of its set, from 0 in the order of their first members."""
    count = 0
    for member in range(len(parents)):  # a parent comes before its children, so it has its number already
        if parents[member] == member:
            parents[member] = count
            count += 1
        else:
            parents[member] = parents[parents[member]]
    return parents


@kernel
def _components(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    parents = np.arange(size, dtype=np.int32)
    for i in range(len(first)):
        _join(parents, first[i], second[i])
    return _number_sets(parents)


@kernel
def _number(ids: np.ndarray, starts: np.ndarray, stops: np.ndarray, nodata: int) -> tuple[np.ndarray, np.ndarray]:
    """The piece of each run, by union-find, from 1 and with 0 for no-data; and the class of each piece."""
    parents = np.arange(len(ids) + 1, dtype=np.int32)  # run i is member i + 1
    above = row = -1  # the first run of the row above that may touch this one, and the first of this row
    for run in range(len(ids)):
        if starts[run] == 0:
            above, row = row, run
        if ids[run] == nodata:
            parents[run + 1] = 0
            continue
        if run > row and ids[run - 1] == ids[run]:
            _join(parents, run, run + 1)
        while 0 <= above < row and starts[above] < stops[run]:
            if stops[above] > starts[run] and ids[above] == ids[run]:
                _join(parents, above + 1, run + 1)
            if stops[above] > stops[run]:
                break
            above += 1
    pieces = _number_sets(parents)[1:]
    found = np.empty(pieces.max() + 1, np.int32)
    for run in range(len(ids)):
        found[pieces[run]] = ids[run]
    return pieces, found[1:]


@kernel
def _sums(
    pieces: np.ndarray, count: int, pixels: np.ndarray, metres: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """By piece: pixels, square metres, and pixels weighted by row and by column."""
    sums = np.zeros((4, count + 1))
    for run, piece in enumerate(pieces):
        sums[0, piece] += pixels[run]
        sums[1, piece] += metres[run]
        sums[2, piece] += pixels[run] * rows[run]
        sums[3, piece] += pixels[run] * columns[run]
    return sums[:, 1:]


@kernel
def _fill(values: np.ndarray, lengths: np.ndarray, size: int) -> np.ndarray:
    """`values.repeat(lengths)`, which copies one label at a time."""
    out, start = np.empty(size, values.dtype), 0
    for run in range(len(values)):
        out[start : start + lengths[run]] = values[run]
        start += lengths[run]
    return out


@kernel
def _shared_borders(numbers: np.ndarray, lengths: np.ndarray, width: int, first: int, size: int) -> np.ndarray:
    """Columns of two objects, the lower number first, and a length of their border, from the runs after `first`.

    A pair may come more than once: it is added up only while one of the two meets no other object.
    """
    found, count = np.empty((3, 3 * len(numbers)), np.int32), 0
    latest = np.full(size, -1, np.int32)  # the column that each object was last in

    def add(a: int, b: int, length: int, count: int) -> int:
        low, high = min(a, b), max(a, b)
        if low == 0 or low == high:
            return count
        for column in (latest[low], latest[high]):
            if column >= 0 and found[0, column] == low and found[1, column] == high:
                found[2, column] += length
                return count
        found[0, count], found[1, count], found[2, count] = low, high, length
        latest[low] = latest[high] = count
        return count + 1

    start, above, above_stop = 0, 0, lengths[0] + width  # places count through the rows; the row above, a row later
    for run in range(len(numbers)):
        stop = start + lengths[run]
        if run >= first and start % width:
            count = add(numbers[run - 1], numbers[run], 1, count)
        while width <= start < stop:
            if above_stop == start:
                above += 1
                above_stop += lengths[above]
            shared = min(stop, above_stop) - start
            count = add(numbers[above], numbers[run], shared, count)
            start += shared
        start = stop
    return found[:, :count].copy()
