"""Files of shapes, read as labels or as regions."""

import os
from functools import partial
from typing import Any

import numpy as np
import shapely

from gigactf import storage
from gigactf.annotations.census import totals
from gigactf.annotations.drawing import Drawing, check_points
from gigactf.annotations.geojson import read_geojson
from gigactf.annotations.pairs import GIS_ENDINGS, VECTOR_ENDINGS, XML_ENDINGS, is_vector
from gigactf.annotations.placing import Frame, all_outside, place, simple_parts
from gigactf.annotations.raw import Key, RawLabels
from gigactf.annotations.shapes import Canvas, ShapeLabels
from gigactf.annotations.slide_xml import read_xml
from gigactf.annotations.text import listing, refusal
from gigactf.classes import MAX_CLASSES
from gigactf.sources.base import Source


def read_drawing(path: str) -> Drawing:
    name = storage.name_of(path).lower()
    if not is_vector(path):
        raise refusal(path, f"is not a file of shapes; give one of {listing(VECTOR_ENDINGS, 12)}")
    if name.endswith(GIS_ENDINGS):
        from gigactf.annotations.gis import read_gis  # pyogrio loads a GDAL of its own

        drawing = read_gis(path)
    else:
        with np.errstate(invalid="ignore"):  # NaN is refused below
            drawing = read_xml(path) if name.endswith(XML_ENDINGS) else read_geojson(path)
    points = shapely.get_coordinates(drawing.shapes)
    if not len(points):
        raise refusal(path, "holds no shapes; draw some, or leave this file out")
    check_points(path, points)
    return drawing


def place_regions(path: storage.PathLike, frame: Frame, name_field: str | None) -> list[tuple[str, Any]]:
    drawing = read_drawing(os.fspath(path))
    placed, _ = place(drawing, frame)
    regions = [(name, part) for name, part in zip(drawing.names(name_field), placed, strict=True) if part is not None]
    if not regions:
        raise all_outside(drawing, frame)
    return regions


def read_shapes(path: str, images: list[Source], class_field: str | None, out: Any) -> list[RawLabels | None]:
    """The labels that one file gives each of the images; None where no shape lies on an image."""
    drawing = read_drawing(path)
    classes = drawing.classes(class_field)
    keys: list[Key] = [key for key in dict.fromkeys(classes) if key is not None]
    if len(keys) > MAX_CLASSES:
        cause = f"holds {len(keys)} classes ({listing(keys, 3)}), more than the limit of {MAX_CLASSES}"
        raise refusal(path, f"{cause}; give --class-field the attribute that holds the class")
    numbers: dict[Key, int] = {None: 0} | {key: code for code, key in enumerate(keys, 1)}
    codes = np.array([numbers[key] for key in classes])
    colours: dict[Key, Any] = {k: c for k, c in zip(classes, drawing.colours, strict=True) if c and k is not None}
    name, notes = storage.public(path), drawing.notes
    if drawing.class_field == "name" and not class_field:
        notes.append("no annotation has a classification, so their names are the classes")
    if not codes.all():
        notes.append(f"{np.sum(codes == 0)} of {len(codes)} shapes have no class and are left out")

    frames = [Frame(image.name, image.shape, image.info.geo, image.info.origin) for image in images]
    found: list[RawLabels | None] = []
    for frame in frames:
        placed, guess = place(drawing, frame, on_map=len(images) > 1)
        placed[codes == 0] = None
        parts, owners = simple_parts(placed)
        if not len(parts):
            found.append(None)
            continue
        # Small shapes paint over large ones, unless the format says otherwise: regions are drawn inside regions.
        ranks = np.array(drawing.ranks)[owners] if drawing.ranks else np.zeros(len(parts))
        order = np.lexsort((-shapely.get_dimensions(parts), -shapely.area(parts), ranks))
        canvas = Canvas(parts[order], codes[owners[order]], frame.shape)
        counts = canvas.count()
        pixels = dict(zip(keys, totals(counts, len(keys) + 1)[1:], strict=True))
        for note in filter(None, [*notes, guess]):
            out.about(name, note)
        found.append(RawLabels(name, pixels, colours, partial(ShapeLabels, name, canvas, counts, keys)))
    if not any(found):
        raise all_outside(drawing, frames[0])
    return found
