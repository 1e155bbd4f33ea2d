"""The JSON of the Digital Slide Archive and HistomicsUI."""

import re
from typing import Any

import shapely
import shapely.affinity

from gigactf.annotations import figures
from gigactf.annotations.drawing import NOT_LABELS, Drawing, reading_geometry
from gigactf.annotations.names import fold, read_colour
from gigactf.annotations.text import refusal
from gigactf.classes import Colour

_FIGURES = ("polyline", "point", "circle", "ellipse", "rectangle", "rectanglegrid")


def _annotations(document: Any) -> list[Any]:
    """A file holds one or a list, and the server wraps each in a record."""
    records = document if isinstance(document, list) else [document]
    return [record.get("annotation", record) if isinstance(record, dict) else record for record in records]


def is_dsa(document: Any) -> bool:
    return any(isinstance(annotation, dict) and "elements" in annotation for annotation in _annotations(document))


def read_dsa(path: str, document: Any) -> Drawing:
    drawing = Drawing(path, "image", class_field="class", no_class="give each element a group or a label")
    for annotation in _annotations(document):
        if not isinstance(annotation, dict) or not isinstance(annotation.get("elements"), list):
            raise refusal(path, "holds an annotation with no list of elements; download the annotations again")
        for element in annotation["elements"]:
            with reading_geometry(path, f"element {drawing.total() + 1}"):
                if (kind := fold(element["type"])) not in _FIGURES:
                    drawing.skipped[NOT_LABELS] += 1
                    continue
                shape = _shape(kind, element)
            label = element.get("label")
            label = label.get("value") if isinstance(label, dict) else label
            attributes = {"group": element.get("group"), "label": label, "annotation": annotation.get("name")}
            label = next((value for value in attributes.values() if value not in (None, "", "default")), None)
            drawing.add(shape, {"class": label, **attributes}, _colour(str(element.get("lineColor"))))
    return drawing


def _shape(kind: str, element: dict[str, Any]) -> Any:
    if kind == "polyline":
        points = figures.as_points(element["points"])
        if fold(str(element.get("closed"))) not in ("true", "1"):
            return figures.stroke(points)
        return figures.outline(points, [figures.as_points(hole) for hole in element.get("holes") or ()])
    (centre,) = figures.as_points([element["center"]])
    if kind == "point":
        return shapely.Point(centre)
    if kind == "circle":
        return figures.ellipse(centre, [float(element["radius"])] * 2)
    radii = float(element["width"]) / 2, float(element["height"]) / 2
    upright = figures.ellipse(centre, radii) if kind == "ellipse" else shapely.box(*centre - radii, *centre + radii)
    return shapely.affinity.rotate(upright, float(element.get("rotation") or 0), tuple(centre), use_radians=True)


def _colour(text: str) -> Colour | None:
    """CSS's rgb(), rgba() or hex."""
    return read_colour({"color": re.findall(r"\d+", text) if text.startswith("rgb") else text})
