"""Class areas and objects inside outlines."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely

from gigactf import storage
from gigactf.annotations import read_regions
from gigactf.annotations.text import refusal
from gigactf.errors import GigactfError
from gigactf.export.amounts import parse_area
from gigactf.export.cover import outline_edges
from gigactf.export.grids import BLOCK, LabelGrid
from gigactf.export.objects import Objects
from gigactf.export.targets import check_target
from gigactf.results.areas import area_rows
from gigactf.results.result import Result
from gigactf.results.tables import AREA_COLUMNS, area_cells, table_kind, write_csv

FIRST = ("region", "region_number", "id", "class")
SIZE = ("pixels", *AREA_COLUMNS)
MEDIAN, LARGEST = (tuple(f"{which}_object_{column}" for column in SIZE) for which in ("median", "largest"))
CLASS_COLUMNS = (*FIRST, "pixels", "share", *AREA_COLUMNS, "objects", *MEDIAN, *LARGEST, "region_labelled")
OBJECT_COLUMNS = (*FIRST, *SIZE, "x", "y")

Row = dict[str, Any]


def measure(
    result: Result,
    regions: str | None,
    path: str | None,
    name_field: str | None,
    min_area: str | float | None,
    each_object: bool,
    overwrite: bool,
) -> list[Row]:
    if name_field and regions is None:
        raise GigactfError("--name-field names the shapes of a file of regions; give that file too")
    least = parse_area(min_area or 0, "--min-area", result)
    if path is not None:
        if not storage.name_of(path).lower().endswith(".csv"):
            raise GigactfError(f"{storage.public(path)}: the table is written as CSV; give a name that ends in .csv")
        check_target(result, path, overwrite, table_kind(CLASS_COLUMNS, OBJECT_COLUMNS))
    for caveat in result.caveats():
        warnings.warn(caveat, stacklevel=3)

    columns = OBJECT_COLUMNS if each_object else CLASS_COLUMNS
    rows: list[Row] = []
    for number, name, pixels, objects in _regions(result, regions, name_field):
        counted = least.reached_by(objects.pixels, objects.metres)
        found = _object_rows(result, objects, counted) if each_object else _class_rows(result, objects, counted, pixels)
        rows += [dict(zip(columns, (name, number, *cells), strict=True)) for cells in found]
    rows.sort(key=lambda row: row["region_number"])
    if path is not None:
        write_csv(path, columns, (list(row.values()) for row in rows))
    return rows


def _regions(result: Result, path: str | None, name_field: str | None) -> Iterator[tuple[int, str, float, Objects]]:
    """The number, name, pixels and objects of each region, in the order that is quickest to read."""
    grid = LabelGrid.of(result)
    if path is None:
        yield 1, storage.name_of(result.path), result.image_shape[0] * result.image_shape[1], Objects(grid)
        return
    shapes = read_regions(path, result.image_shape, result.geo, result.origin, name_field)
    regions = [(name, shape) for name, shape in shapes if shape.area]
    if not regions:
        raise refusal(path, "holds only points and lines, which have no area; outline the regions with polygons")
    if len(regions) < len(shapes):
        warnings.warn(f"{storage.public(path)}: points and lines have no area, and are left out.", stacklevel=4)
    left, top, _, _ = shapely.bounds([shape for _, shape in regions]).T
    for index in np.lexsort((left, top // (BLOCK * grid.scale))).tolist():
        name, shape = regions[index]
        if shape.geom_type == "GeometryCollection":  # whose parts may overlap
            shape = shapely.union_all([part for part in shape.geoms if part.area])
        yield index + 1, name, shape.area, Objects(grid, outline_edges(shape) / grid.scale)


def _class_rows(result: Result, objects: Objects, counted: np.ndarray, region: float) -> Iterator[tuple[Any, ...]]:
    members = [objects.ids == c.id for c in result.classes]
    pixels, metres = (np.array([sizes[m].sum() for m in members]) for sizes in (objects.pixels, objects.metres))
    labelled = round(float(pixels.sum() / region), 6)
    for row, member in zip(
        area_rows(result.classes, pixels, metres if result.pixel_size else None), members, strict=True
    ):
        chosen = member & counted
        count, sizes = int(np.count_nonzero(chosen)), [None] * (2 * len(SIZE))
        if count:
            in_order = np.sort([objects.pixels[chosen], objects.metres[chosen]])
            median = (in_order[:, (count - 1) // 2] + in_order[:, count // 2]) / 2
            sizes = [*_size(result, *median.tolist()), *_size(result, *in_order[:, -1].tolist())]
        areas = area_cells(row["area_m2"])
        yield row["id"], row["class"], row["pixels"], row["share"], *areas, count, *sizes, labelled


def _object_rows(result: Result, objects: Objects, counted: np.ndarray) -> Iterator[tuple[Any, ...]]:
    """By class, from the largest."""
    names = {c.id: c.name for c in result.classes}
    order = np.lexsort((-objects.pixels, objects.ids))
    order = order[counted[order] & (order > 0)]
    facts = (values[order].tolist() for values in (objects.ids, objects.pixels, objects.metres, *objects.centres()))
    for label, pixels, metres, x, y in zip(*facts, strict=True):
        yield label, names[label], *_size(result, pixels, metres), round(x, 1), round(y, 1)


def _size(result: Result, pixels: float, metres: float) -> tuple[Any, ...]:
    return round(pixels), *area_cells(metres if result.pixel_size else None)
