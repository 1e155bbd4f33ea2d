"""The XML of ASAP, ImageScope and HALO."""

import re
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from gigactf.annotations import figures, strokes
from gigactf.annotations.drawing import NO_GEOMETRY, NOT_LABELS, Drawing, repair
from gigactf.annotations.names import fold, parse_colour, parse_id, unpack_colour
from gigactf.annotations.xml_tree import XmlTree

WIDE_GAP = 0.25  # of an outline's length

# The Type of an ASAP annotation or a HALO region, and ImageScope's number for it.
_POINTS = ("dot", "pointset", "pin", "5")
_RECTANGLES = ("rectangle", "1")
_ELLIPSES = ("ellipse", "2")
_NOT_LABELS = ("measurement", "ruler", "arrow", "3", "4")
_FREEHAND = ("", "0")  # ImageScope's pen


class _Region(NamedTuple):
    element: Element
    kind: str
    points: np.ndarray

    def flag(self, name: str) -> bool:
        return self.element.get(name, "").strip().lower() in ("1", "true")

    def shape(self) -> Any:
        points = self.points
        if self.kind in _POINTS or len(points) == 1:
            return shapely.multipoints(points)
        low, high = points.min(axis=0), points.max(axis=0)
        if self.kind in _ELLIPSES:
            return figures.ellipse((low + high) / 2, (high - low) / 2)
        if self.kind in _RECTANGLES and len(points) == 2:
            return shapely.box(*low, *high)
        return figures.stroke(points) if self.flag("HasEndcaps") else figures.outline(points)


def _regions(tree: XmlTree, elements: list[Element], drawing: Drawing) -> list[_Region]:
    """Those that may be labels. The others are counted."""
    regions = []
    for element in elements:
        region = _Region(element, element.get("Type", "").strip().lower(), tree.points(element))
        if region.kind in _NOT_LABELS:
            drawing.skipped[NOT_LABELS] += 1
        elif not len(region.points):
            drawing.skipped[NO_GEOMETRY] += 1
        else:
            regions.append(region)
    return regions


def read_asap(tree: XmlTree) -> Drawing:
    advice = "put the annotations into groups in ASAP, one for each class"
    drawing = Drawing(tree.path, "image", class_field="PartOfGroup", no_class=advice)
    groups = {g.get("Name"): parse_colour(g.get("Color", "")) for g in tree.root.iterfind("AnnotationGroups/Group")}
    for region in _regions(tree, tree.root.findall("Annotations/Annotation"), drawing):
        group = region.element.get("PartOfGroup", "None")
        attributes = {"PartOfGroup": None if group == "None" else group, "Name": region.element.get("Name")}
        colour = groups.setdefault(group, parse_colour(region.element.get("Color", "")))
        drawing.add(region.shape(), attributes, colour)
    return drawing


def read_layers(tree: XmlTree) -> Drawing:
    """ImageScope and HALO."""
    advice = "give each layer a Name, or each region a Text, in ImageScope or HALO"
    is_halo = "V" in tree.vertex_tags
    drawing = Drawing(tree.path, "scanned area" if is_halo else "image", class_field="class", no_class=advice)
    for element in tree.root.iterfind("Annotation"):
        layer = _Layer(element)
        regions = _regions(tree, element.findall("Regions/Region"), drawing)
        _add_regions(drawing, layer, regions if is_halo else _join_outlines(drawing, layer, regions))
    return drawing


class _Layer:
    def __init__(self, element: Element) -> None:
        self._id, self._name = element.get("Id"), element.get("Name", "").strip()
        self._titles = {header.get("Id"): header.get("Name") for header in element.iter("AttributeHeader")}
        self._description = self._describe(element)
        packed = parse_id(element.get("LineColor", ""))
        self.colour = None if packed is None else unpack_colour(packed)[::-1]  # Windows packs blue first

    def _describe(self, element: Element) -> str:
        """The value of ImageScope's Description, or of a lone attribute. A region's are named by their columns' ids."""
        values = {
            fold(self._titles.get(attribute.get("Name")) or attribute.get("Name", "")): value
            for attribute in element.iterfind("Attributes/Attribute")
            if (value := attribute.get("Value", "").strip())
        }
        return values.get("description") or (values.popitem()[1] if len(values) == 1 else "")

    def attributes(self, region: _Region) -> dict[str, Any]:
        text = region.element.get("Text", "").strip()
        description = self._describe(region.element) or self._description
        is_default = re.fullmatch(r"(Layer \d+)?", self._name)
        label = (is_default and (text or description)) or self._name
        return {"class": label, "Name": self._name, "Text": text, "Description": description, "Id": self._id}

    def own_class(self, region: _Region) -> str:
        """Blank if the region says nothing beyond its layer."""
        label = self.attributes(region)["class"]
        return "" if label in (self._name, self._description) else fold(label)


def _join_outlines(drawing: Drawing, layer: _Layer, regions: list[_Region]) -> list[_Region]:
    is_open = [region.kind in _FREEHAND and strokes.is_open(region.points) for region in regions]
    joined = [region for region, open_ended in zip(regions, is_open, strict=True) if not open_ended]
    parts = [region for region, open_ended in zip(regions, is_open, strict=True) if open_ended]
    classes = [layer.own_class(part) for part in parts]

    def may_join(a: int, b: int) -> bool:
        same_sign = parts[a].flag("NegativeROA") == parts[b].flag("NegativeROA")
        return same_sign and len({classes[a], classes[b]} - {""}) < 2

    for members, points in strokes.join_strokes([part.points for part in parts], may_join):
        joined.append(parts[max(members, key=classes.__getitem__)]._replace(points=points))
        if len(members) > 1:
            drawing.remarks.append("strokes whose ends meet are joined into outlines")
        if len(points) > 2 and strokes.gap(points) > WIDE_GAP * strokes.length(points):
            drawing.remarks.append("outlines that are left wide open are closed by a straight line")
    place = {region.element: number for number, region in enumerate(regions)}
    return sorted(joined, key=lambda region: place[region.element])


def _add_regions(drawing: Drawing, layer: _Layer, regions: list[_Region]) -> None:
    """With the layer's negative regions cut out of the others."""
    shapes = repair([region.shape() for region in regions])
    negative = np.array([region.flag("NegativeROA") for region in regions], bool)
    holes = shapely.STRtree(shapes[negative])
    unused = set(range(negative.sum()))
    for index in np.flatnonzero(~negative):
        shape = shapes[index]
        # A region inside a hole is an island in it.
        near = [n for n in holes.query(shape, "intersects").tolist() if not holes.geometries[n].covers(shape)]
        unused -= set(near)
        shape = shape.difference(shapely.union_all(holes.geometries[near])) if near else shape
        drawing.add(shape, layer.attributes(regions[index]), layer.colour)
    drawing.skipped["are negative, but cut no region of their layer"] += len(unused)
