"""Where the tiles of a large image lie."""

from __future__ import annotations

from typing import NamedTuple

from gigactf.grid import Window


class Grid(NamedTuple):
    """Cells of `stride` pixels, each with the tile around its middle. All is in pixels of the model's grid."""

    extent: tuple[int, int]  # of the image
    tile: int
    stride: int

    @property
    def shape(self) -> tuple[int, int]:
        return Window.of(self.extent).reduced(self.stride).shape

    @property
    def core(self) -> int:
        """The side of what a cell and its tile share."""
        return min(self.tile, self.stride)

    def cell(self, row: int, column: int) -> Window:
        return Window.tile(row, column, self.stride, self.stride).clip(Window.of(self.extent))

    def window(self, row: int, column: int) -> Window:
        """A tile at the border moves inwards, so that it is whole like those of training."""
        y, x = (
            max(min(k * self.stride + (self.stride - self.tile) // 2, side - self.tile), 0)
            for k, side in zip((row, column), self.extent, strict=True)
        )
        return Window(y, x, y + self.tile, x + self.tile).clip(Window.of(self.extent))
