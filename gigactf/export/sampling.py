"""A stratified random sample of points, whose strata are the classes of a result."""

import zlib
from typing import NamedTuple

import numpy as np

from gigactf import storage
from gigactf.errors import GigactfError
from gigactf.export.grids import LabelGrid, bands
from gigactf.export.runs import Runs, totals_by_band
from gigactf.grid import Window
from gigactf.results.result import Result

LEAST = 2  # points in a stratum, without which it has no variance
MOST = 100_000  # points
INSET = 0.02  # of a label: no point is nearer its side, so that rounding leaves it in its stratum


class Strata(NamedTuple):
    """The area of each of a result's classes."""

    by_band: np.ndarray  # bands x classes, in square metres if the pixel size is known, and else in pixels
    pixels: np.ndarray

    @classmethod
    def of(cls, result: Result, grid: LabelGrid) -> "Strata":
        totals = totals_by_band(grid, [c.id for c in result.classes])
        if not totals.any():
            raise GigactfError(f"{storage.public(result.path)}: it holds only no-data; label the image again")
        return cls(totals[:, int(grid.areas is not None)], totals[:, 0].sum(0))

    @property
    def areas(self) -> np.ndarray:
        return self.by_band.sum(0)

    @property
    def checksum(self) -> int:
        """Ties points to the labels that they were drawn from. It is small enough for QuPath's 32-bit floats."""
        return zlib.crc32(self.pixels.round().astype("<i8").tobytes()) % 1_000_000


def allocate(areas: np.ndarray, count: int) -> np.ndarray:
    """Points by stratum. Half go equally, for the rare classes' accuracies, and half by area, for the areas."""
    present = areas > 0
    equal = max(count / 2 / present.sum(), LEAST)
    wanted = equal * present + (count - equal * present.sum()) * areas / areas.sum()
    counts = np.floor(wanted).astype(int)
    counts[np.lexsort((counts - wanted, ~present))[: count - counts.sum()]] += 1
    return counts


def draw(result: Result, count: int, seed: int) -> tuple[np.ndarray, int]:
    """The x and y of `count` points in image pixels, shuffled so that their order tells no class; and a checksum."""
    grid, rng = LabelGrid.of(result), np.random.default_rng(seed)
    strata = Strata.of(result, grid)
    if not (least := LEAST * np.count_nonzero(strata.areas)) <= count <= MOST:
        raise GigactfError(
            f"{storage.public(result.path)}: --sample {count} does not suit its {least // LEAST} classes; "
            f"give {least} to {MOST:,} points, and 100 a class for useful intervals"
        )
    picks = np.zeros(strata.by_band.shape, int)
    for k, points in enumerate(allocate(strata.areas, count)):
        if points:
            picks[:, k] = rng.multinomial(points, strata.by_band[:, k] / strata.areas[k])

    labels = []
    for band, wanted in zip(bands(Window.of(grid.shape)), picks, strict=True):
        if not wanted.any():
            continue
        runs = Runs.of(grid, band)
        areas = runs.areas(grid)[grid.areas is not None]
        for k in np.flatnonzero(wanted).tolist():
            own = np.flatnonzero(runs.ids == result.classes[k].id)
            chosen = rng.choice(own, wanted[k], p=areas[own] / areas[own].sum())
            stops = np.minimum(runs.stops[chosen], grid.extent[1] / grid.scale)
            labels.append(np.column_stack([rng.uniform(runs.starts[chosen], stops) // 1, runs.rows[chosen] + band.y0]))
    corners = np.concatenate(labels) * grid.scale
    sides = np.minimum(np.subtract(grid.extent[::-1], corners), grid.scale)
    return rng.permutation(corners + sides * rng.uniform(INSET, 1 - INSET, corners.shape)), strata.checksum
