"""Between an image's pixels and map coordinates.

Points are arrays of N x 2 in x, y order: column and row from the image's corner, or east and north.
Each function returns a converter of such arrays, which `shapely.transform` accepts.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from pyproj import CRS, Transformer
from rasterio import Env
from rasterio.control import GroundControlPoint
from rasterio.transform import GCPTransformer

from gigactf.sources.base import Georeference

Converter = Callable[[np.ndarray], np.ndarray]

LON_LAT = "OGC:CRS84"


@lru_cache(maxsize=64)
def between(source: str | None, target: str | None) -> Converter:
    """From one CRS to another; a missing one is taken to be the other. Points with no place become infinite."""
    if not source or not target or CRS(source) == CRS(target):
        return np.asarray
    transformer = Transformer.from_crs(source, target, always_xy=True)
    return lambda points: np.column_stack(transformer.transform(*points.T))


def pixels_to_map(geo: Georeference, crs: str | None = None) -> Converter:
    """To `crs`, or to the image's own."""
    reproject = between(geo.crs, crs)
    return lambda points: reproject(_georeference(geo, points, forward=True))


def map_to_pixels(geo: Georeference, crs: str | None = None) -> Converter:
    """From `crs`, or from the image's own."""
    reproject = between(crs, geo.crs)
    return lambda points: _georeference(geo, reproject(points), forward=False)


def lattice(shape: tuple[int, int], side: int) -> np.ndarray:
    """`side` x `side` points spread over a raster, from corner to corner."""
    return np.stack(np.meshgrid(np.linspace(0, shape[1], side), np.linspace(0, shape[0], side)), -1).reshape(-1, 2)


def _georeference(geo: Georeference, points: np.ndarray, forward: bool) -> np.ndarray:
    result = np.full(points.shape, np.inf)
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        return result
    points = points[finite]
    if geo.transform is not None:
        matrix, offset = np.split(np.reshape(geo.transform, (2, 3)), [2], axis=1)
        result[finite] = points @ matrix.T + offset.T if forward else (points - offset.T) @ np.linalg.inv(matrix).T
        return result
    with Env(), GCPTransformer([GroundControlPoint(*gcp) for gcp in geo.gcps]) as fit:
        if forward:
            result[finite] = np.column_stack(fit.xy(points[:, 1], points[:, 0], offset="ul"))
        else:
            # `op` would round to whole pixels.
            result[finite] = np.column_stack(fit.rowcol(points[:, 0], points[:, 1], op=np.positive)[::-1])
    return result
