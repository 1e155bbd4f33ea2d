"""The outline of each object, traced a band at a time and joined when the object ends."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import shapely
from rasterio.features import shapes

from gigactf.compiled import kernel
from gigactf.export.grids import LabelGrid
from gigactf.export.objects import Objects
from gigactf.grid import Window
from gigactf.results.rasters import Read

DECIMALS = 4  # of a pixel


def outlines(objects: Objects, tolerance: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of object numbers and their polygons, in image pixels. Neighbours share their vertices."""
    read = objects.numbers()
    unfinished: dict[int, list[Any]] = defaultdict(list)
    for index, band in enumerate(objects.bands):
        numbers, pieces = _trace(objects.grid, read, band)
        if tolerance:
            # The band's own border stays, so that pieces still meet; no-data takes part, so that its border moves.
            pieces = shapely.coverage_simplify(pieces, tolerance, simplify_boundary=False)
        for number, piece in zip(numbers, pieces, strict=True):
            if number:
                unfinished[number].append(piece)
        ended = [number for number in unfinished if objects.last_band[number] == index]
        whole = [
            parts[0] if len(parts) == 1 else shapely.coverage_union_all(parts) for parts in map(unfinished.pop, ended)
        ]
        if ended:
            yield np.array(ended), np.array(whole, object)


def to_pixels(grid: LabelGrid, points: np.ndarray) -> np.ndarray:
    """From corners of labels, as x and y. The last label of a row or column ends where the image does."""
    return np.minimum(points * grid.scale, grid.extent[::-1]).round(DECIMALS)


def _trace(grid: LabelGrid, read: Read, band: Window) -> tuple[list[int], np.ndarray]:
    # The rows around the band get numbers of their own, so that both sides of a seam have the same vertices on it.
    framed = np.full((band.shape[0] + 2, band.shape[1] + 2), -1, np.int32)
    for row, y in ((0, band.y0 - 1), (-1, band.y1)):
        if 0 <= y < grid.shape[0]:
            framed[row, 1:-1] = -2 - read(band._replace(y0=y, y1=y + 1))
    framed[1:-1, 1:-1] = inside = read(band)

    numbers, rings, sizes, corners = [], [0], [0], []
    for polygon, number in shapes(inside, connectivity=4):
        numbers.append(int(number))
        rings.append(len(polygon["coordinates"]))
        sizes += map(len, polygon["coordinates"])
        corners.append(np.fromiter(chain.from_iterable(chain.from_iterable(polygon["coordinates"])), float))
    points, ends = _add_junctions(np.concatenate(corners).astype(int).reshape(-1, 2), np.cumsum(sizes), framed)
    offsets = ends, np.cumsum(rings)
    points[:, 1] += band.y0
    return numbers, shapely.from_ragged_array(shapely.GeometryType.POLYGON, to_pixels(grid, points), offsets)


@kernel
def _add_junctions(corners: np.ndarray, ends: np.ndarray, framed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rings with a vertex also where two neighbours meet along a straight side, which GDAL leaves out."""
    points = np.empty((3 * len(corners) + 4 * framed.shape[1], 2), np.int64)
    new_ends, count = np.zeros_like(ends), 0
    for ring in range(len(ends) - 1):
        for i in range(ends[ring], ends[ring + 1] - 1):
            x, y, to_x, to_y = corners[i, 0], corners[i, 1], corners[i + 1, 0], corners[i + 1, 1]
            step_x, step_y = np.sign(to_x - x), np.sign(to_y - y)
            while x != to_x or y != to_y:
                a, b, c, d = framed[y, x], framed[y, x + 1], framed[y + 1, x], framed[y + 1, x + 1]
                if not ((a == b and c == d) or (a == c and b == d)):
                    points[count, 0], points[count, 1] = x, y
                    count += 1
                x, y = x + step_x, y + step_y
        points[count, 0], points[count, 1] = points[new_ends[ring], 0], points[new_ends[ring], 1]
        new_ends[ring + 1] = count = count + 1
    return points[:count], new_ends
