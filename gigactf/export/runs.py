"""Labels as runs along their rows. There are far fewer runs than labels, so areas and objects are found from them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gigactf.export.grids import LabelGrid, bands
from gigactf.grid import Window

STRETCH = 64  # the most labels that are given one ground area, where that varies


class Runs(NamedTuple):
    """Those of one band, in reading order. They cover it without gaps."""

    band: Window
    ids: np.ndarray
    rows: np.ndarray  # counted from the band's corner, as are the next two
    starts: np.ndarray
    stops: np.ndarray
    shares: np.ndarray | None  # how much of each label of a run is inside an outline

    @classmethod
    def of(cls, grid: LabelGrid, band: Window, shares: np.ndarray | None = None) -> Runs:
        """With `shares` (see `cover`), a run also ends where they change, and is no-data where they are 0."""
        labels = grid.read(band)
        last = np.empty(band.shape, bool)
        np.not_equal(labels[:, 1:], labels[:, :-1], out=last[:, :-1])
        last[:, -1] = True
        if shares is not None:
            last[:, :-1] |= shares[:, 1:] != shares[:, :-1]
        if grid.uneven:
            last[:, STRETCH - 1 :: STRETCH] = True
        places = np.flatnonzero(last)
        rows = places // band.shape[1]
        stops = places + 1 - rows * band.shape[1]
        starts = np.zeros_like(stops)
        starts[1:] = stops[:-1]
        starts[starts == band.shape[1]] = 0
        ids = labels.take(places)
        if shares is not None:
            shares = shares.take(places)
            ids[shares == 0] = grid.nodata
        return cls(band, ids, rows, starts, stops, shares)

    def areas(self, grid: LabelGrid) -> tuple[np.ndarray, np.ndarray]:
        """The image pixels of each run, and its square metres, which are 0 if the pixel size is unknown."""
        band, (height, width) = self.band, np.divide(grid.extent, grid.scale)
        if self.shares is None:  # the last row and column end where the image does
            heights = np.minimum(height - np.arange(band.y0, band.y1), 1) * grid.scale**2
            pixels = (np.minimum(self.stops, width - band.x0) - self.starts) * heights[self.rows]
        else:
            pixels = (self.stops - self.starts) * self.shares * grid.scale**2
        if grid.areas is None:
            return pixels, np.zeros(len(pixels))
        if grid.uneven:
            y, x = self.middles()
            return pixels, pixels * grid.areas.at(y * grid.scale, x * grid.scale)
        return pixels, pixels * grid.areas.knots[0, 0]

    def middles(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each, in labels from the grid's corner."""
        return self.rows + (self.band.y0 + 0.5), (self.starts + self.stops) / 2 + self.band.x0

    def totals(self, grid: LabelGrid, values: int) -> np.ndarray:
        """The pixels, and the square metres, of each id below `values`."""
        ids = self.ids.astype(np.intp)
        return np.array([np.bincount(ids, sizes, values) for sizes in self.areas(grid)])


def totals_by_band(grid: LabelGrid, ids: list[int]) -> np.ndarray:
    """Bands x 2 x ids: the pixels and the square metres of these ids in each of the grid's `bands`."""
    values = max(*ids, grid.nodata) + 1
    return np.array([Runs.of(grid, band).totals(grid, values)[:, ids] for band in bands(Window.of(grid.shape))])
