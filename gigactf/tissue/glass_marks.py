"""Marks of glass that nobody has to draw.

They are a few squares, as a user's would be: all of the glass would outweigh the other marks, and would teach the
bundled model's coarse outline of the tissue.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count, islice

import numpy as np

from gigactf.annotations.base import CENSUS_SIDE, Annotation, Dataset, Example
from gigactf.annotations.census import relabel
from gigactf.annotations.names import fold
from gigactf.annotations.text import listing
from gigactf.classes import LabelClass
from gigactf.grid import Window
from gigactf.pipeline.executor import Executor
from gigactf.tissue.finding import label_tissue
from gigactf.tissue.model import CLASSES, GLASS, TISSUE

SIDE, LEAST_PIXELS = 16, 32  # of a square: in labels of the bundled model, and in pixels of the image
MARGIN = 4  # labels of clear glass around it
EACH_KIND = 12  # squares beside tissue, and as many further away
TRIED = 100  # of each kind; a dense mask leaves none free
BESIDE = 2  # within so many squares


def glass_squares(example: Example) -> list[Window]:
    """Squares of the image's pixels that show only glass, and hold none of the example's labels."""
    from scipy import ndimage

    found = label_tissue(example.image)
    labels, scale = found.read(Window.of(found.shape)), round(found.label_scale)
    side = max(SIDE, LEAST_PIXELS // scale)
    rows, columns = (n // (side * scale) for n in example.image.shape)

    def any_in_square(mask: np.ndarray) -> np.ndarray:
        return np.asarray(mask[: rows * side, : columns * side].reshape(rows, side, columns, side).any((1, 3)))

    clear = ~any_in_square(ndimage.maximum_filter(labels != GLASS, 2 * MARGIN + 1))
    beside = ndimage.maximum_filter(any_in_square(labels == TISSUE), 2 * BESIDE + 1)
    rng = np.random.default_rng(0)
    squares: list[Window] = []
    for kind in (clear & beside, clear & ~beside):
        places = rng.permutation(np.argwhere(kind))[:TRIED].tolist()
        tried = (Window.tile(row, column, side, side) for row, column in places)
        free = (window.times(scale) for window in tried if not example.labels.raster(window, scale).any())
        squares += islice(free, EACH_KIND)
    return squares


def add_glass(dataset: Dataset, earlier: Sequence[LabelClass], executor: Executor) -> Dataset:
    """With marks of its own class of glass, or else of a new `Glass*`, which keeps its id and colour in `earlier`."""
    squares = executor.map(glass_squares, dataset.examples, what="Finding glass")
    notes = list(dataset.notes)
    if bare := [example.image.name for example, own in zip(dataset.examples, squares, strict=True) if not own]:
        notes.append(f"No unlabelled glass was found on {listing(bare, 3)}.")
    if not any(squares):
        return dataset._replace(notes=notes)
    glass = _glass_among(dataset.classes) or _new_class(dataset.classes, earlier)
    classes = sorted({*dataset.classes, glass})
    positions = [0, *(classes.index(c) + 1 for c in (*dataset.classes, glass))]
    examples = [
        Example(image, WithGlass(labels, own, positions))
        for (image, labels), own in zip(dataset.examples, squares, strict=True)
    ]
    return Dataset(examples, classes, [*notes, f"Added {sum(map(len, squares))} squares of {glass.name}."])


class WithGlass(Annotation):
    """Labels, and squares of glass wherever those say nothing."""

    def __init__(self, labels: Annotation, squares: Sequence[Window], positions: Sequence[int]) -> None:
        """`positions` are the new ones of 0 and of each class of `labels`, and last that of the glass."""
        self.name, self.drawn = labels.name, labels.drawn
        self._labels, self._squares, self._positions = labels, squares, list(positions)

    def raster(self, window: Window, scale: float = 1.0, brush: float = 1.0) -> np.ndarray:
        marks = np.array(self._positions, np.uint8)[self._labels.raster(window, scale, brush)]
        rows, columns = ((np.arange(span.start, span.stop) + 0.5) * scale for span in window.slices)
        for square in self._squares:
            part = marks[slice(*np.searchsorted(rows, square[::2])), slice(*np.searchsorted(columns, square[1::2]))]
            part[part == 0] = self._positions[-1]
        return marks

    def census(self) -> np.ndarray:
        counts = [self._labels.census()]
        for square in self._squares:
            for place in square.tiles(CENSUS_SIDE, CENSUS_SIDE):
                pixels = Window.tile(*place, CENSUS_SIDE, CENSUS_SIDE).clip(square).area
                counts.append(np.array([[*place, len(self._positions) - 1, pixels]], np.int64))
        return relabel(np.concatenate(counts), self._positions)


def _glass_among(classes: Sequence[LabelClass]) -> LabelClass | None:
    return next((c for c in classes if fold(c.name.rstrip("*")) == "glass"), None)


def _new_class(classes: Sequence[LabelClass], earlier: Sequence[LabelClass]) -> LabelClass:
    before, taken = _glass_among(earlier), {c.id for c in classes}
    if before and before.id not in taken:
        return before
    # The id of a class that has gone is not given again, as older results still hold it.
    taken |= {c.id for c in earlier}
    return CLASSES[GLASS - 1]._replace(id=next(number for number in count(1) if number not in taken))
