"""LabelMe's JSON."""

from typing import Any

import numpy as np
import shapely

from gigactf.annotations import figures
from gigactf.annotations.drawing import Drawing, reading_geometry
from gigactf.annotations.names import fold, parse_id


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list) and "features" not in document


def read_labelme(path: str, document: dict[str, Any]) -> Drawing:
    drawing = Drawing(path, "image", class_field="label", no_class="give each shape a label in LabelMe")
    height, width = (parse_id(str(document.get(side))) or 0 for side in ("imageHeight", "imageWidth"))
    if height > 0 and width > 0:
        drawing.image_shape = height, width
    for number, entry in enumerate(document["shapes"], 1):
        with reading_geometry(path, f"shape {number}"):
            kind = fold(entry.get("shape_type") or "polygon")
            if kind == "mask":
                drawing.skipped["are bitmaps, which are not read"] += 1
                continue
            shape = _shape(kind, figures.as_points(entry["points"]))
        drawing.add(shape, {field: entry.get(field) for field in ("label", "description", "group_id")})
    return drawing


def _shape(kind: str, points: np.ndarray) -> Any:
    if kind == "rectangle" and len(points) == 2:
        return shapely.box(*points.min(axis=0), *points.max(axis=0))
    if kind in ("polygon", "rectangle", "oriented_rectangle", "rotation"):
        return figures.outline(points)
    if kind == "circle":
        centre, edge = points
        return figures.ellipse(centre, [float(np.linalg.norm(edge - centre))] * 2)
    if kind in ("line", "linestrip"):
        return figures.stroke(points)
    if kind in ("point", "points"):
        return shapely.MultiPoint(points)
    raise ValueError(f"{kind!r} is no known shape_type")
