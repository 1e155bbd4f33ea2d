"""Shapes with the attributes that QuPath or a GIS shows, in the coordinates that it expects."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from gigactf.annotations.coordinates import pixels_to_map
from gigactf.annotations.drawing import repair
from gigactf.export.grids import LabelGrid
from gigactf.export.objects import Objects
from gigactf.export.polygons import DECIMALS, outlines, to_pixels
from gigactf.grid import Window
from gigactf.results.result import Result

SAMPLE_FIELDS = ("point", "sample")  # a point's number, and the checksum of the labels that it was drawn from
SLIVER = 1e-3  # pixels
CURVE = 32  # labels between vertices, where control points bend straight lines


class Layer(NamedTuple):
    name: str
    fields: dict[str, type]  # for a GIS
    batches: Iterator[tuple[np.ndarray, list[dict[str, Any]]]]  # shapes, and the attributes of each
    geometry: str = "MultiPolygon"


def class_layer(result: Result, objects: Objects, tolerance: float, qupath: bool) -> Layer:
    """A polygon for each object."""
    classes = {c.id: c for c in result.classes}

    # Exact outlines are valid as they are traced, unless rounding closes up the labels at the image's edge.
    grid = objects.grid
    sound = not tolerance and min(np.subtract(grid.extent, np.subtract(grid.shape, 1) * grid.scale)) > SLIVER

    def attributes(numbers: np.ndarray, pixels: np.ndarray) -> list[dict[str, Any]]:
        labels = [classes[id] for id in objects.ids[numbers].tolist()]
        if qupath:
            return [{"objectType": "annotation", "classification": {"name": c.name, "color": c.colour}} for c in labels]
        metres = (objects.metres[numbers] * pixels / objects.pixels[numbers]).tolist()
        return [
            {"class": c.name, "class_id": c.id, "area_m2": float(f"{area:.10g}") if result.pixel_size else None}
            for c, area in zip(labels, metres, strict=True)
        ]

    batches = (
        (_place(result, polygons, qupath, sound), attributes(numbers, shapely.area(polygons)))
        for numbers, polygons in outlines(objects, tolerance)
    )
    return Layer("labels", {"class": object, "class_id": np.int32, "area_m2": float}, batches)


def uncertain_layer(result: Result, grid: LabelGrid, squares: Sequence[tuple[Window, float]], qupath: bool) -> Layer:
    corners = to_pixels(grid, np.reshape([(w.x0, w.y0, w.x1, w.y1) for w, _ in squares], (-1, 2)))
    facts = [{"rank": rank, "confidence": round(percent, 1)} for rank, (_, percent) in enumerate(squares, 1)]
    rows = _unclassified(facts, qupath)
    polygons = _place(result, shapely.box(*corners.reshape(-1, 4).T), qupath)
    return Layer("uncertain", {"class": object, "rank": np.int32, "confidence": float}, iter([(polygons, rows)]))


def sample_layer(result: Result, points: np.ndarray, checksum: int, qupath: bool) -> Layer:
    facts = [dict(zip(SAMPLE_FIELDS, (number + 1, checksum), strict=True)) for number in range(len(points))]
    batch = _place(result, shapely.points(points.round(DECIMALS)), qupath), _unclassified(facts, qupath)
    return Layer("sample", {"class": object} | dict.fromkeys(SAMPLE_FIELDS, np.int32), iter([batch]), "Point")


def _unclassified(facts: Sequence[dict[str, Any]], qupath: bool) -> list[dict[str, Any]]:
    """With no class, and no name either: a name would be read as the class."""
    return [{"objectType": "annotation", "measurements": f} if qupath else {"class": "", **f} for f in facts]


def _place(result: Result, polygons: np.ndarray, qupath: bool, sound: bool = False) -> np.ndarray:
    """`sound` polygons are known to be valid, which takes longer to check than they took to trace."""
    if qupath:
        placed = shapely.transform(polygons, lambda points: points - result.origin[::-1])
    elif result.geo is None:
        placed = shapely.transform(polygons, lambda points: points * (1, -1))  # as QGIS lays out a plain image
    else:
        if result.geo.transform is None:
            polygons, sound = shapely.segmentize(polygons, CURVE * result.label_scale), False
        placed = shapely.transform(polygons, pixels_to_map(result.geo))
    return shapely.orient_polygons(placed if sound else repair(placed))
