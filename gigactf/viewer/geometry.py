"""The page's tiles. At zoom 0 a pixel of a tile is a pixel of the image, and each step down halves the picture."""

from __future__ import annotations

from typing import NamedTuple

from gigactf.features.pyramid import scaled_shape
from gigactf.grid import Window

SIDE = 256


class Tile(NamedTuple):
    zoom: int
    row: int
    column: int

    @property
    def reduction(self) -> float:
        """How many pixels of the image one of its pixels is wide."""
        return 2**-self.zoom

    @property
    def window(self) -> Window:
        return Window.tile(self.row, self.column, SIDE, SIDE)

    def inside(self, image_shape: tuple[int, int]) -> Window:
        """The part of its window that the image fills."""
        return self.window.clip(Window.of(scaled_shape(image_shape, self.reduction)))
