"""Give small objects to their neighbours, which also fills the holes that they made.

GDAL's sieve would hold the whole raster, and knows no ground area.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra

from gigactf.export.amounts import Area
from gigactf.export.grids import LabelGrid
from gigactf.export.objects import Objects


class Sieved(NamedTuple):
    grid: LabelGrid
    least: Area
    specks: int
    changed: float  # the share of the labelled area that has another class now, or none


def sieve(objects: Objects, least: Area) -> Sieved:
    return _merge(objects, objects.borders(), least)


def sieve_to_count(objects: Objects, ids: list[int], most: int) -> Sieved | None:
    """Leave at most `most` objects of the classes `ids`. None if there are no more than that already."""
    wanted = np.isin(objects.ids, ids)
    if wanted.sum() <= most:
        return None
    borders, pixels = objects.borders(), math.floor(np.sort(objects.pixels[wanted])[-most - 1] + 0.5) + 1
    while (_kept(objects, borders, Area(pixels, False)) & wanted).sum() > most:
        pixels = math.ceil(pixels * 1.25)
    return _merge(objects, borders, Area(pixels, False))


def _kept(objects: Objects, borders: Any, least: Area) -> np.ndarray:
    """The large objects; and the largest on each island that is large itself, or the island would vanish."""
    kept = least.reached_by(objects.pixels, objects.metres)
    islands = connected_components(borders, directed=False)[1]
    order = np.lexsort((-objects.pixels, islands))
    largest = order[np.unique(islands[order], return_index=True)[1]]
    kept[largest] |= least.reached_by(np.bincount(islands, objects.pixels), np.bincount(islands, objects.metres))
    kept[0] = False
    return kept


def _merge(objects: Objects, borders: Any, least: Area) -> Sieved:
    """A speck joins the nearest object that is kept, where a long shared border is a short way."""
    kept = _kept(objects, borders, least)
    ids = np.full(len(kept), objects.grid.nodata, objects.grid.dtype)
    if kept.any():
        ways = borders.astype(float).power(-1)
        heirs = dijkstra(ways, False, np.flatnonzero(kept), return_predecessors=True, min_only=True)[2]
        ids[heirs >= 0] = objects.ids[heirs[heirs >= 0]]
    changed = objects.pixels[ids != objects.ids].sum() / (objects.pixels.sum() or 1)
    grid = replace(objects.grid, read=objects.paint(ids))
    return Sieved(grid, least, int(np.sum(ids != objects.ids)), float(changed))
