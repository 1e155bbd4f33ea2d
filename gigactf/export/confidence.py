"""The confidence of each class, in a whole grid or inside an outline."""

from dataclasses import replace

import numpy as np

from gigactf.export.cover import cover
from gigactf.export.grids import LabelGrid
from gigactf.export.runs import Runs
from gigactf.grid import Window
from gigactf.results.areas import Tally
from gigactf.results.rasters import Read
from gigactf.smemm.descent import PERCENTS


def tally_codes(
    grid: LabelGrid, confidence: Read, bands: list[Window], edges: np.ndarray | None, codes: list[int]
) -> Tally:
    """For each of these ids of the grid, over its `bands`, and inside `edges` (see `cover`) if there are any."""

    def read(band: Window) -> np.ndarray:
        return grid.read(band).astype(np.int32) * PERCENTS + confidence(band)

    # Each pair of an id and a percent is one value, so that runs measure both at once.
    pairs = replace(grid, read=read, nodata=grid.nodata * PERCENTS, dtype=np.dtype(np.int32))
    sums = np.zeros((2, len(codes), PERCENTS))
    for band in bands:
        runs = Runs.of(pairs, band, None if edges is None else cover(edges, band))
        ids, percents = np.divmod(runs.ids, PERCENTS)
        order = np.argsort(codes)
        places = order[np.minimum(np.searchsorted(codes, ids, sorter=order), len(codes) - 1)]
        wanted = np.take(codes, places) == ids
        for total, sizes in zip(sums, runs.areas(pairs), strict=True):
            total += np.bincount(places * PERCENTS + percents, sizes * wanted, total.size).reshape(total.shape)
    return Tally.of_areas(*sums)
