"""The classes that a model tells apart."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

Colour = tuple[int, int, int]

MAX_CLASSES = 250
MAX_ID = 65_534

PALETTE: tuple[Colour, ...] = (
    (214, 39, 40),
    (31, 119, 180),
    (44, 160, 44),
    (255, 191, 0),
    (148, 103, 189),
    (23, 190, 207),
    (255, 127, 14),
    (227, 119, 194),
    (140, 86, 75),
    (188, 189, 34),
    (0, 0, 128),
    (127, 127, 127),
)


class LabelClass(NamedTuple):
    id: int
    name: str
    colour: Colour

    @property
    def ignored(self) -> bool:
        """QuPath's convention: a name that ends in `*` stays out of area shares."""
        return self.name.endswith("*")


def default_colour(position: int) -> Colour:
    """The palette's colours in turn, darker with each round."""
    rounds, slot = divmod(position, len(PALETTE))
    red, green, blue = (round(value * 0.85**rounds) for value in PALETTE[slot])
    return red, green, blue


def nodata_id(classes: Sequence[LabelClass]) -> int:
    """0, or the largest free value when 0 is a class."""
    ids = {c.id for c in classes}
    if 0 not in ids:
        return 0
    return max(set(range(256)) - ids) if max(ids) < 256 else MAX_ID + 1


def id_type(classes: Sequence[LabelClass]) -> str:
    return "uint8" if max(c.id for c in classes) < 256 else "uint16"


def classes_to_json(classes: Sequence[LabelClass]) -> dict[str, dict[str, object]]:
    return {
        "classes": {str(c.id): c.name for c in classes},
        "colours": {str(c.id): list(c.colour) for c in classes},
    }


def classes_from_json(names: dict[str, str], colours: dict[str, Iterable[int]]) -> list[LabelClass]:
    classes = []
    for key, name in names.items():
        red, green, blue = colours[key]
        classes.append(LabelClass(int(key), name, (red, green, blue)))
    return classes
