"""QuPath's attributes, as it writes them and as they come back from GeoPandas or a GIS."""

import ast
import json
import warnings
from functools import lru_cache
from typing import Any

from gigactf.annotations.drawing import Drawing
from gigactf.annotations.names import read_colour
from gigactf.annotations.text import refusal

MAX_CLASSIFICATION = 400  # characters, where it is stored as text

OTHER_PLANE = "lie on another z or t plane than the first"
# Before version 0.3, a feature's id gave its type.
OLD_OBJECT_TYPES = {
    "PathAnnotationObject": "annotation",
    "PathDetectionObject": "detection",
    "PathCellObject": "cell",
    "PathTileObject": "tile",
    "TMACoreObject": "tmaCore",
}

_OWN_KEYS = {"objectType", "object_type", "isLocked"}


def is_on_first_plane(geometry: dict[str, Any]) -> bool:
    plane = geometry.get("plane")
    return not isinstance(plane, dict) or all(plane.get(axis) in (None, 0, "0") for axis in "zt")


def interpret_qupath(drawing: Drawing) -> None:
    """Turn classifications into names and colours, and set aside all that is not an annotation."""
    types = [row.get("objectType") or row.get("object_type") or "annotation" for row in drawing.attributes]
    for index, row in enumerate(drawing.attributes):
        if _OWN_KEYS & row.keys():
            drawing.space = "qupath"
            if "classifica" in row:  # a Shapefile cuts names short
                row["classification"] = row.pop("classifica")
            if row.get("classification") in ("None", "nan"):  # a missing value, once it is made text
                del row["classification"]
            if isinstance(children := row.get("childObjects"), list):
                drawing.skipped["are stored inside other objects"] += len(children)
            for key in _OWN_KEYS:
                row.pop(key, None)
        classification = row.get("classification")
        if isinstance(classification, str) and classification.lstrip().startswith("{"):
            classification = _parse_classification(drawing.path, classification.strip())
        if isinstance(classification, dict):
            drawing.space = "qupath"
            row["classification"], drawing.colours[index] = _class_name(classification), read_colour(classification)
    if drawing.space == "qupath" and "annotation" in map(_kind, types):
        reason = "are detections, tiles or cores, which count only in a file with no annotations"
        drawing.not_labels |= {index: reason for index, kind in enumerate(types) if _kind(kind) != "annotation"}

    if drawing.space != "gis":
        fields = drawing.without(drawing.not_labels).fields()
        if drawing.space == "qupath" or "classification" in fields or not fields:
            by_name = "classification" not in fields and "name" in fields
            drawing.class_field = "name" if by_name else "classification"
            drawing.no_class = "set each annotation's classification in QuPath and export them again"


def _kind(object_type: Any) -> str:
    return str(object_type).strip().lower()


@lru_cache(maxsize=1024)
def _parse_classification(path: str, text: str) -> dict[str, Any]:
    """GDAL stores an object as JSON, and pandas as Python prints it."""
    for parse in (json.loads, ast.literal_eval) if len(text) <= MAX_CLASSIFICATION else ():
        try:
            with warnings.catch_warnings(action="ignore"):
                value = parse(text)
        except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            continue
        if isinstance(value, dict):
            return value
    raise refusal(path, f"holds the classification {text!r:.80}, which cannot be read; store the class's name alone")


def _class_name(classification: dict[str, Any]) -> Any:
    names = classification.get("names")
    # QuPath shows a derived class as "Tumor: Positive".
    return ": ".join(map(str, names)) if isinstance(names, list) and names else classification.get("name")
