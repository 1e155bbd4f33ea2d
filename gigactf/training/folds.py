"""Which validation fold each label belongs to. Rows and columns are image pixels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gigactf.annotations.base import CENSUS_SIDE, Example
from gigactf.grid import Window

MAP_POINTS = 1 << 23  # of all maps of shapes together; shapes nearer to each other than their step count as one


class Folding(Protocol):
    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The fold at each of these increasing rows and columns, as uint8."""

    def holds(self, squares: np.ndarray, fold: int) -> np.ndarray:
        """Which census squares, as (row, column), may have labels of the fold."""


class ByImage(NamedTuple):
    fold: int

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.full((len(rows), len(columns)), self.fold, np.uint8)

    def holds(self, squares: np.ndarray, fold: int) -> np.ndarray:
        return np.full(len(squares), fold == self.fold)


class ByBlock(NamedTuple):
    """Squares a knight's move apart, so that with five folds none touches another of its fold."""

    side: int
    first: int
    folds: int

    @classmethod
    def of(cls, example: Example, first: int, folds: int) -> ByBlock:
        """About eight across the labels."""
        census = example.labels.census()
        extent = min((np.ptp(census[:, :2], axis=0).max() + 1) * CENSUS_SIDE, max(example.image.shape))
        return cls(1 << max(int(extent / 8).bit_length() - 1, 2), first, folds)

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._fold(rows[:, None], columns).astype(np.uint8)

    def holds(self, squares: np.ndarray, fold: int) -> np.ndarray:
        return (self._fold(*(squares.T * CENSUS_SIDE)) == fold) | (self.side < CENSUS_SIDE)

    def _fold(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (self.first + rows // self.side * 2 + columns // self.side) % self.folds


class ByShape(NamedTuple):
    """A shape is all of a class that hangs together. The only one of its class is in no fold."""

    step: int
    maps: list[tuple[Window, np.ndarray]]  # windows, on a grid of `step`, and the fold of the nearest shape in them
    folds: int

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        found = np.full((len(rows), len(columns)), self.folds, np.uint8)
        rows, columns = rows // self.step, columns // self.step
        for window, folds in self.maps:
            if window.y0 <= rows[-1] and rows[0] < window.y1 and window.x0 <= columns[-1] and columns[0] < window.x1:
                down, across = (
                    slice(*np.searchsorted(rows, window[::2])),
                    slice(*np.searchsorted(columns, window[1::2])),
                )
                found[down, across] = folds[np.ix_(rows[down] - window.y0, columns[across] - window.x0)]
        return found

    def holds(self, squares: np.ndarray, fold: int) -> np.ndarray:
        inside = np.arange(0, CENSUS_SIDE, self.step)
        return np.array([(self.at(y + inside, x + inside) == fold).any() for y, x in squares * CENSUS_SIDE], bool)


def fold_by_shape(examples: Sequence[Example], folds: int) -> list[ByShape]:
    """Each class's shapes are dealt out by size, so that every fold has its share of every class."""
    from scipy import ndimage

    groups = [list(_groups_of_squares(example)) for example in examples]
    area = sum(window.area for windows in groups for window in windows)
    step = min(1 << max(math.ceil(math.log2(max(area, 1) / MAP_POINTS) / 2), 0), CENSUS_SIDE)
    numbered, classes, sizes = [], [0], [0]
    for number, (example, windows) in enumerate(zip(examples, groups, strict=True)):
        for window in (window.reduced(step) for window in windows):
            marks = example.labels.raster(window, step, 2)
            shapes = np.zeros(marks.shape, np.int32)
            for position in np.unique(marks[marks > 0]).tolist():
                parts, count = ndimage.label(marks == position, np.ones((3, 3)))
                shapes[parts > 0] = parts[parts > 0] + len(classes) - 1
                classes += [position] * count
                sizes += np.bincount(parts.ravel())[1:].tolist()
            # A brush, or a finer grid, paints a little beyond what this one shows.
            nearest = ndimage.distance_transform_edt(shapes == 0, return_distances=False, return_indices=True)
            numbered.append((number, window, shapes[tuple(nearest)] if shapes.any() else shapes))
    dealt = _deal(np.array(classes), np.array(sizes), folds)
    return [
        ByShape(step, [(window, dealt[shapes]) for owner, window, shapes in numbered if owner == number], folds)
        for number in range(len(examples))
    ]


def _groups_of_squares(example: Example) -> Iterator[Window]:
    """Boxes that do not overlap, around labelled census squares that hang together. No shape crosses one's edge."""
    from scipy import ndimage

    squares = example.labels.census()[:, :2]
    corner = squares.min(0)
    marked = np.zeros(np.ptp(squares, axis=0) + 1, bool)
    marked[tuple((squares - corner).T)] = True
    while True:
        boxes = ndimage.find_objects(ndimage.label(marked, np.ones((3, 3)))[0])
        if all(marked[box].all() for box in boxes):
            break
        for box in boxes:
            marked[box] = True
    y, x = corner.tolist()
    for rows, columns in boxes:
        window = Window(y + rows.start, x + columns.start, y + rows.stop, x + columns.stop)
        yield window.times(CENSUS_SIDE).clip(Window.of(example.image.shape))


def _deal(classes: np.ndarray, sizes: np.ndarray, folds: int) -> np.ndarray:
    """The first fold takes each class's second largest shape: so it tests every class that it can, and starves none."""
    dealt = np.full(len(classes), folds, np.uint8)
    for position in np.unique(classes[1:]):
        shapes = np.flatnonzero(classes == position)
        if len(shapes) > 1:
            dealt[shapes[np.argsort(-sizes[shapes], kind="stable")]] = (np.arange(len(shapes)) - 1) % folds
    return dealt
