"""Rectangles and regular grids of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


class Window(NamedTuple):
    """Rows `y0:y1` and columns `x0:x1`."""

    y0: int
    x0: int
    y1: int
    x1: int

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Window:
        return cls(0, 0, shape[0], shape[1])

    @classmethod
    def tile(cls, row: int, column: int, height: int, width: int) -> Window:
        return cls(row * height, column * width, (row + 1) * height, (column + 1) * width)

    @property
    def shape(self) -> tuple[int, int]:
        return max(self.y1 - self.y0, 0), max(self.x1 - self.x0, 0)

    @property
    def area(self) -> int:
        height, width = self.shape
        return height * width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def clip(self, other: Window) -> Window:
        return Window(max(self.y0, other.y0), max(self.x0, other.x0), min(self.y1, other.y1), min(self.x1, other.x1))

    def union(self, other: Window) -> Window:
        return Window(min(self.y0, other.y0), min(self.x0, other.x0), max(self.y1, other.y1), max(self.x1, other.x1))

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        return slice(self.y0 - outer.y0, self.y1 - outer.y0), slice(self.x0 - outer.x0, self.x1 - outer.x0)

    def relative_to(self, other: Window) -> Window:
        """This window, counted from the other's corner."""
        return Window(self.y0 - other.y0, self.x0 - other.x0, self.y1 - other.y0, self.x1 - other.x0)

    def grown(self, margin: int) -> Window:
        return Window(self.y0 - margin, self.x0 - margin, self.y1 + margin, self.x1 + margin)

    def times(self, factor: int) -> Window:
        return Window(self.y0 * factor, self.x0 * factor, self.y1 * factor, self.x1 * factor)

    def reduced(self, factor: int) -> Window:
        """The smallest window of a grid `factor` times coarser that covers this one."""
        return Window(self.y0 // factor, self.x0 // factor, ceil_div(self.y1, factor), ceil_div(self.x1, factor))

    def tiles(self, height: int, width: int) -> Iterator[tuple[int, int]]:
        """Row and column of each tile that this window touches, in a grid that starts at the origin."""
        if self.area:
            for row in range(self.y0 // height, ceil_div(self.y1, height)):
                for column in range(self.x0 // width, ceil_div(self.x1, width)):
                    yield row, column

    def split(self, height: int, width: int) -> Iterator[Window]:
        """This window, cut along that same grid."""
        for row, column in self.tiles(height, width):
            yield Window.tile(row, column, height, width).clip(self)


class Level(NamedTuple):
    """One stored resolution of an image."""

    shape: tuple[int, int]
    scale: tuple[float, float]  # full-resolution pixels per pixel of this level, down and across
    tile: tuple[int, int]  # the unit in which it is cheapest to decode
