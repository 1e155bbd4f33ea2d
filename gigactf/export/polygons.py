"""The outline of each object, traced from runs of labels. GDAL's tracer visits every label, and knows no bands."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
import shapely

from gigactf.compiled import kernel
from gigactf.export.grids import LabelGrid
from gigactf.export.objects import Objects, last_row, pieces_of

DECIMALS = 4  # of a pixel
BEYOND = -1  # the number of what lies around the grid
NORTH, EAST, SOUTH, WEST = range(4)

Batch = tuple[np.ndarray, np.ndarray]  # the numbers of objects, and their polygons


def outlines(objects: Objects, tolerance: float) -> Iterator[Batch]:
    """In image pixels, each when the band in which it ends has been read. Neighbours share their vertices."""
    return _simplified(objects, tolerance) if tolerance else _exact(objects)


def count_corners(objects: Objects) -> int:
    """The vertices of the exact outlines."""
    return sum(map(len, _corners_by_band(objects)))


def to_pixels(grid: LabelGrid, points: np.ndarray) -> np.ndarray:
    """From corners of labels, as x and y. The last label of a row or column ends where the image does."""
    pixels = np.multiply(points, grid.scale, dtype=float)
    for axis, limit in enumerate(grid.extent[::-1]):
        np.minimum(pixels[:, axis], limit, out=pixels[:, axis])
    return pixels.round(DECIMALS, out=pixels)


def _framed(objects: Objects) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The runs of the row above each band, of the band, and of the row below it."""
    width = objects.grid.shape[1]
    beyond = np.array([[BEYOND], [width]], np.int32)
    above, later = beyond, (np.array(objects.runs(band)) for band in objects.bands)
    for runs, following in pairwise(chain(later, [beyond])):
        yield above, runs, last_row(following[:, ::-1], width)[:, ::-1]
        above = last_row(runs, width)


def _corners_by_band(objects: Objects) -> Iterator[np.ndarray]:
    for band, (above, runs, below) in zip(objects.bands, _framed(objects), strict=True):
        rows = (above, runs, below) if band == objects.bands[-1] else (above, runs)
        yield _corners(np.hstack(rows), band.x1, band.y0)


def _exact(objects: Objects) -> Iterator[Batch]:
    waiting: dict[int, list[np.ndarray]] = defaultdict(list)
    for index, corners in enumerate(_corners_by_band(objects)):
        # An object's lowest corners come with the band below it.
        due = np.minimum(objects.last_band + 1, len(objects.bands) - 1)[corners[:, 0]]
        for band in np.flatnonzero(np.bincount(due)).tolist():
            waiting[band].append(corners.compress(due == band, 0))
        if index in waiting:
            yield _polygons(objects.grid, np.concatenate(waiting.pop(index)))


def _simplified(objects: Objects, tolerance: float) -> Iterator[Batch]:
    """Neighbours have to be simplified together, so that is done to the pieces in a band, which are then joined."""
    unfinished: dict[int, list[Any]] = defaultdict(list)
    for index, (above, (numbers, lengths), below) in enumerate(_framed(objects)):
        band = objects.bands[index]
        pieces, owners = pieces_of(numbers, lengths, band.x1)
        # The rows around the band have numbers of their own, so that both sides of a seam get the same vertices.
        rows = (BEYOND - 1 - above[0], above[1]), (pieces, lengths), (BEYOND - 1 - below[0], below[1])
        _, polygons = _polygons(objects.grid, _corners(np.hstack(rows), band.x1, band.y0))
        # The band's own border stays, so that pieces still meet; no-data takes part, so that its border moves.
        simple = shapely.coverage_simplify(polygons, tolerance, simplify_boundary=False)
        for number, piece in zip(owners.tolist(), simple, strict=True):
            if number:
                unfinished[number].append(piece)
        ended = [number for number in unfinished if objects.last_band[number] == index]
        whole = [
            parts[0] if len(parts) == 1 else shapely.coverage_union_all(parts) for parts in map(unfinished.pop, ended)
        ]
        if ended:
            yield np.array(ended), np.array(whole, object)


