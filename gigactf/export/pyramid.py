"""A raster of labels or confidences, cut into compressed tiles at every level in one pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from gigactf.classes import LabelClass
from gigactf.export.grids import LabelGrid, reader
from gigactf.grid import Window
from gigactf.results.rasters import Read, halve_by_mode
from gigactf.results.result import Result

NO_CONFIDENCE = 255

Encode = Callable[[np.ndarray], bytes]
Tile = tuple[int, int, int, bytes]  # level, row, column and data


@dataclass(frozen=True, eq=False)
class Raster:
    result: Result
    read: Read  # on the grid of the labels
    classes: list[LabelClass]  # none for confidence
    dtype: str
    nodata: int
    zoom: float  # its pixels across one label
    shape: tuple[int, int]
    corner: tuple[float, float]  # the row and column, in labels, at which it starts

    @classmethod
    def of(
        cls,
        result: Result,
        grid: LabelGrid,
        classes: list[LabelClass],
        confidence: bool,
        image_grid: bool,
        frame: Window,
    ) -> Raster:
        """`frame` is the part of the image that it covers."""
        zoom, shape = (grid.scale, frame.shape) if image_grid else (1, grid.shape)
        if not image_grid and frame != Window.of(result.image_shape):
            shape = math.ceil(frame.shape[0] / grid.scale), math.ceil(frame.shape[1] / grid.scale)
        corner = frame.y0 / grid.scale, frame.x0 / grid.scale
        if not confidence:
            return cls(result, grid.read, classes, grid.dtype.name, grid.nodata, zoom, shape, corner)
        stored = reader(result, "confidence")

        def percents(window: Window) -> np.ndarray:
            return np.where(grid.read(window) == grid.nodata, NO_CONFIDENCE, stored(window))

        return cls(result, percents, [], "uint8", NO_CONFIDENCE, zoom, shape, corner)

    @property
    def scale(self) -> float:
        """Image pixels across one of its pixels."""
        return self.result.label_scale / self.zoom

    def levels(self, side: int) -> list[tuple[int, int]]:
        """Shapes that halve until one tile holds all."""
        shapes = [self.shape]
        while max(shapes[-1]) > side:
            shapes.append(Window.of(shapes[-1]).reduced(2).shape)
        return shapes

    def tiles(self, side: int, encode: Encode) -> Iterator[Tile]:
        """Every tile, padded to `side`. Those of one level come row by row."""
        shapes = self.levels(side)
        plain = cache(lambda value: encode(np.full((side, side), value, self.dtype)))

        def cut(level: int, row: int, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> Iterator[Tile]:
            """The tiles of `values[rows][:, columns]`. Most hold one value, and are neither built nor compressed."""
            rows, columns = (np.pad(index, (0, -len(index) % side), "edge") for index in (rows, columns))
            for column, picked in enumerate(columns.reshape(-1, side)):
                patch = values[:, picked[0] : picked[-1] + 1]
                if (patch == patch[0, 0]).all():
                    yield level, row, column, plain(patch[0, 0])
                else:
                    yield level, row, column, encode(_pick(patch, rows, picked - picked[0]))

        waiting: dict[int, np.ndarray] = {}  # by level: the upper half of a row of tiles

        def descend(level: int, row: int, band: np.ndarray) -> Iterator[Tile]:
            if level + 1 == len(shapes):
                return
            half = halve_by_mode(band, self.nodata) if self.classes else _halve_by_mean(band)
            if row % 2 == 0 and (row + 1) * side < shapes[level][0]:
                waiting[level] = half
                return
            half = np.vstack([waiting.pop(level), half]) if row % 2 else half
            yield from cut(level + 1, row // 2, half, np.arange(len(half)), np.arange(half.shape[1]))
            yield from descend(level + 1, row // 2, half)

        # Levels as fine as the labels are taken straight from them, and the others from the level before.
        sampled = min(max(int(self.zoom).bit_length(), 1), len(shapes))
        for level, shape in enumerate(shapes[:sampled]):
            for row, band in enumerate(Window.of(shape).split(side, shape[1])):
                values, rows, columns = self._under(band, self.zoom / 2**level)
                yield from cut(level, row, values, rows, columns)
                if level + 1 == sampled:
                    yield from descend(level, row, _pick(values, rows, columns))

    def _under(self, band: Window, zoom: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values under a band, and the row and column in them of each pixel's centre."""
        height, width = self.result.shape
        rows = np.minimum((self.corner[0] + (np.arange(band.y0, band.y1) + 0.5) / zoom).astype(int), height)
        columns = np.minimum((self.corner[1] + (np.arange(band.x1) + 0.5) / zoom).astype(int), width)
        # At a fractional scale the labels may end just short of the image.
        wanted = Window(int(rows[0]), 0, int(rows[-1]) + 1, width + 1)
        values, stored = np.full(wanted.shape, self.nodata, self.dtype), wanted.clip(Window(0, 0, height, width))
        if stored.area:
            values[stored.within(wanted)] = self.read(stored)
        return values, rows - rows[0], columns


def _pick(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`values[rows][:, columns]`, which on the labels' own grid is a plain slice."""
    for axis, index in ((1, columns), (0, rows)):
        if (np.diff(index) == 1).all():
            values = values[(slice(None),) * axis + (slice(index[0], index[-1] + 1),)]
        else:
            values = values.take(index, axis)
    return np.ascontiguousarray(values)


def _halve_by_mean(percents: np.ndarray) -> np.ndarray:
    even = np.pad(percents, [(0, side % 2) for side in percents.shape], "edge")
    total, count = np.zeros((2, len(even) // 2, even.shape[1] // 2), np.uint16)
    for corner in (even[::2, ::2], even[::2, 1::2], even[1::2, ::2], even[1::2, 1::2]):
        valid = corner != NO_CONFIDENCE
        total += corner * valid
        count += valid
    return np.where(count, (total + count // 2) // np.maximum(count, 1), NO_CONFIDENCE).astype(np.uint8)
