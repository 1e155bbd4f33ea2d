"""Shapes as a file holds them, and which of their attributes is the class."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import shapely

from gigactf.annotations.names import fold, parse_id, tidy
from gigactf.annotations.text import listing, refusal
from gigactf.classes import MAX_CLASSES, Colour

MAX_SHAPES = 1_000_000
MAX_COORDINATE = 1e12

_ROW_NUMBERS = ("fid", "ogc_fid", "objectid", "oid")


@dataclass
class Drawing:
    path: str
    # What the coordinates may be. XML is in pixels; GeoJSON without a CRS does not say.
    kind: Literal["xml", "qupath", "geojson", "gis"]
    shapes: list[Any] = field(default_factory=list)
    attributes: list[dict[str, Any]] = field(default_factory=list)
    colours: list[Colour | None] = field(default_factory=list)
    crs: str | None = None
    class_field: str | None = None  # where the format keeps the class
    no_class: str = "add a text or integer attribute that holds the class"  # the advice if no shape has one
    ranks: list[int] | None = None  # where the format says which shapes paint over which
    notes: list[str] = field(default_factory=list)

    def add(self, shape: Any, attributes: dict[str, Any], colour: Colour | None = None) -> None:
        check_count(self.path, len(self.shapes) + 1)
        self.shapes.append(shape)
        self.attributes.append(attributes)
        self.colours.append(colour)

    def fields(self) -> list[str]:
        """The attributes in which some shape has a text or a whole number."""
        return list(dict.fromkeys(k for row in self.attributes for k, v in row.items() if _as_key(v) is not None))

    def _find_field(self, name: str, option: str) -> str:
        fields = self.fields()
        matches = [name] if name in fields else [other for other in fields if fold(other) == fold(name)]
        if not matches:
            cause = f"no shape has a text or whole number in {name!r}"
            raise refusal(self.path, f"{cause}; give {option} one of: {listing(fields, 12) or 'it has none'}")
        return matches[0]

    def classes(self, chosen: str | None) -> list[int | str | None]:
        """Each shape's class id or name."""
        name = self._find_field(chosen, "--class-field") if chosen else self._find_class_field()
        return [_as_key(row.get(name)) for row in self.attributes]

    def _find_class_field(self) -> str:
        fields = self.fields()
        if self.class_field in fields:
            return self.class_field
        if self.class_field or not fields:
            other = f", or give --class-field one of: {listing(fields)}" if fields else ""
            raise refusal(self.path, f"no shape has a class; {self.no_class}{other}")
        likely = [
            name
            for name in fields
            if fold(name) not in _ROW_NUMBERS
            and len({_as_key(row.get(name)) for row in self.attributes}) <= MAX_CLASSES
        ]
        if len(likely) != 1:
            cause = "does not say which attribute is the class"
            raise refusal(self.path, f"{cause}; give --class-field one of: {listing(likely or fields, 12)}")
        return likely[0]

    def names(self, chosen: str | None) -> list[str]:
        """What to call each shape: the chosen attribute, or else its name, its class or its number."""
        if chosen:
            fields = [self._find_field(chosen, "--name-field")]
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
        number = parse_id(value)
        return tidy(value) or None if number is None else number
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    return None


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
