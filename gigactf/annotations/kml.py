"""KML, from Google Earth or a GIS. GDAL is not used for it, as it would follow links to other files."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from gigactf.annotations import figures
from gigactf.annotations.coordinates import LON_LAT
from gigactf.annotations.drawing import Drawing, reading_geometry
from gigactf.annotations.xml_tree import XmlTree


def read_kml(tree: XmlTree) -> Drawing:
    advice = "name each placemark, or its folder, after its class"
    drawing = Drawing(tree.path, "gis", crs=LON_LAT, no_class=advice)
    layers: list[str] = []  # of each shape
    for number, (folder, placemark) in enumerate(_placemarks(tree.root, ""), 1):
        with reading_geometry(tree.path, f"placemark {number}"):
            parts = list(filter(None, _shapes(placemark)))
            drawing.add(parts[0] if len(parts) == 1 else shapely.GeometryCollection(parts), _attributes(placemark))
        layers += [folder] * (len(drawing.shapes) - len(layers))
    drawing.set_layers(layers)
    if tree.root.find(".//NetworkLink") is not None:
        drawing.remarks.append("its links to other files are not followed")
    return drawing


def _placemarks(container: Element, folder: str) -> Iterator[tuple[str, Element]]:
    """Each, with the name of the innermost folder that has one."""
    for element in container:
        if element.tag == "Placemark":
            yield folder, element
        elif element.tag in ("Document", "Folder"):
            yield from _placemarks(element, element.findtext("name") or folder)


def _shapes(parent: Element) -> Iterator[Any]:
    for element in parent:
        if element.tag == "MultiGeometry":
            yield from _shapes(element)
        elif element.tag in ("Point", "LineString"):
            yield figures.stroke(_points(element.findtext("coordinates", "")))
        elif element.tag == "LinearRing":
            yield figures.outline(_points(element.findtext("coordinates", "")))
        elif element.tag == "Polygon":
            holes = [_points(ring.text or "") for ring in element.iterfind("innerBoundaryIs/LinearRing/coordinates")]
            yield figures.outline(_points(element.findtext("outerBoundaryIs/LinearRing/coordinates", "")), holes)


def _points(text: str) -> np.ndarray:
    """Spaces part the points, though some writers also put them around the commas within one."""
    rows = [point.split(",") for point in re.sub(" ?, ?", ",", " ".join(text.split())).split()]
    if any(len(row) > 3 for row in rows):  # decimal commas, most likely
        raise ValueError("a point has more than three numbers")
    return figures.as_points(rows)


def _attributes(placemark: Element) -> dict[str, Any]:
    name = placemark.findtext("name", "")
    attributes = {"name": None if name.startswith("Untitled ") else name}  # as Google Earth names a new one
    attributes["description"] = placemark.findtext("description")
    attributes |= {data.get("name", ""): data.findtext("value") for data in placemark.iter("Data")}
    return attributes | {data.get("name", ""): data.text for data in placemark.iter("SimpleData")}
