"""Where a raster lies, and the true size of its pixels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from rasterio import warp
from rasterio.crs import CRS

from gigactf.sources.base import Georeference

GEOCENTRIC = "+proj=geocent +datum=WGS84 +units=m"
TOLERANCE = 0.01  # UTM and national grids are truer than this, and their nominal size is the one that users know


def georeference(dataset: Any) -> Georeference | None:
    points, crs = dataset.gcps
    if not dataset.transform.is_identity:
        return Georeference(dataset.crs.to_wkt() if dataset.crs else None, tuple(dataset.transform)[:6])
    if points:
        return Georeference(crs.to_wkt() if crs else None, None, tuple((p.row, p.col, p.x, p.y, p.z) for p in points))
    return None


def same_crs(first: str | None, second: str | None) -> bool:
    return first == second or (first is not None and second is not None and CRS.from_wkt(first) == CRS.from_wkt(second))


def crs_name(wkt: str) -> str:
    """Such as "WGS 84 / UTM zone 15N (EPSG:32615)"."""
    authority = CRS.from_wkt(wkt).to_authority()
    return wkt.split('"')[1] + (f" ({':'.join(authority)})" if authority else "")


def ground_pixel_size(geo: Georeference, shape: tuple[int, int]) -> float | None:
    """The side in metres of a square with the ground area of the central pixel."""
    if geo.crs is None or (geo.transform is None and len(geo.gcps) < 3):
        return None
    if geo.transform is not None:
        matrix = np.reshape(geo.transform, (2, 3))
    else:
        rows, columns, x, y, _ = np.array(geo.gcps, float).T
        matrix = np.linalg.lstsq(np.column_stack([columns, rows, np.ones_like(x)]), np.column_stack([x, y]))[0].T
    crs = CRS.from_wkt(geo.crs)
    true = _measure(crs, matrix, shape) if crs.is_projected or crs.is_geographic else None
    if crs.is_geographic:
        return true
    nominal = float(f"{math.sqrt(abs(np.linalg.det(matrix[:, :2]))) * crs.units_factor[1]:.12g}")
    return (nominal or None) if true is None or abs(true - nominal) < TOLERANCE * nominal else true


def _measure(crs: CRS, matrix: np.ndarray, shape: tuple[int, int]) -> float | None:
    column, row = shape[1] / 2, shape[0] / 2
    x, y = matrix @ [[column - 0.5, column + 0.5, column, column], [row, row, row - 0.5, row + 0.5], [1, 1, 1, 1]]
    try:
        left, right, top, bottom = np.transpose(warp.transform(crs, GEOCENTRIC, x, y, [0.0] * 4))
    except Exception:  # off the globe, or on another planet; GDAL's error classes are private
        return None
    with np.errstate(invalid="ignore"):
        size = math.sqrt(np.linalg.norm(np.cross(right - left, bottom - top)))
    return size if 0 < size < math.inf else None
