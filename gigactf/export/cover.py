"""The exact share of each label that lies inside an outline.

Painting by pixel centres, as GDAL does, would be far off for a parcel that is a few labels wide.
"""

from typing import Any

import numpy as np
import shapely

from gigactf.compiled import kernel
from gigactf.grid import Window

NOTHING = 1e-6  # a smaller share is rounding, as along an outline that follows the grid


def outline_edges(polygons: Any) -> np.ndarray:
    """Those of a valid polygon or multipolygon."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(polygons)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    return np.hstack([points[:-1], points[1:]])[ring[:-1] == ring[1:]]


def cover(edges: np.ndarray, window: Window) -> np.ndarray:
    """`edges` are rows of x0, y0, x1, y1 in labels, none left of the window. Holes run against their shells."""
    shares = np.zeros(window.shape)
    _cover(edges - (window.x0, window.y0, window.x0, window.y0), shares)
    return shares


@kernel
def _cover(edges: np.ndarray, shares: np.ndarray) -> None:
    """Each edge adds, with its direction's sign, the area to its right: first as steps, which are then summed."""
    height, width = shares.shape
    for i in range(len(edges)):
        x0, y0, x1, y1 = edges[i]
        sign = 1.0
        if y0 > y1:
            x0, y0, x1, y1, sign = x1, y1, x0, y0, -1.0
        if y0 == y1 or y1 <= 0:
            continue
        for y in range(max(int(y0), 0), min(int(np.ceil(y1)), height)):
            top, bottom = max(y0, y), min(y1, y + 1)
            a, b = x0 + (x1 - x0) * ((top - y0) / (y1 - y0)), x0 + (x1 - x0) * ((bottom - y0) / (y1 - y0))
            left, right = max(min(a, b), 0.0), max(a, b, 0.0)
            for x in range(int(left), min(int(right) + 1, width)):
                start, stop = max(left, x), min(right, x + 1)
                rise = sign * (bottom - top) * ((stop - start) / (right - left) if right > left else 1.0)
                before = (start + stop) / 2 - x
                shares[y, x] += rise * (1 - before)
                if x + 1 < width:
                    shares[y, x + 1] += rise * before
    for y in range(height):
        row, total = shares[y], 0.0
        for x in range(width):
            total += row[x]
            row[x] = abs(total) if abs(total) > NOTHING else 0.0
