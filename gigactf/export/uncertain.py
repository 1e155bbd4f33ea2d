"""Choose the squares that are most worth annotating next."""

import math

import numpy as np

from gigactf.export.grids import LabelGrid, bands, reader
from gigactf.grid import Window
from gigactf.results.result import Result

SIDE = 16  # leaves: enough to see what is there, and quick to outline


def square_side(result: Result, pixels: float | None) -> int:
    """In labels, for a wanted side in image pixels. No square is smaller than a leaf, which has one confidence."""
    if pixels is None:
        wanted = min(SIDE * result.labels_per_leaf, min(result.shape) // 8)
    else:
        wanted = round(min(pixels / result.label_scale, max(result.shape)))
    return max(wanted, result.labels_per_leaf)


def most_uncertain(result: Result, grid: LabelGrid, count: int, side: int) -> list[tuple[Window, float]]:
    """Up to `count` squares of `side` labels, each with its mean confidence, and none of them without doubt.

    Squares are taken by the number of wrong labels to be expected in them. As neighbours tend to share one mistake,
    each bars those around it, over a distance that shrinks only when no other square is left.
    """
    doubt, labelled = _doubt(result, grid, side)
    order = np.argsort(-doubt, axis=None, kind="stable")[: np.count_nonzero(doubt)]
    reach = max(round(math.sqrt(len(order) / count) / 3), 1)
    chosen: list[tuple[int, int]] = []
    for distance in (reach >> halvings for halvings in range(reach.bit_length() + 1)):
        barred = np.zeros(doubt.shape, bool)
        for place in chosen:
            barred[_around(place, distance)] = True
        for index in order:
            if len(chosen) == count:
                break
            place = divmod(int(index), doubt.shape[1])
            if not barred[place]:
                chosen.append(place)
                barred[_around(place, distance)] = True
    return [
        (Window.tile(*place, side, side).clip(Window.of(grid.shape)), 100 - float(doubt[place] / labelled[place]))
        for place in chosen
    ]


def _around(place: tuple[int, int], distance: int) -> tuple[slice, slice]:
    row, column = place
    return Window(max(row - distance, 0), max(column - distance, 0), row + distance + 1, column + distance + 1).slices


def _doubt(result: Result, grid: LabelGrid, side: int) -> np.ndarray:
    """For each square: the sum over its labels of 100 less their confidence, and their number."""
    sums = np.zeros((2, *Window.of(grid.shape).reduced(side).shape), np.float32)
    confidence = reader(result, "confidence")
    for band in bands(Window.of(grid.shape)):
        valid, squares = grid.read(band) != grid.nodata, band.reduced(side)
        rows = np.maximum(np.arange(squares.y0, squares.y1) * side - band.y0, 0)  # the first may start above the band
        for total, values in zip(sums, ((100 - confidence(band)) * valid, valid), strict=True):
            across = np.add.reduceat(values, np.arange(0, band.x1, side), axis=1, dtype=np.int32)
            total[squares.slices] += np.add.reduceat(across, rows, dtype=np.int64)
    return sums
