"""Lay a file's shapes on an image."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from pyproj.exceptions import ProjError

from gigactf.annotations.coordinates import LON_LAT, Converter, map_to_pixels
from gigactf.annotations.drawing import MAX_COORDINATE, Drawing, repair
from gigactf.annotations.text import refusal
from gigactf.errors import LabelError
from gigactf.sources.base import Georeference


class Frame(NamedTuple):
    """What placing needs to know of an image."""

    name: str
    shape: tuple[int, int]
    geo: Georeference | None
    origin: tuple[int, int]


def place(drawing: Drawing, frame: Frame, on_map: bool = False) -> tuple[np.ndarray, str | None]:
    """Each shape in image pixels, repaired and clipped, or None if it misses; and a note if that took a guess.

    With `on_map`, the coordinates must be a map's, as the file serves several images.
    """
    if frame.geo is None and (drawing.crs or on_map):
        if on_map:
            raise refusal(
                drawing.path,
                f"cannot serve several images, as {frame.name} is not georeferenced; give a folder of labels",
            )
        raise refusal(
            drawing.path, f"is in a CRS but {frame.name} is not georeferenced; draw in its pixels, or georeference it"
        )
    shapes = np.array(drawing.shapes, object)
    try:
        for convert, note in _readings(drawing, frame, on_map):
            placed = _clip(shapely.transform(shapes, convert), frame.shape)
            if not shapely.is_missing(placed).all():
                return placed, note
    except ProjError as error:
        cause = f"its CRS cannot be converted to that of {frame.name} ({error!s:.120})"
        raise refusal(drawing.path, f"{cause}; save it in the image's CRS") from None
    return np.full(len(shapes), None), None


def all_outside(drawing: Drawing, frame: Frame) -> LabelError:
    left, top, right, bottom = shapely.total_bounds(drawing.shapes)
    span = f"x {left:.8g} to {right:.8g}, y {top:.8g} to {bottom:.8g}"
    cause = f"all of its shapes ({span}) lie outside {frame.name} ({frame.shape[1]} x {frame.shape[0]} px)"
    return refusal(
        drawing.path, f"{cause}; check that they were drawn on this image" + ", and their CRS" * bool(frame.geo)
    )


def _readings(drawing: Drawing, frame: Frame, on_map: bool) -> Iterator[tuple[Converter, str | None]]:
    """What the coordinates may mean, likeliest first."""
    geo = frame.geo
    if geo and drawing.crs:
        yield map_to_pixels(geo, drawing.crs), None
        return
    left, low, right, high = shapely.total_bounds(drawing.shapes)
    in_degrees = bool(geo and geo.crs) and max(-left, right) <= 360 and max(-low, high) <= 90
    # Degrees that miss the image would otherwise land on it, as specks near its corner.
    areas = shapely.area(drawing.shapes)
    specks = np.median(areas[areas > 0]) < 1 if areas.any() else max(right - left, high - low) < 4
    may_be_pixels = not on_map and (drawing.kind == "xml" or not (in_degrees and specks))
    offset = frame.origin[::-1] if drawing.kind in ("qupath", "geojson") else (0, 0)

    if may_be_pixels and (drawing.kind in ("xml", "qupath") or not geo):
        yield (lambda points: points + offset), None
    if drawing.kind == "xml":
        return
    if geo:
        if in_degrees:
            yield map_to_pixels(geo, LON_LAT), "names no CRS, and is read as longitude and latitude"
        yield map_to_pixels(geo), "names no CRS, and is read in the image's"
        if may_be_pixels and drawing.kind != "qupath":
            yield (lambda points: points + offset), "names no CRS, and is read in the image's pixels"
    elif drawing.kind != "qupath":
        yield (lambda points: points * (1, -1)), "is read with y upwards, as QGIS draws on a plain image"


def _clip(shapes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    height, width = shape
    left, top, right, bottom = bounds = shapely.bounds(shapes).T
    near = (
        (np.abs(bounds) < MAX_COORDINATE).all(axis=0) & (left < width) & (top < height) & (right >= 0) & (bottom >= 0)
    )
    placed = np.full(len(shapes), None)
    placed[near] = repair(shapes[near])
    over = near & ((left < 0) | (top < 0) | (right > width) | (bottom > height))
    image = shapely.box(0, 0, width, height)
    for index in np.flatnonzero(over):
        # An outline that only touches the border leaves a line there, which is no stroke.
        parts = [
            piece
            for part in simple_parts(placed[index : index + 1])[0]
            for piece in shapely.get_parts(part.intersection(image))
            if shapely.get_dimensions(piece) == shapely.get_dimensions(part) and not piece.is_empty
        ]
        placed[index] = shapely.union_all(parts)
    placed[shapely.is_empty(placed)] = None
    return placed


def simple_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The single points, lines and polygons of the shapes, and the index of the shape that each is from."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, index = shapely.get_parts(parts, return_index=True)
        owners = owners[index]
    filled = ~shapely.is_empty(parts)
    return parts[filled], owners[filled]
