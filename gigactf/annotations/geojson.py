"""GeoJSON, from QuPath or a GIS. GDAL is not used for it, as it would fetch a linked CRS."""

import re
from typing import Any

import shapely.geometry

from gigactf.annotations.drawing import Drawing, check_crs, reading_geometry
from gigactf.annotations.names import read_colour
from gigactf.annotations.qupath import OLD_OBJECT_TYPES, OTHER_PLANE, interpret_qupath, is_on_first_plane
from gigactf.annotations.text import refusal


def read_geojson(path: str, document: Any) -> Drawing:
    drawing = Drawing(path, "unstated")
    features = document
    if isinstance(document, dict):
        drawing.crs = _crs(path, document.get("crs"))
        features = document.get("features", [document])
    if not isinstance(features, list) or not all(
        isinstance(f, dict) and {"type", "geometry"} & set(f) for f in features
    ):
        raise refusal(path, "is JSON but not GeoJSON features, nor from LabelMe or DSA; export the shapes as GeoJSON")

    for number, feature in enumerate(features, 1):
        geometry = feature.get("geometry", None if feature.get("type") == "Feature" else feature)
        with reading_geometry(path, f"feature {number}"):
            shape = None if geometry is None else shapely.geometry.shape(geometry)
        if geometry and not is_on_first_plane(geometry):
            drawing.skipped[OTHER_PLANE] += 1
            continue
        properties = feature.get("properties")
        properties = properties if isinstance(properties, dict) else {}
        if object_type := OLD_OBJECT_TYPES.get(str(feature.get("id"))):
            properties.setdefault("objectType", object_type)
        drawing.add(shape, properties, read_colour(properties))
    interpret_qupath(drawing)
    return drawing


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
