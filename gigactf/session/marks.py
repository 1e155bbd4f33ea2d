"""Marks, and the GeoJSON features that hold them: as QuPath writes them on a slide, and as a GIS does on a map."""

from __future__ import annotations

import json
import uuid
from typing import Any, NamedTuple

import numpy as np
import shapely

from gigactf.annotations.drawing import Drawing, check_points, repair
from gigactf.annotations.geojson import read_geojson
from gigactf.annotations.names import colour_name
from gigactf.annotations.numbering import default_name
from gigactf.annotations.text import parse_json, refusal
from gigactf.archive import digest
from gigactf.classes import Colour
from gigactf.errors import LabelError
from gigactf.sources import Source

MAX_MARKS = 20_000  # of one image
_NUMBER = "gigactf feature"  # follows a feature through the readers, which leave some out


class MarkClass(NamedTuple):
    name: str
    colour: Colour | None


class Mark(NamedTuple):
    """One feature. Its text is kept as it was read, so that what another program put there stays."""

    key: str  # changes whenever the text does
    text: str
    shape: Any = None  # in image pixels; None for a feature that is no label
    label: MarkClass | None = None

    @classmethod
    def of(cls, feature: dict[str, Any], shape: Any = None, label: MarkClass | None = None) -> Mark:
        text = json.dumps(feature, separators=(",", ":"))
        return cls(digest(text)[:16], text, shape, label)


class Format:
    """How one file states places and classes. `header` has its members other than the features."""

    def __init__(self, image: Source, header: dict[str, Any], crs: str | None, class_field: str | None = None) -> None:
        self._image, self.header, self._crs = image, header, crs
        self._class_field = class_field or ("class" if image.info.geo else "classification")

    @classmethod
    def new(cls, image: Source) -> Format:
        header: dict[str, Any] = {"type": "FeatureCollection"}
        if crs := image.info.geo and image.info.geo.crs:
            from pyproj import CRS

            code = CRS(crs).to_authority(min_confidence=100)
            header["crs"] = {"type": "name", "properties": {"name": ":".join(code) if code else crs}}
        return cls(image, header, crs or None)

    def encode(self, marks: list[Mark]) -> bytes:
        """A feature on each line."""
        features = ",\n".join(mark.text for mark in marks)
        return f'{json.dumps(self.header)[:-1]}, "features": [\n{features}\n]}}\n'.encode()

    def mark(self, shape: Any, label: MarkClass, like: Mark | None = None) -> Mark:
        """A new mark, or one that keeps the id and the other properties of `like`."""
        feature: dict[str, Any] = json.loads(like.text) if like else {"type": "Feature", "id": str(uuid.uuid4())}
        if like is None or shape is not like.shape:
            feature["geometry"] = shapely.geometry.mapping(shapely.transform(shape, self._from_pixels))
        if like is None or label != like.label:
            feature["properties"] = feature.get("properties", {}) | self._properties(label)
        return Mark.of(feature, shape, label)

    def _properties(self, label: MarkClass) -> dict[str, Any]:
        if self._class_field == "classification":
            return {"objectType": "annotation", "classification": {"name": label.name, "color": label.colour}}
        return {self._class_field: label.name, "color": label.colour and colour_name(label.colour)}

    def _from_pixels(self, points: np.ndarray) -> np.ndarray:
        if self._image.info.geo is None:
            return np.round(points - self._image.info.origin[::-1], 6)
        from gigactf.annotations.coordinates import pixels_to_map

        return pixels_to_map(self._image.info.geo, self._crs)(points)

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        if self._image.info.geo is None:
            return points + self._image.info.origin[::-1]
        from gigactf.annotations.coordinates import map_to_pixels

        return map_to_pixels(self._image.info.geo, self._crs)(points)


def decode(path: str, data: bytes, image: Source) -> tuple[Format, list[Mark]]:
    """Every feature of a file. Those that `gigactf train` would take have a shape and a class."""
    from gigactf.annotations.class_field import choose_class_field
    from gigactf.annotations.coordinates import LON_LAT

    document = parse_json(path, data)
    header = dict(document) if isinstance(document, dict) else {"type": "FeatureCollection", "features": document}
    features = header.pop("features", None)
    if not isinstance(features, list) or not all(isinstance(feature, dict) for feature in features):
        raise refusal(path, "is not a GeoJSON FeatureCollection; move it away, and bring it in with --labels")
    if not features:
        return Format.new(image), []
    check_room(path, len(features))
    marks = [Mark.of(feature) for feature in features]
    for number, feature in enumerate(features):
        if isinstance(feature.get("properties"), dict):
            feature["properties"][_NUMBER] = [number]
    drawing = read_geojson(path, header | {"features": features})
    check_points(path, shapely.get_coordinates(drawing.shapes))
    header = {"type": "FeatureCollection"} | header
    header.pop("bbox", None)  # the next stroke may lie outside it
    crs = drawing.crs or (LON_LAT if image.info.geo and image.info.geo.crs else None)
    try:
        field = choose_class_field(drawing, None)
    except LabelError:
        if not drawing.class_field and drawing.fields():  # several attributes might be the class
            raise
        return Format(image, header, crs), marks
    form = Format(image, header, crs, field)
    drawing, labels = classified(drawing, field)
    shapes = repair(shapely.transform(np.array(drawing.shapes, object), form.to_pixels))
    _check_placing(drawing, shapes, image)
    for row, shape, label in zip(drawing.attributes, shapes, labels, strict=True):
        if not shape.is_empty:
            marks[row[_NUMBER][0]] = marks[row[_NUMBER][0]]._replace(shape=shape, label=label)
    return form, marks


def classified(drawing: Drawing, class_field: str | None) -> tuple[Drawing, list[MarkClass]]:
    """The shapes that are labels, and the class of each."""
    from gigactf.annotations.vectors import classified

    drawing, keys = classified(drawing, class_field)
    names = (default_name(key) if isinstance(key, int) else str(key) for key in keys)
    return drawing, list(map(MarkClass, names, drawing.colours))


def check_room(path: str, marks: int) -> None:
    if marks > MAX_MARKS:
        raise refusal(path, f"{marks:,} shapes are past the limit of {MAX_MARKS:,} for drawing; use 'gigactf train'")


def _check_placing(drawing: Drawing, shapes: np.ndarray, image: Source) -> None:
    """Training guesses what coordinates mean. New marks must not be written in other ones than it would find."""
    from gigactf.annotations.placing import Frame, Placer

    placed = Placer(drawing).place(Frame(image.name, image.shape, image.info.geo, image.info.origin))
    if not shapely.dwithin(placed.shapes, shapes[placed.indices], 1).all():
        cause = "is in other coordinates than marks are saved in"
        raise refusal(drawing.path, f"{cause}; move it away, and bring it in with --labels")
