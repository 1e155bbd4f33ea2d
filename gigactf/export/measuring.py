"""Class areas and objects of one result, inside outlines and in the zones along a border."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely

from gigactf import storage
from gigactf.annotations import read_regions
from gigactf.annotations.endings import FRAME_NAME
from gigactf.annotations.placing import simple_parts
from gigactf.annotations.text import refusal
from gigactf.errors import GigactfError
from gigactf.export.amounts import Area, parse_area
from gigactf.export.confidence import tally_codes
from gigactf.export.cover import outline_edges
from gigactf.export.grids import BLOCK, LabelGrid, reader
from gigactf.export.margins import Margins
from gigactf.export.objects import Objects
from gigactf.export.request import chosen_classes
from gigactf.results.areas import CONFIDENCE_COLUMNS, confidence_cells
from gigactf.results.rasters import Read
from gigactf.results.result import Result
from gigactf.results.tables import AREA_COLUMNS, area_cells

FIRST = ("region", "region_number", "id", "class")
SIZE = ("pixels", *AREA_COLUMNS)
MEDIAN, LARGEST = (tuple(f"{which}_object_{column}" for column in SIZE) for which in ("median", "largest"))
AREAS_AND_OBJECTS = (*FIRST, "pixels", "share", *AREA_COLUMNS, "objects", *MEDIAN, *LARGEST, "region_labelled")
CLASS_COLUMNS = (*AREAS_AND_OBJECTS, *CONFIDENCE_COLUMNS)
OBJECT_COLUMNS = (*FIRST, *SIZE, "x", "y")
REST = "rest"  # the zone that no margin of a class reaches

Row = dict[str, Any]


class Options(NamedTuple):
    """Those of `gigactf.measure`."""

    name_field: str | None
    min_area: str | float | None
    each_object: bool
    each_image: bool
    margins: tuple[str | float, ...]
    around: tuple[str | int, ...]
    against: tuple[str | int, ...]

    def check(self, has_regions: bool) -> None:
        rules = (
            (
                self.name_field and not has_regions,
                "--name-field names the shapes of a file of regions; give that file too",
            ),
            (self.each_image and self.each_object, "--each-image does not go with --each-object; leave one out"),
            (
                self.each_image and self.name_field,
                "--each-image joins the regions, so they have no --name-field; leave one out",
            ),
            (
                self.margins and not (has_regions or self.around),
                "--margin needs a border; give outlines, or --around a class",
            ),
            (
                self.around and not self.margins,
                "--around needs the width of its bands; give --margin too, such as 500um",
            ),
            (self.against and not self.around, "--against picks a part of the border of --around; give that too"),
        )
        for broken, problem in rules:
            if broken:
                raise GigactfError(problem)


class Zone(NamedTuple):
    name: str | None
    objects: Objects
    codes: list[int]  # the id that each of the result's classes has among the objects of this zone
    labelled: float | None
    edges: np.ndarray | None  # of its outline, in labels


def measure_result(result: Result, outlines: Any, options: Options, notes: list[str]) -> list[Row]:
    """The rows for a file or GeoDataFrame of outlines, or for the whole image. Each has a `zone`, which may be None."""
    grid, least = LabelGrid.of(result), parse_area(options.min_area or 0, "--min-area", result)
    margins = Margins.of(result, options.margins) if options.margins else None
    regions = _regions(result, outlines, options, notes)
    if margins and options.around:
        inside = chosen_classes(result, options.around, "--around")
        outside = [c for c in chosen_classes(result, options.against, "--against") if c not in inside]
        if not outside:
            raise GigactfError(
                f"{storage.public(result.path)}: no class is outside that border; leave one out of --around"
            )
        grid = margins.around_class(grid, inside, outside, least)

    rows: list[Row] = []
    columns, confidence = OBJECT_COLUMNS if options.each_object else CLASS_COLUMNS, reader(result, "confidence")
    for number, name, shape in regions:
        for zone in _zones(result, grid, shape, margins, bool(options.around)):
            found = (
                _object_cells(result, zone, least)
                if options.each_object
                else _class_cells(result, zone, least, confidence)
            )
            for cells in found:
                rows.append(dict(zip(columns, (name, number, *cells), strict=True), zone=zone.name))
    if options.around and all(row["zone"] in ("core", REST) or not row["pixels"] for row in rows):
        notes.append(f"{storage.public(result.path)}: the border of --around is not there, so the margins are empty.")
    rows.sort(key=lambda row: row["region_number"])
    return rows


def _regions(result: Result, outlines: Any, options: Options, notes: list[str]) -> list[tuple[int, str, Any]]:
    """The number, name and polygons of each, in the order that is quickest to read. None is the whole image."""
    if outlines is None:
        return [(1, storage.name_of(result.path), None)]
    path = outlines if isinstance(outlines, str) else FRAME_NAME
    shapes = read_regions(outlines, result.image_shape, result.geo, result.origin, options.name_field)
    regions = [(name, shape) for name, shape in shapes if shape.area]
    if not regions:
        raise refusal(path, "holds only points and lines, which have no area; outline the regions with polygons")
    if len(regions) < len(shapes):
        notes.append(f"{storage.public(path)}: points and lines have no area, and are left out.")
    if options.each_image:
        regions = [(storage.name_of(path), shapely.GeometryCollection([shape for _, shape in regions]))]
    left, top, _, _ = shapely.bounds([shape for _, shape in regions]).T
    order = np.lexsort((left, top // (BLOCK * result.label_scale))).tolist()
    return [(index + 1, regions[index][0], _polygons(regions[index][1])) for index in order]


def _polygons(shape: Any) -> Any:
    """As one valid polygon or multipolygon. The parts of a collection may overlap, or be lines."""
    if shape.geom_type in ("Polygon", "MultiPolygon"):
        return shape
    parts, _ = simple_parts(np.array([shape]))
    return shapely.union_all([shapely.Polygon(), *parts[shapely.area(parts) > 0]]) or shapely.Polygon()


def _zones(result: Result, grid: LabelGrid, shape: Any, margins: Margins | None, coded: bool) -> Iterator[Zone]:
    """Those of one region. A `coded` grid is from `Margins.around_class`."""
    ids = [c.id for c in result.classes]

    def inside(polygons: Any) -> Zone:
        edges = None if polygons is None else outline_edges(polygons) / grid.scale
        objects = Objects(grid, edges)
        pixels = result.image_shape[0] * result.image_shape[1] if polygons is None else polygons.area
        return Zone(None, objects, ids, round(float(objects.pixels.sum() / pixels), 6) if pixels else None, edges)

    if margins and not coded:
        for name, polygons in zip(margins.zones, margins.around_outline(shape), strict=True):
            yield inside(_polygons(polygons))._replace(name=name)
        return
    whole = inside(shape)
    if margins is None:
        yield whole
        return
    for place, name in enumerate([*margins.zones, REST]):
        yield whole._replace(name=name, codes=[place * len(ids) + k + 1 for k in range(len(ids))])


def _class_cells(result: Result, zone: Zone, least: Area, confidence: Read) -> Iterator[tuple[Any, ...]]:
    objects = zone.objects
    counted, members = least.reached_by(objects.pixels, objects.metres), [objects.ids == code for code in zone.codes]
    sums = tally_codes(objects.grid, confidence, objects.bands, zone.edges, zone.codes)
    for row, member in zip(sums.rows(result.classes, physical=bool(result.pixel_size)), members, strict=True):
        chosen = member & counted
        count, sizes = int(np.count_nonzero(chosen)), [None] * (2 * len(SIZE))
        if count:
            in_order = np.sort([objects.pixels[chosen], objects.metres[chosen]])
            median = (in_order[:, (count - 1) // 2] + in_order[:, count // 2]) / 2
            sizes = [*_size(result, *median.tolist()), *_size(result, *in_order[:, -1].tolist())]
        areas = row["pixels"], row["share"], *area_cells(row["area_m2"])
        yield row["id"], row["class"], *areas, count, *sizes, zone.labelled, *confidence_cells(row)


def _object_cells(result: Result, zone: Zone, least: Area) -> Iterator[tuple[Any, ...]]:
    """By class, from the largest."""
    objects, classes = zone.objects, dict(zip(zone.codes, result.classes, strict=True))
    order = np.lexsort((-objects.pixels, objects.ids))
    order = order[(least.reached_by(objects.pixels, objects.metres) & np.isin(objects.ids, zone.codes))[order]]
    facts = (values[order].tolist() for values in (objects.ids, objects.pixels, objects.metres, *objects.centres()))
    for code, pixels, metres, x, y in zip(*facts, strict=True):
        yield classes[code].id, classes[code].name, *_size(result, pixels, metres), round(x, 1), round(y, 1)


def _size(result: Result, pixels: float, metres: float) -> tuple[Any, ...]:
    return round(pixels), *area_cells(metres if result.pixel_size else None)
