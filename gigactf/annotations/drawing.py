"""Shapes as a file holds them, with their attributes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import shapely

from gigactf.annotations.names import fold, parse_id, tidy
from gigactf.annotations.notes import Notes
from gigactf.annotations.text import listing, refusal
from gigactf.classes import Colour

MAX_SHAPES = 1_000_000
MAX_COORDINATE = 1e12

LAYER = "layer"  # the attribute that stands for a shape's layer, in a file with several

# Reasons that several formats have for leaving a shape out.
NO_GEOMETRY = "have no geometry"
NOT_LABELS = "are rulers, arrows or other marks that outline nothing"

# What the coordinates are. The last three leave room for doubt, unless the file names a CRS.
Space = Literal[
    "image",  # pixels
    "scanned area",  # pixels from the corner of a slide's bounds
    "glass",  # nanometres from the centre of a slide's glass
    "qupath",  # those of the scanned area, unless a script put them on the map
    "unstated",  # those of the scanned area, or a GIS's
    "gis",  # a map's, or pixels with y either way
]


@dataclass
class Drawing:
    path: str
    space: Space
    shapes: list[Any] = field(default_factory=list)
    attributes: list[dict[str, Any]] = field(default_factory=list)
    colours: list[Colour | None] = field(default_factory=list)
    crs: str | None = None
    image_shape: tuple[int, int] | None = None  # of the picture that they were drawn on, where the file says
    class_field: str | None = None  # where the format keeps the class
    no_class: str = "add a text or integer attribute that holds the class"  # the advice if no shape has one
    has_layers: bool = False
    not_labels: dict[int, str] = field(default_factory=dict)  # why a shape serves as a region only, by its index
    skipped: Counter[str] = field(default_factory=Counter)  # how many shapes are not listed, by reason
    remarks: list[str] = field(default_factory=list)

    def add(self, shape: Any, attributes: dict[str, Any], colour: Colour | None = None) -> None:
        if shape is None or shape.is_empty:
            self.skipped[NO_GEOMETRY] += 1
            return
        check_count(self.path, len(self.shapes) + 1)
        self.shapes.append(shape)
        self.attributes.append(attributes)
        self.colours.append(colour)

    def set_layers(self, layers: Sequence[str]) -> None:
        """Take the name of each shape's layer."""
        self.has_layers = len(set(layers)) > 1
        if self.has_layers:
            self.remarks.append(f"all of its layers are read: {listing(dict.fromkeys(layers))}")
            for row, layer in zip(self.attributes, layers, strict=True):
                row.setdefault(LAYER, layer)

    def without(self, reasons: dict[int, str]) -> Drawing:
        """A copy that skips the shapes with these indices."""
        kept = [index for index in range(len(self.shapes)) if index not in reasons]
        return replace(
            self,
            shapes=[self.shapes[index] for index in kept],
            attributes=[self.attributes[index] for index in kept],
            colours=[self.colours[index] for index in kept],
            not_labels={},
            skipped=self.skipped + Counter(reasons.values()),
        )

    def total(self) -> int:
        return len(self.shapes) + self.skipped.total()

    def skipped_in_words(self) -> str:
        """For an error that would be puzzling without it."""
        counts = "; ".join(f"{count:,} {reason}" for reason, count in self.skipped.items() if count)
        return f" (of its {self.total():,} shapes, {counts})" if counts else ""

    def report(self, notes: Notes) -> None:
        for remark in self.remarks:
            notes.about(self.path, remark)
        for reason, count in self.skipped.items():
            notes.left_out(self.path, reason, count, self.total())

    def fields(self) -> list[str]:
        """The attributes in which some shape has a text or a whole number."""
        return list(dict.fromkeys(k for row in self.attributes for k, v in row.items() if _as_key(v) is not None))

    def column(self, name: str) -> list[int | str | None]:
        return [_as_key(row.get(name)) for row in self.attributes]

    def find_field(self, name: str, option: str) -> str:
        fields = self.fields()
        matches = [name] if name in fields else [other for other in fields if fold(other) == fold(name)]
        if not matches:
            cause = f"no shape has a text or whole number in {name!r}"
            raise refusal(self.path, f"{cause}; give {option} one of: {listing(fields, 12) or 'it has none'}")
        return matches[0]

    def names(self, chosen: str | None) -> list[str]:
        """What to call each shape: the chosen attribute, or else its name, its class or its number."""
        if chosen:
            fields = [self.find_field(chosen, "--name-field")]
        else:
            # ImageScope's Text belongs to a region, and its Name to a whole layer.
            fields = [name for own in ("text", "name") for name in self.fields() if fold(name) == own]
            fields.append(self.class_field or "class")
        names = []
        for number, row in enumerate(self.attributes, 1):
            # Not as keys, which would drop the zeros of a parcel called 007.
            texts = (row[name] for name in fields if _as_key(row.get(name)) is not None)
            text = next(texts, f"region {number}")
            names.append(tidy(text) if isinstance(text, str) else str(_as_key(text)))
        return names


def _as_key(value: Any) -> int | str | None:
    if isinstance(value, str):
        return _text_as_key(value)
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return None


@lru_cache(maxsize=1024)  # many shapes share a few names
def _text_as_key(text: str) -> int | str | None:
    number = parse_id(text)
    return tidy(text) or None if number is None else number


@contextmanager
def reading_geometry(path: str, what: str) -> Iterator[None]:
    """Around code that takes a shape from parsed text, which may hold anything in any place."""
    try:
        yield
    except (shapely.errors.ShapelyError, AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise refusal(path, f"{what} has no readable geometry ({error!s:.100}); delete or draw it again") from None


def check_count(path: str, shapes: int) -> None:
    if shapes > MAX_SHAPES:
        raise refusal(path, f"holds more than the limit of {MAX_SHAPES:,} shapes; keep those that you need")


def check_points(path: str, points: np.ndarray) -> None:
    wild = points[~(np.abs(points) < MAX_COORDINATE)]
    if len(wild):
        raise refusal(path, f"holds the coordinate {wild[0]}, which is no place; delete or draw that shape again")


def check_crs(path: str, text: str) -> None:
    """PROJ would open the files that a CRS names."""
    if re.search(r"(?i)parameterfile|grids(?!\s*=\s*@null\s)|\b(init|file|model)\s*=", text):
        raise refusal(path, "its CRS refers to another file, which is never read; save it in a CRS with an EPSG code")


def repair(shapes: Any) -> np.ndarray:
    """Valid shapes. The loops of an outline that crosses itself all count as inside."""
    shapes = np.array(shapes, object)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes
