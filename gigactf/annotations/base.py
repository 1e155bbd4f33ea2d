"""What every kind of label offers: a class for each pixel of any window of its image."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gigactf.classes import LabelClass
from gigactf.grid import Window
from gigactf.sources.base import Source

CENSUS_SIDE = 256


class Annotation(ABC):
    """The labels of one image. Safe to read from many threads; pickles without open files."""

    name: str
    drawn = False  # whether they are shapes, and not a mask

    @abstractmethod
    def raster(self, window: Window, scale: float = 1.0, brush: float = 1.0) -> np.ndarray:
        """Class positions as uint8: 0 is unlabelled, and n is `Dataset.classes[n - 1]`.

        `window` is on a grid of `scale` image pixels, and each value is taken at its pixel's centre.
        Outside the image all is unlabelled. Points and strokes are `brush` pixels of that grid wide.
        """

    @abstractmethod
    def census(self) -> np.ndarray:
        """Where the labels are: int64 rows of (row, column, class position, labelled image pixels).

        Row and column count squares of `CENSUS_SIDE` image pixels. Only non-zero counts are listed. They may
        be estimates, in which points and strokes count as 16 pixels wide, but no labelled square is missed.
        """


class Example(NamedTuple):
    image: Source
    labels: Annotation


class Dataset(NamedTuple):
    examples: list[Example]
    classes: list[LabelClass]
    notes: list[str]  # all that was left out or guessed, such as a 0/255 mask taken as two classes
