"""Make labels simple enough for QuPath, which is slow with many annotations or many vertices."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gigactf.export.grids import LabelGrid, bands, packed
from gigactf.export.objects import Objects
from gigactf.export.polygons import count_corners
from gigactf.export.specks import Sieved, sieve_to_count
from gigactf.grid import Window
from gigactf.results.rasters import halve_by_mode

VERTICES = 1_000_000  # about 16 MB of GeoJSON
STAIRS = 2  # simplifying by two labels leaves under half of the vertices
TOLERANCE = 2  # labels


class Generalised(NamedTuple):
    grid: LabelGrid
    tolerance: float  # in image pixels, by which its outlines are still to be simplified
    sieved: Sieved | None
    changed: float  # the share of the labels that have another class now


def generalise(grid: LabelGrid, ids: list[int], shapes: int | None, most: int | None) -> Generalised:
    """At most `shapes` objects of the classes `ids`, on a grid as coarse as it takes to stay under `most` vertices."""
    if shapes is None and most is None:
        return Generalised(grid, 0, None, 0)
    coarse, factor = grid, 1
    while True:
        objects = Objects(coarse)
        sieved = None if shapes is None else sieve_to_count(objects, ids, shapes)
        simple = sieved.grid if sieved else coarse
        kept = simple.only(ids) if set(objects.ids[1:].tolist()) - set(ids) else simple
        vertices = count_corners(objects if kept is coarse else Objects(kept)) if most else 0
        if most is None or (factor == 1 and vertices <= most):
            return Generalised(simple, 0, sieved, sieved.changed if sieved else 0)
        if vertices <= STAIRS * most:
            return Generalised(simple, TOLERANCE * coarse.scale, sieved, _changed(grid, simple, factor))
        while vertices > STAIRS * most:  # outlines lose at least half of them each time
            coarse, factor, vertices = _halved(coarse), 2 * factor, vertices // 2


def _halved(grid: LabelGrid) -> LabelGrid:
    whole = Window.of(grid.shape)
    shape = whole.reduced(2).shape
    read = packed(lambda band: halve_by_mode(grid.read(band.times(2).clip(whole)), grid.nodata), shape)
    return replace(grid, read=read, shape=shape, scale=2 * grid.scale)


def _changed(grid: LabelGrid, coarse: LabelGrid, factor: int) -> float:
    changed = labelled = 0
    for band in bands(Window.of(grid.shape)):
        labels, under = grid.read(band), band.reduced(factor)
        simple = coarse.read(under).repeat(factor, 1).repeat(factor, 0)[band.within(under.times(factor))]
        changed += int(np.count_nonzero(labels != simple))
        labelled += int(np.count_nonzero(labels != grid.nodata))
    return changed / labelled
