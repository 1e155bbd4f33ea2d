"""Labels that have been read, but whose classes are not yet numbered: that takes all the files of a dataset."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gigactf.annotations.base import Annotation
from gigactf.annotations.text import first_of
from gigactf.classes import Colour

# How a file tells its classes apart: by id, name or colour. None is a mask's zero, which is seldom a class.
Key = int | str | Colour | None


class RawLabels(NamedTuple):
    name: str
    pixels: dict[Key, int]  # labelled image pixels; 0 for a class whose shapes all miss the image
    colours: dict[Key, Colour]
    bind: Callable[[Mapping[Key, int]], Annotation]  # takes each key's class position; the others are unlabelled
    is_mask: bool = False
    no_data: int = 0  # image pixels under a mask's no-data, NaN and negative values
    zero_in_doubt: bool = False  # nothing about the mask says whether its zero is a class


def name_of_set(files: Sequence[RawLabels]) -> str:
    return first_of(file.name for file in files)
