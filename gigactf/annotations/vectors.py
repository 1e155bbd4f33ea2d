"""Files of shapes, read as labels or as regions."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import rasterio
import shapely

from gigactf import storage
from gigactf.annotations.census import totals
from gigactf.annotations.class_field import choose_class_field
from gigactf.annotations.drawing import Drawing
from gigactf.annotations.glass import glass_grid
from gigactf.annotations.names import REGION_CLASS, fold
from gigactf.annotations.notes import Notes
from gigactf.annotations.placing import OFF_IMAGE, Frame, Placement, Placer, outside, simple_parts
from gigactf.annotations.raw import Key, RawLabels
from gigactf.annotations.shape_files import read_drawing
from gigactf.annotations.shapes import Canvas, ShapeLabels
from gigactf.annotations.text import listing, refusal
from gigactf.classes import MAX_CLASSES
from gigactf.sources.base import Source


def place_regions(shapes: Any, frame: Frame, name_field: str | None) -> list[tuple[str, Any]]:
    drawing, notes = read_drawing(shapes), Notes()
    placement = Placer(drawing).place(frame)
    missing = len(drawing.shapes) - len(placement.indices)
    if not len(placement.indices):
        raise outside(drawing, frame, missing)
    names = drawing.names(name_field)
    for reason, count in (*drawing.skipped.items(), (f"{OFF_IMAGE} or are empty", missing)):
        notes.left_out(drawing.path, reason, count, drawing.total())
    for note in notes.lines():
        warnings.warn(note, stacklevel=3)
    return [(names[index], shape) for index, shape in zip(placement.indices, placement.shapes, strict=True)]


def read_shapes(shapes: Any, images: list[Source], class_field: str | None, notes: Notes) -> list[RawLabels | None]:
    """The labels that one file or GeoDataFrame gives each of the images; None where no shape lies on an image."""
    drawing, classes = classified(read_drawing(shapes), class_field)
    path = drawing.path
    keys: list[Key] = list(dict.fromkeys(classes))
    if len(keys) > MAX_CLASSES:
        cause = f"holds {len(keys)} classes ({listing(keys, 3)}), more than the limit of {MAX_CLASSES}"
        raise refusal(path, f"{cause}; give --class-field the attribute that holds the class")
    numbers = {key: code for code, key in enumerate(keys, 1)}
    codes = np.array([numbers[key] for key in classes])
    colours = {key: colour for key, colour in zip(classes, drawing.colours, strict=True) if colour}
    name = storage.public(path)

    def paint(image: Source, placement: Placement) -> RawLabels:
        parts, owners = simple_parts(placement.shapes)
        # Small shapes paint over large ones: regions are drawn inside regions.
        order = np.lexsort((-shapely.get_dimensions(parts), -shapely.area(parts)))
        canvas = Canvas(parts[order], codes[placement.indices[owners[order]]], image.shape)
        counts = canvas.count()
        pixels = dict(zip(keys, totals(counts, len(keys) + 1)[1:], strict=True))
        return RawLabels(name, pixels, colours, partial(ShapeLabels, name, canvas, counts, keys))

    placements = place_on_all(drawing, images, notes)
    with rasterio.Env():  # which it would otherwise set up for each image
        return [paint(image, p) if len(p.indices) else None for image, p in zip(images, placements, strict=True)]


def classified(drawing: Drawing, class_field: str | None) -> tuple[Drawing, list[Key]]:
    """The shapes that are labels, and the class of each."""
    drawing = drawing.without(drawing.not_labels)
    classes = drawing.column(choose_class_field(drawing, class_field))
    reasons = {index: "have no class" for index, key in enumerate(classes) if key is None}
    regions = {key for key in set(classes) if fold(str(key)) == REGION_CLASS}
    reasons |= {index: "are Region*, which is no class" for index, key in enumerate(classes) if key in regions}
    drawing = drawing.without(reasons)
    if not drawing.shapes:
        raise refusal(drawing.path, f"no shape has a class{drawing.skipped_in_words()}; {drawing.no_class}")
    return drawing, [key for index, key in enumerate(classes) if index not in reasons]


def place_on_all(drawing: Drawing, images: list[Source], notes: Notes) -> list[Placement]:
    on_glass = drawing.space == "glass"
    frames = [
        Frame(image.name, image.shape, image.info.geo, image.info.origin, glass_grid(image) if on_glass else None)
        for image in images
    ]
    placer = Placer(drawing)
    placements = [placer.place(frame, shared=len(frames) > 1) for frame in frames]
    missing = len(drawing.shapes) - len(np.unique(np.concatenate([placement.indices for placement in placements])))
    # Shapes on the map often reach far beyond an image. Those in its own pixels have no reason to.
    if missing == len(drawing.shapes) or (2 * missing > len(drawing.shapes) and not placements[0].on_map):
        raise outside(drawing, frames[0], missing)
    for remark in dict.fromkeys(p.remark for p in placements if len(p.indices)):
        if remark:
            notes.about(drawing.path, remark)
    drawing.report(notes)
    notes.left_out(drawing.path, OFF_IMAGE + "s" * (len(frames) > 1), missing, drawing.total())
    return placements