def _polygons(grid: LabelGrid, corners: np.ndarray) -> Batch:
    numbers, points, rings, polygons = _rings(corners, grid.shape[1])
    del corners  # the background's may take hundreds of megabytes
    points = to_pixels(grid, points)
    return numbers, shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, polygons))


@kernel
def _corners(runs: np.ndarray, width: int, top: int) -> np.ndarray:
    """A row for each vertex of each object above 0, on the lines between these rows of runs, in reading order.

    It holds the object, x, y, and 4 times the side from which the outline comes plus the side to which it goes.
    A straight outline has a vertex where two neighbours meet along it. Where an object touches itself by a corner,
    the outline turns away from it, so that no ring touches itself.
    """
    numbers, lengths = runs[0], runs[1]
    corners, count = np.empty((8 * len(numbers) + 8, 4), np.int32), 0
    around = np.empty(4, np.int32)  # clockwise from the upper left; side k lies between k and k + 1
    upper = lower = x = 0
    while x < width:
        x, lower = x + lengths[lower], lower + 1
    while lower < len(numbers):
        x, upper_stop, lower_stop = 0, lengths[upper], lengths[lower]
        around[1] = around[2] = BEYOND
        while True:
            around[0], around[3] = around[1], around[2]
            around[1], around[2] = (numbers[upper], numbers[lower]) if x < width else (BEYOND, BEYOND)
            level = around[0] == around[1] and around[3] == around[2]
            if not level and not (around[0] == around[3] and around[1] == around[2]):
                for out in range(4):
                    own = around[(out + 1) & 3]
                    if own > 0 and own != around[out]:
                        into = (out + 3) & 3
                        while around[into] != own:
                            into = (into + 3) & 3
                        corners[count, 0], corners[count, 1], corners[count, 2] = own, x, top
                        corners[count, 3] = 4 * into + out
                        count += 1
            if x == width:
                break
            x = min(upper_stop, lower_stop)
            if upper_stop == x:
                upper += 1
                upper_stop += lengths[upper] if x < width else 0
            if lower_stop == x:
                lower += 1
                lower_stop += lengths[lower] if x < width else 0
        top += 1
    return corners[:count]


@kernel
def _rings(corners: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From all the corners of some objects: their numbers, their points, and where rings and polygons start."""
    least = corners[:, 0].min()
    places = np.zeros(corners[:, 0].max() - least + 2, np.int64)
    for i in range(len(corners)):
        places[corners[i, 0] - least + 1] += 1
    numbers, places = np.flatnonzero(places) + least - 1, np.cumsum(places)
    order = np.empty(len(corners), np.int32)
    for i in range(len(corners)):
        order[places[corners[i, 0] - least]] = i
        places[corners[i, 0] - least] += 1

    # Within an object, an edge to the east ends at the next corner of the row, and one to the south of the column.
    following, south = np.empty(len(corners), np.int32), np.empty(width + 1, np.int32)
    east = east_before = 0
    for place in range(len(order)):
        i = int(order[place])
        x, into, out = corners[i, 1], corners[i, 3] >> 2, corners[i, 3] & 3
        west = (
            east_before if corners[east, 1] == x else east
        )  # one place has two corners where an object touches itself
        if into in (WEST, NORTH):
            following[west if into == WEST else south[x]] = i
        if out in (WEST, NORTH):
            following[i] = west if out == WEST else south[x]
        if into == EAST or out == EAST:
            east_before, east = east, i
        if into == SOUTH or out == SOUTH:
            south[x] = i

    points = np.empty((len(corners) + len(corners) // 4, 2), np.int32)
    rings, polygons, count, own = [0], [0], 0, corners[order[0], 0]
    for first in order:  # an object's first corner is on its shell
        if following[first] < 0:
            continue
        if corners[first, 0] != own:
            own = corners[first, 0]
            polygons.append(len(rings) - 1)
        i = int(first)
        while i >= 0:
            points[count, 0], points[count, 1] = corners[i, 1], corners[i, 2]
            count, after = count + 1, int(following[i])
            following[i], i = -1, after
        rings.append(count)
    polygons.append(len(rings) - 1)
    return numbers, points[:count], np.array(rings), np.array(polygons)
