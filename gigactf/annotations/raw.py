"""Labels that have been read, but whose classes are not yet numbered: that takes all the files of a dataset."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gigactf.annotations.base import Annotation
from gigactf.classes import Colour

# How a file tells its classes apart: by id, name or colour. None is a mask's zero, which is seldom a class.
Key = int | str | Colour | None


class RawLabels(NamedTuple):
    name: str
    pixels: dict[Key, int]  # labelled image pixels; 0 for a class whose shapes all miss the image
    colours: dict[Key, Colour]
    bind: Callable[[Mapping[Key, int]], Annotation]  # takes each key's class position
    notes: tuple[str, ...] = ()
