"""Objects: labels of one class that are joined by their sides. They are found a band at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gigactf.compiled import kernel
from gigactf.export.cover import box_edges, cover
from gigactf.export.grids import LabelGrid, band_rows, bands, by_blocks
from gigactf.grid import Window
from gigactf.results.rasters import Read

STRETCH = 16  # labels of a row that are given one ground area
KEPT_RUNS = 1 << 23  # of pieces, at 8 bytes each; bands past these are numbered anew whenever they are read


class Objects:
    """Those of a whole grid, or of what lies inside `edges` (see `cover`), numbered from 1.

    Arrays are indexed by that number, and entry 0 stands for no-data. `ids` are their classes, `pixels` and `metres`
    their areas, and `last_band` the last of `bands` that each reaches into.
    """

    def __init__(self, grid: LabelGrid, edges: np.ndarray | None = None) -> None:
        self.grid, window, whole = grid, Window.of(grid.shape), edges is None
        if edges is None:
            edges = box_edges(grid.extent[0] / grid.scale, grid.extent[1] / grid.scale)
        else:
            (x0, y0), (x1, y1) = np.floor(edges[:, :2].min(0)), np.ceil(edges[:, :2].max(0))
            window = window.clip(Window(int(y0), int(x0), int(y1), int(x1)))
        self._edges, self.bands = edges, bands(window)

        # A piece is the part of an object that is connected within one band.
        ids, sums, joins = [np.array([grid.nodata])], [np.zeros((4, 1))], []
        self._starts: dict[Window, int] = {}
        self._runs: dict[Window, np.ndarray] = {}
        count, above, room = 0, None, KEPT_RUNS if whole else 0
        for band in self.bands:
            labels, shares, pieces, found = self._pieces(band)
            sums.append(_sums(pieces, shares, self._ground(band), len(found), band.y0, band.x0))
            ids.append(found)
            top, bottom = np.where(pieces[[0, -1]], pieces[[0, -1]] + count, 0)
            if above is not None:
                joined = (labels[0] == above[0]) & (above[1] > 0) & (top > 0)
                joins.append(np.unique([above[1][joined], top[joined]], axis=1))
            self._starts[band], above = count, (labels[-1], bottom)
            count += len(found)
            if room > 0:
                self._runs[band] = _run_lengths(pieces.reshape(-1))
                room -= self._runs[band].shape[1]

        self._owners = np.arange(count + 1, dtype=np.int32)
        if joins:
            self._owners = connected_components(_graph(np.hstack(joins), count + 1), directed=False)[1]
        totals = np.array([np.bincount(self._owners, values) for values in np.hstack(sums)]) * grid.scale**2
        self.pixels, self.metres, self._rows, self._columns = totals
        self.ids, self.last_band = np.zeros((2, len(self.pixels)), np.int32)
        self.ids[self._owners] = np.concatenate(ids)
        np.maximum.at(self.last_band, self._owners, np.repeat(np.arange(-1, len(self.bands)), [len(i) for i in ids]))

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of each centroid, in image pixels."""
        weight = self.grid.scale / np.where(self.pixels > 0, self.pixels, 1)
        return self._columns * weight, self._rows * weight

    def paint(self, values: np.ndarray) -> Read:
        """Reads, at each label of a whole grid, the entry of `values` for its object; quickest from top to bottom."""

        def read(band: Window) -> np.ndarray:
            pieces, lengths = self._runs[band] if band in self._runs else _run_lengths(self._pieces(band)[2].ravel())
            numbers = self._owners[np.where(pieces, pieces + self._starts[band], 0)]
            return values[numbers].repeat(lengths).reshape(band.shape)

        shape = self.grid.shape
        return by_blocks(read, shape, (band_rows(shape[1]), shape[1]), keep=3)

    def numbers(self) -> Read:
        """Reads the number of the object at each label of a whole grid."""
        return self.paint(np.arange(len(self.ids), dtype=np.int32))

    def borders(self) -> Any:
        """A sparse matrix of the length, in labels, of the border that each two objects of a whole grid share."""
        read, size = self.numbers(), len(self.ids)
        total = sparse.csr_array((size, size), dtype=np.float32)
        for band in self.bands:
            rows = read(band._replace(y0=max(band.y0 - 1, 0)))
            own = rows[-band.shape[0] :]
            for first, second in ((rows[:-1], rows[1:]), (own[:, :-1], own[:, 1:])):
                differ = first != second
                sides = first[differ], second[differ]
                pairs = np.array([np.minimum(*sides), np.maximum(*sides)])
                total += _graph(pairs[:, pairs[0] > 0], size)
        return total

    def _pieces(self, band: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        labels, shares = np.ascontiguousarray(self.grid.read(band)), cover(self._edges, band)
        pieces = np.zeros(band.shape, np.int32)
        return labels, shares, pieces, _number(labels, shares, self.grid.nodata, pieces)

    def _ground(self, band: Window) -> np.ndarray:
        """The square metres of an image pixel, for each stretch of each row."""
        areas, scale = self.grid.areas, self.grid.scale
        starts = np.arange(band.x0, band.x1, STRETCH)
        if areas is None or areas.knots.min() == areas.knots.max():
            return np.full((band.shape[0], len(starts)), 0.0 if areas is None else areas.knots[0, 0])
        middles = (starts + np.minimum(starts + STRETCH, band.x1)) / 2
        return areas.at((np.arange(band.y0, band.y1)[:, None] + 0.5) * scale, middles * scale)


def _graph(pairs: np.ndarray, size: int) -> Any:
    first, second = pairs.astype(np.int32)
    return sparse.csr_array((np.ones(len(first), np.float32), (first, second)), (size, size))


def _run_lengths(values: np.ndarray) -> np.ndarray:
    """The value and the length of each run."""
    ends = np.append(np.flatnonzero(values[1:] != values[:-1]), len(values) - 1)
    return np.array([values[ends], np.diff(ends, prepend=-1)], np.int32)


@kernel
def _root(parents: np.ndarray, piece: int) -> int:
    while parents[piece] != piece:
        parents[piece] = parents[parents[piece]]
        piece = parents[piece]
    return piece


@kernel
def _number(labels: np.ndarray, shares: np.ndarray, nodata: int, pieces: np.ndarray) -> np.ndarray:
    """Number the pieces from 1 into `pieces`, by union-find over the runs of each row, and return their classes."""
    height, width = labels.shape
    parents, ids = np.empty(labels.size + 1, np.int32), np.empty(labels.size + 1, np.int32)
    parents[0] = runs = 0
    for y in range(height):
        row, inside, out, above = labels[y], shares[y], pieces[y], pieces[y - 1]
        met = 0
        for x in range(width):
            if row[x] == nodata or inside[x] == 0:
                continue
            if x == 0 or out[x - 1] == 0 or row[x] != row[x - 1]:
                runs += 1
                parents[runs], ids[runs], met = runs, row[x], 0
            out[x] = runs
            if y > 0 and above[x] != met:
                met = above[x]
                if met and ids[met] == row[x]:
                    a, b = _root(parents, met), _root(parents, runs)
                    parents[max(a, b)] = min(a, b)
    count = 0
    for run in range(1, runs + 1):  # a parent comes before its children, so it has its number already
        if parents[run] == run:
            count += 1
            parents[run], ids[count] = count, ids[run]
        else:
            parents[run] = parents[parents[run]]
    flat = pieces.reshape(-1)
    for i in range(len(flat)):
        flat[i] = parents[flat[i]]
    return ids[1 : count + 1].copy()


@kernel
def _sums(pieces: np.ndarray, shares: np.ndarray, ground: np.ndarray, count: int, top: int, left: int) -> np.ndarray:
    """By piece: the shares, alone and weighted by ground area, by row and by column."""
    sums = np.zeros((4, count + 1))
    for y in range(len(pieces)):
        row, inside, each = pieces[y], shares[y], ground[y]
        area = metres = columns = 0.0
        for x in range(len(row)):
            area += inside[x]
            metres += inside[x] * each[x // STRETCH]
            columns += inside[x] * (left + x + 0.5)
            if x + 1 == len(row) or row[x + 1] != row[x]:
                sums[0, row[x]] += area
                sums[1, row[x]] += metres
                sums[2, row[x]] += area * (top + y + 0.5)
                sums[3, row[x]] += columns
                area = metres = columns = 0.0
    return sums[:, 1:]
