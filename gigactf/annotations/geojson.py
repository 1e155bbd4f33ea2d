"""GeoJSON, from QuPath or a GIS. GDAL is not used for it, as it would fetch a linked CRS."""

import re
from typing import Any

import shapely
import shapely.geometry

from gigactf.annotations.drawing import Drawing, check_crs
from gigactf.annotations.names import parse_colour, parse_id, unpack_colour
from gigactf.annotations.text import parse_json, read_limited, refusal
from gigactf.classes import Colour

_QUPATH_KEYS = {"objectType", "object_type", "isLocked"}
_BAD_GEOMETRY = (shapely.errors.ShapelyError, AttributeError, LookupError, OverflowError, TypeError, ValueError)


def read_geojson(path: str) -> Drawing:
    document = parse_json(path, read_limited(path))
    drawing = Drawing(path, "geojson")
    features = document
    if isinstance(document, dict):
        drawing.crs = _crs(path, document.get("crs"))
        features = document.get("features", [document])
    if not isinstance(features, list) or not all(
        isinstance(f, dict) and {"type", "geometry"} & set(f) for f in features
    ):
        raise refusal(path, "is JSON but not GeoJSON features; export the annotations as GeoJSON")

    for number, feature in enumerate(features, 1):
        geometry = feature.get("geometry", None if feature.get("type") == "Feature" else feature)
        if geometry is None:
            continue
        try:
            shape = shapely.geometry.shape(geometry)
        except _BAD_GEOMETRY as error:
            cause = f"feature {number} has no readable geometry ({error!s:.100})"
            raise refusal(path, f"{cause}; delete or draw it again") from None
        properties = feature.get("properties")
        properties = properties if isinstance(properties, dict) else {}
        classification = properties.get("classification")
        if isinstance(classification, dict) or _QUPATH_KEYS & set(properties):
            drawing.kind = "qupath"
        attributes = {key: value for key, value in properties.items() if key not in _QUPATH_KEYS}
        if isinstance(classification, dict):
            attributes["classification"] = _class_name(classification)
        drawing.add(shape, attributes, _colour(classification if isinstance(classification, dict) else properties))

    fields = drawing.fields()
    if drawing.kind == "qupath" or "classification" in fields or not fields:
        drawing.class_field = "classification"
        drawing.no_class = "set each annotation's classification in QuPath and export them again"
        if "classification" not in fields and "name" in fields:
            drawing.class_field = "name"
    return drawing


def _class_name(classification: dict[str, Any]) -> Any:
    names = classification.get("names")
    # QuPath shows a derived class as "Tumor: Positive".
    return ": ".join(map(str, names)) if isinstance(names, list) and names else classification.get("name")


def _colour(holder: dict[str, Any]) -> Colour | None:
    match holder.get("color", holder.get("colorRGB")):
        case int(packed):
            return unpack_colour(packed)
        case str(text):
            return parse_colour(text)
        case [*channels]:
            match [parse_id(str(channel)) for channel in channels[:3]]:
                case [int(red), int(green), int(blue)]:
                    return red & 255, green & 255, blue & 255
    return None


def _crs(path: str, member: Any) -> str | None:
    match member:
        case None:
            return None
        case {"type": "EPSG", "properties": {"code": int(code)}}:
            return f"EPSG:{code}"
        case {"type": "name", "properties": {"name": str(name)}} | str(name):
            check_crs(path, name)
            # A code, as a URN or OGC's address for it, or WKT.
            if re.fullmatch(r"(?s)[\w:.,]+|https?://www\.opengis\.net/def/crs/[\w/.]+|[A-Z_]+\[.*", name):
                return name
    raise refusal(path, "its crs is a link, which is never followed, or is not a name; name it like EPSG:32615")
