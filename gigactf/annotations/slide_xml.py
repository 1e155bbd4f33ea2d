"""The XML of ASAP, ImageScope and HALO."""

import re
from array import array
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import shapely
import shapely.affinity
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from gigactf.annotations import text
from gigactf.annotations.drawing import Drawing, check_points, repair
from gigactf.annotations.names import parse_colour, parse_id, unpack_colour
from gigactf.annotations.text import refusal

MAX_TAGS = 6_000_000
MAX_KEPT = 3_000_000  # elements and attributes other than vertices
MAX_TAG_LENGTH = 1 << 20

# The Type of an ASAP annotation or a HALO region, and ImageScope's number for it.
_POINTS = ("dot", "pointset", "pin", "5")
_RECTANGLES = ("rectangle", "1")
_ELLIPSES = ("ellipse", "2")
_NOT_LABELS = ("measurement", "ruler", "arrow", "3", "4")


class _Tree:
    """A parser's target. Vertices are kept as numbers, in a twentieth of the memory that elements would take."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.open = [Element("document")]
        self.vertices: dict[Element, array[float]] = {}  # order, x and y of each, by parent
        self.events = self.kept = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.events += 1
        tag, parent = tag.rpartition("}")[2], self.open[-1]
        if len(self.open) > text.MAX_DEPTH:
            raise text.too_deep(self.path)
        if tag in ("Coordinate", "Vertex", "V"):
            numbers = [attributes.get("Order", "0"), attributes.get("X", ""), attributes.get("Y", "")]
            try:
                # ASAP writes numbers in the language of the computer.
                self.vertices.setdefault(parent, array("d")).extend([float(n.replace(",", ".")) for n in numbers])
            except ValueError:
                cause = f"a vertex has X={numbers[1]!r:.40} Y={numbers[2]!r:.40} Order={numbers[0]!r:.40}"
                raise refusal(self.path, f"{cause}, which are not all numbers; correct it") from None
            self.open.append(parent)
            return
        self.kept += 1 + len(attributes)
        if self.kept > MAX_KEPT:
            raise text.too_large(self.path, f"{MAX_KEPT:,} elements and attributes besides vertices")
        self.open.append(SubElement(parent, tag, attributes))

    def end(self, tag: str) -> None:
        self.open.pop()

    def data(self, data: str) -> None:
        self.events += 1

    def points(self, element: Element) -> np.ndarray:
        parts = [np.frombuffer(self.vertices[inner]) for inner in element.iter() if inner in self.vertices]
        rows = np.concatenate([np.empty(0), *parts]).reshape(-1, 3)
        check_points(self.path, rows)
        return rows[np.argsort(rows[:, 0], kind="stable"), 1:]


def _parse(path: str) -> _Tree:
    content = text.decode(path, text.read_limited(path)).lstrip()
    if content.count("<") > MAX_TAGS:
        raise text.too_large(path, f"{MAX_TAGS:,} XML tags")
    tree = _Tree(path)
    parser = DefusedXMLParser(target=tree)
    try:
        for start in range(0, len(content), MAX_TAG_LENGTH):
            before = tree.events
            parser.feed(content[start : start + MAX_TAG_LENGTH])
            if tree.events == before and start + MAX_TAG_LENGTH < len(content):
                raise text.too_large(path, f"{MAX_TAG_LENGTH >> 20} MB for one XML tag")
        parser.close()
    except DefusedXmlException:
        raise refusal(path, "declares XML entities, which are never expanded; delete its DOCTYPE") from None
    except ParseError as error:
        raise refusal(path, f"is not valid XML ({error}); correct it or export it again") from None
    return tree


def read_xml(path: str) -> Drawing:
    tree = _parse(path)
    root = next(iter(tree.open[0]), Element("vertex"))
    if root.tag == "ASAP_Annotations":
        return _read_asap(tree, root)
    if root.tag == "Annotations":
        return _read_layers(tree, root)
    raise refusal(path, f"starts with <{root.tag:.60}>, so it is not from ASAP, ImageScope or HALO; export GeoJSON")


def _shape(element: Element, points: np.ndarray) -> Any:
    kind = element.get("Type", "").strip().lower()
    if kind in _NOT_LABELS or not len(points):
        return None
    if kind in _POINTS or len(points) == 1:
        return shapely.multipoints(points)
    low, high = points.min(axis=0), points.max(axis=0)
    if kind in _ELLIPSES:
        return shapely.affinity.scale(shapely.Point((low + high) / 2).buffer(1, quad_segs=32), *(high - low) / 2)
    if len(points) == 2:
        return shapely.box(*low, *high) if kind in _RECTANGLES else shapely.linestrings(points)
    return shapely.polygons(np.vstack([points, points[:1]]))


def _read_asap(tree: _Tree, root: Element) -> Drawing:
    advice = "put the annotations into groups in ASAP, one for each class"
    drawing = Drawing(tree.path, "xml", class_field="PartOfGroup", no_class=advice)
    groups = {
        group.get("Name"): parse_colour(group.get("Color", "")) for group in root.iterfind("AnnotationGroups/Group")
    }
    for annotation in root.iterfind("Annotations/Annotation"):
        if (shape := _shape(annotation, tree.points(annotation))) is not None:
            group = annotation.get("PartOfGroup", "None")
            attributes = {"PartOfGroup": None if group == "None" else group, "Name": annotation.get("Name")}
            drawing.add(shape, attributes, groups.setdefault(group, parse_colour(annotation.get("Color", ""))))
    ranks = {group: rank for rank, group in enumerate(groups)}
    drawing.ranks = [ranks.get(row["PartOfGroup"], 0) for row in drawing.attributes]
    return drawing


def _read_layers(tree: _Tree, root: Element) -> Drawing:
    advice = "give each layer a Name, or each region a Text, in ImageScope or HALO"
    drawing = Drawing(tree.path, "xml", class_field="class", no_class=advice)
    for layer in root.iterfind("Annotation"):
        name, packed = layer.get("Name", "").strip(), parse_id(layer.get("LineColor", ""))
        colour = None if packed is None else unpack_colour(packed)[::-1]  # Windows packs blue first
        is_default = re.fullmatch(r"(Layer \d+)?", name)
        regions = [(region, _shape(region, tree.points(region))) for region in layer.iterfind("Regions/Region")]
        regions = [(region, shape) for region, shape in regions if shape is not None]
        shapes = repair([shape for _, shape in regions])
        negative = np.array([r.get("NegativeROA", "").strip().lower() in ("1", "true") for r, _ in regions], bool)
        holes = shapely.STRtree(shapes[negative])
        for index in np.flatnonzero(~negative):
            shape, note = shapes[index], regions[index][0].get("Text", "").strip()
            # A region inside a hole is an island in it.
            near = [hole for hole in holes.geometries[holes.query(shape)] if not hole.covers(shape)]
            attributes = {"class": (is_default and note) or name, "Name": name, "Text": note, "Id": layer.get("Id")}
            drawing.add(shape.difference(shapely.union_all(near)) if near else shape, attributes, colour)
    return drawing
