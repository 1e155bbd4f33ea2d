"""Lay a file's shapes on an image."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError

from gigactf.annotations.coordinates import LON_LAT, Converter, between, lattice, map_to_pixels, pixels_to_map
from gigactf.annotations.drawing import MAX_COORDINATE, Drawing, repair
from gigactf.annotations.glass import GlassGrid
from gigactf.annotations.masks import same_aspect
from gigactf.annotations.text import refusal
from gigactf.errors import LabelError
from gigactf.sources.base import Georeference

OFF_IMAGE = "lie outside the image"


class Frame(NamedTuple):
    """What placing needs to know of an image."""

    name: str
    shape: tuple[int, int]
    geo: Georeference | None
    origin: tuple[int, int]
    glass: GlassGrid | None = None


class Placement(NamedTuple):
    """The shapes that lie on an image, under one reading of their coordinates."""

    indices: np.ndarray  # in the drawing, in rising order
    shapes: np.ndarray  # in image pixels, repaired and clipped
    fit: float  # how many shapes lie on the image; one that hangs over its edge counts in part
    on_map: bool
    remark: str | None  # if the reading is a guess


class Placer:
    """Lays one drawing on any number of images. Each map image costs only as much as the shapes near it."""

    def __init__(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self._shapes = np.array(drawing.shapes, object)
        self._trees: dict[tuple[str | None, str | None], shapely.STRtree] = {}
        bounds, areas = shapely.bounds(self._shapes), shapely.area(self._shapes)
        self._like_degrees = (np.abs(bounds) <= (360, 90, 360, 90)).all(axis=1)
        # Taken as pixels, degrees would land on any image, as specks near its corner.
        span = (bounds[:, 2:].max(axis=0) - bounds[:, :2].min(axis=0)).max()
        self._are_specks = bool(np.median(areas[areas > 0]) < 1 if areas.any() else span < 4)
        self._in_degrees = bool(self._like_degrees.all())
        self._crs = None if self._has_false_crs() else drawing.crs

    def _has_false_crs(self) -> bool:
        """GeoPandas and QGIS mark shapes as longitude and latitude when they are told nothing else."""
        crs = self._drawing.crs
        if not crs or self._are_specks or (self._drawing.space != "qupath" and self._like_degrees.mean() > 0.5):
            return False
        try:
            return CRS(crs).equals(LON_LAT, ignore_axis_order=True)
        except ProjError:
            return False  # `place` says so

    def place(self, frame: Frame, shared: bool = False) -> Placement:
        """By the reading that fits best. A file that is `shared` among several images must be on the map."""
        path = self._drawing.path
        if frame.geo is None and shared:
            cause = f"cannot serve several images, as {frame.name} is not georeferenced"
            raise refusal(path, f"{cause}; give a folder of labels")
        if frame.geo is None and self._crs:
            cause = f"is in a CRS but {frame.name} is not georeferenced"
            raise refusal(path, f"{cause}; draw in its pixels, or georeference it")
        try:
            best = max(self._readings(frame, shared), key=lambda placement: round(placement.fit, 6))
        except ProjError as error:
            cause = f"its CRS cannot be converted to that of {frame.name} ({error!s:.120})"
            raise refusal(path, f"{cause}; save it in the image's CRS") from None
        if self._crs != self._drawing.crs:
            reading = best.remark or "is read in the image's pixels"
            return best._replace(remark=f"is marked as longitude and latitude but is not, and {reading}")
        if best.remark and self._drawing.space in ("qupath", "unstated", "gis"):
            return best._replace(remark=f"names no CRS, and {best.remark}")
        return best

    def _readings(self, frame: Frame, shared: bool) -> Iterator[Placement]:
        """What the coordinates may mean, likeliest first."""
        space, geo = self._drawing.space, frame.geo
        if self._crs:
            yield self._from_map(frame, self._crs, None)
            return
        if space in ("image", "scanned area", "glass"):
            if shared:
                raise refusal(self._drawing.path, "is not on the map, so it serves one image; give a folder of labels")
            yield self._from_pixels(frame, *_stated_reading(self._drawing, frame))
            return
        corner = (0, 0) if space == "gis" else frame.origin[::-1]
        may_be_degrees = bool(geo and geo.crs) and self._in_degrees
        may_be_pixels = not shared and not (may_be_degrees and self._are_specks)
        if may_be_pixels and space == "qupath":
            yield self._from_pixels(frame, lambda points: points + corner, None)
        if geo is None:
            if space != "qupath":
                remark = "is read from the corner of the scanned area, as QuPath draws" if any(corner) else None
                yield self._from_pixels(frame, lambda points: points + corner, remark)
                remark = "is read with y upwards, as QGIS draws on a plain image"
                yield self._from_pixels(frame, lambda points: points * (1, -1), remark)
            return
        if may_be_degrees:
            yield (in_degrees := self._from_map(frame, LON_LAT, "is read as longitude and latitude"))
            if len(in_degrees.indices):  # no accident, however many shapes lie elsewhere
                return
        yield self._from_map(frame, None, "is read in the image's CRS")
        if may_be_pixels and space != "qupath":
            yield self._from_pixels(frame, lambda points: points + corner, "is read in the image's pixels")

    def _from_pixels(self, frame: Frame, convert: Converter, remark: str | None) -> Placement:
        shapes = shapely.transform(self._shapes, convert)
        return Placement(*_clip(np.arange(len(shapes)), shapes, frame.shape), on_map=False, remark=remark)

    def _from_map(self, frame: Frame, crs: str | None, remark: str | None) -> Placement:
        assert frame.geo
        if (key := (crs, frame.geo.crs)) not in self._trees:
            shapes = shapely.transform(self._shapes, between(*key))
            shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
            self._trees[key] = shapely.STRtree(shapes)
        footprint = pixels_to_map(frame.geo)(lattice(frame.shape, 5))
        margin = 0.1 * np.ptp(footprint, axis=0)  # control points bend its edges
        near = np.sort(self._trees[key].query(shapely.box(*footprint.min(0) - margin, *footprint.max(0) + margin)))
        shapes = shapely.transform(self._trees[key].geometries[near], map_to_pixels(frame.geo))
        return Placement(*_clip(near, shapes, frame.shape), on_map=True, remark=remark)


def _stated_reading(drawing: Drawing, frame: Frame) -> tuple[Converter, str | None]:
    """For a format that says what its coordinates are."""
    size = np.array(frame.shape[::-1])
    if drawing.space == "glass":
        if frame.glass is None:
            cause = f"is in nanometres, and the pixel size of {frame.name} is not known"
            raise refusal(drawing.path, f"{cause}; give that size, or the NDPI slide, or the shapes as GeoJSON")
        pixel, offset = frame.glass
        remark = None if offset else "its image states no place on the glass, and is taken to lie at the centre"
        return lambda points: (points - (offset or 0)) / pixel + size / 2, remark
    if drawing.image_shape and drawing.image_shape != frame.shape:
        rows, columns = drawing.image_shape
        if not same_aspect(drawing.image_shape, frame.shape):
            cause = f"was drawn on {columns} x {rows} px and {frame.name} is {size[0]} x {size[1]} px"
            raise refusal(drawing.path, f"{cause}, another aspect ratio; give the image that it was drawn on")
        return lambda points: points * size / (columns, rows), "was drawn at another size, and is scaled to its image"
    return lambda points: points + (frame.origin[::-1] if drawing.space == "scanned area" else 0), None


def outside(drawing: Drawing, frame: Frame, missing: int) -> LabelError:
    left, top, right, bottom = shapely.total_bounds(drawing.shapes)
    span = f"x {left:.8g} to {right:.8g}, y {top:.8g} to {bottom:.8g}"
    which = "all of its" if missing == len(drawing.shapes) else f"{missing:,} of its {len(drawing.shapes):,}"
    cause = f"{which} shapes ({span}) lie outside {frame.name} ({frame.shape[1]} x {frame.shape[0]} px)"
    advice = "check that they were drawn on this image, at full resolution" + ", and their CRS" * bool(frame.geo)
    return refusal(drawing.path, f"{cause}; {advice}")


def _clip(indices: np.ndarray, shapes: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, float]:
    """The `indices`, `shapes` and `fit` of a placement."""
    size = np.array(shape[::-1])
    low, high = np.hsplit(bounds := shapely.bounds(shapes), 2)
    near = (np.abs(bounds) < MAX_COORDINATE).all(axis=1) & ((low < size) & (high >= 0)).all(axis=1)
    indices, shapes, low, high = indices[near], repair(shapes[near]), low[near], high[near]
    image = shapely.box(0, 0, *size)
    over = ((low < 0) | (high > size)).any(axis=1)
    whole = shapes.copy()
    shapes[over] = shapely.intersection(shapes[over], image)
    # An outline that only touches the border leaves a line there, which is no stroke.
    for index in np.flatnonzero(over & ~_are_polygons(shapes)):
        parts = [
            piece
            for part in simple_parts(whole[index : index + 1])[0]
            for piece in shapely.get_parts(part.intersection(image))
            if shapely.get_dimensions(piece) == shapely.get_dimensions(part) and not piece.is_empty
        ]
        shapes[index] = shapely.union_all(parts)
    kept = ~shapely.is_empty(shapes)
    # A pixel is added so that points have a size, and a shape that covers the image fits it in full.
    shares = (np.minimum(high, size) - np.maximum(low, 0) + 1) / (np.minimum(high - low, size) + 1)
    return indices[kept], shapes[kept], float(shares[kept].prod(axis=1).sum())


def _are_polygons(shapes: np.ndarray) -> np.ndarray:
    return np.isin(shapely.get_type_id(shapes), (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON))


def simple_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The single points, lines and polygons of the shapes, and the index of the shape that each is from."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, index = shapely.get_parts(parts, return_index=True)
        owners = owners[index]
    filled = ~shapely.is_empty(parts)
    return parts[filled], owners[filled]
