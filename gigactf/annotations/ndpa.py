"""The annotations of Hamamatsu's NDP.view."""

from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from gigactf.annotations import figures
from gigactf.annotations.drawing import NOT_LABELS, Drawing, reading_geometry
from gigactf.annotations.names import parse_colour
from gigactf.annotations.text import refusal
from gigactf.annotations.xml_tree import XmlTree


def read_ndpa(tree: XmlTree) -> Drawing:
    advice = "give each annotation its class as its title in NDP.view"
    drawing = Drawing(tree.path, "glass", class_field="title", no_class=advice)
    for number, view in enumerate(tree.root.iterfind("ndpviewstate"), 1):
        if (unit := view.findtext("coordformat", "nanometers")).lower() != "nanometers":
            raise refusal(tree.path, f"annotation {number} is in {unit!r:.40}, not nanometers; save it in NDP.view 2")
        for annotation in view.iterfind("annotation"):
            kind = annotation.get("type", "freehand").strip().lower()
            if kind not in ("freehand", "circle", "pin"):
                drawing.skipped[NOT_LABELS] += 1
                continue
            with reading_geometry(tree.path, f"annotation {number}"):
                shape = _shape(kind, annotation)
            attributes = {field: view.findtext(field) for field in ("title", "details")}
            attributes["color"] = annotation.get("color", "")
            drawing.add(shape, attributes, parse_colour(annotation.get("color", "")))
    return drawing


def _shape(kind: str, annotation: Element) -> Any:
    if kind == "pin":
        return figures.stroke(_points([annotation]))
    if kind == "circle":
        return figures.ellipse(_points([annotation])[0], [float(annotation.findtext("radius", ""))] * 2)
    points = _points(annotation.iterfind("pointlist/point"))
    is_open = annotation.findtext("closed", "1").lower() in ("0", "false")
    return figures.stroke(points) if is_open else figures.outline(points)


def _points(elements: Iterable[Element]) -> np.ndarray:
    return figures.as_points((element.findtext("x", ""), element.findtext("y", "")) for element in elements)
