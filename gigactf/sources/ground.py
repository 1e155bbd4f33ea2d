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
    matrix = _matrix(geo)
    if matrix is None:
        return None
    crs, area = CRS.from_wkt(geo.crs), ground_areas(geo, np.array([shape[0] / 2]), np.array([shape[1] / 2]))
    true = None if area is None else math.sqrt(area[0])
    if crs.is_geographic:
        return true
    nominal = float(f"{math.sqrt(abs(np.linalg.det(matrix[:, :2]))) * crs.units_factor[1]:.12g}")
    return (nominal or None) if true is None or abs(true - nominal) < TOLERANCE * nominal else true


def ground_areas(geo: Georeference, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
    """The square metres that a pixel covers at each of these points: 0 off the globe, and None if all are."""
    matrix = _matrix(geo)
    if matrix is None or not ((crs := CRS.from_wkt(geo.crs)).is_projected or crs.is_geographic):
        return None
    steps = np.array([[-0.5, 0.5, 0, 0], [0, 0, -0.5, 0.5], [0, 0, 0, 0]])
    points = np.stack([columns.ravel(), rows.ravel(), np.ones(rows.size)])[:, None] + steps[..., None]

    def measure(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        try:
            places = np.transpose(warp.transform(crs, GEOCENTRIC, x.ravel(), y.ravel(), [0.0] * x.size))
        except Exception:  # one point off the globe fails them all; GDAL's error classes are private
            halves = zip(np.array_split(x, 2, 1), np.array_split(y, 2, 1), strict=True)
            return np.concatenate([measure(*half) for half in halves]) if x.size > 4 else np.zeros(1)
        left, right, top, bottom = places.reshape(4, -1, 3)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(np.linalg.norm(np.cross(right - left, bottom - top), axis=1), posinf=0)

    areas = measure(*np.tensordot(matrix, points, 1))
    return areas.reshape(rows.shape) if areas.any() else None


def _matrix(geo: Georeference) -> np.ndarray | None:
    """From (column, row, 1) to (x, y), where there is a CRS to give those a meaning."""
    if geo.crs is None or (geo.transform is None and len(geo.gcps) < 3):
        return None
    if geo.transform is not None:
        return np.reshape(geo.transform, (2, 3))
    rows, columns, x, y, _ = np.array(geo.gcps, float).T
    return np.linalg.lstsq(np.column_stack([columns, rows, np.ones_like(x)]), np.column_stack([x, y]))[0].T
