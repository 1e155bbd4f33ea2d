"""An image on a model's pixel grid, at any reduction, read from the cheapest stored level."""

from __future__ import annotations

import math
from collections import OrderedDict
from typing import Any

import numpy as np

from gigactf.features.codebook import to_bytes
from gigactf.features.raster import WHOLE, Raster, resample, shrink
from gigactf.grid import Window
from gigactf.sources.base import Source

PATCH = 256  # the side, in pixels of any reduction, of what is read, coded and stored as one
STEP = 4  # between a model's reductions
CACHE_BYTES = 160 << 20


def scaled_shape(shape: tuple[int, int], scale: float) -> tuple[int, int]:
    """The size of an image on a grid of `scale` image pixels."""
    return math.ceil(shape[0] / scale - 1e-9), math.ceil(shape[1] / scale - 1e-9)


def paste(window: Window, pieces: list[tuple[Window, Raster]]) -> Raster:
    """The raster of a window from rasters that cover it, each with its own place."""
    if len(pieces) == 1:
        place, raster = pieces[0]
        return raster if place == window else raster.crop(window.within(place))
    data = np.empty((*window.shape, pieces[0][1].data.shape[2]), np.uint8)
    cover = np.full(window.shape, WHOLE, np.uint8) if any(r.cover is not None for _, r in pieces) else None
    for place, raster in pieces:
        shared = place.clip(window)
        part = raster.crop(shared.within(place))
        data[shared.within(window)] = part.data
        if cover is not None and part.cover is not None:
            cover[shared.within(window)] = part.cover
    return Raster(data, cover)


class Pyramid:
    """Reads for one task, and remembers the tiles that it decoded. Not for sharing between threads."""

    def __init__(self, source: Source, tone: np.ndarray, scale: float) -> None:
        self.source, self.tone, self.scale = source, tone, scale
        self.shape = scaled_shape(source.shape, scale)
        self.pixels_decoded = 0
        self._cache: OrderedDict[tuple[Any, ...], Raster] = OrderedDict()
        self._bytes = 0

    def read(self, reduction: int, window: Window) -> Raster:
        """A window, inside the image, of the model's grid reduced by a power of STEP.

        Windows that the file's levels do not fit exactly are placed to the nearest pixel, so the same pixels
        are only promised for the same window.
        """
        wanted = self.scale * reduction
        levels = self.source.info.levels
        level = max((i for i, stored in enumerate(levels) if max(stored.scale) < 1.02 * wanted), default=0)
        down, across = (wanted / scale for scale in levels[level].scale)
        if reduction > 1 and down > 0.98 * STEP:
            return self._derive(reduction, window)
        factor = max(round(down), 1)
        if max(abs(down - factor), abs(across - factor)) * PATCH <= factor:  # under a pixel of drift in a patch
            y0, x0 = round(window.y0 * down), round(window.x0 * across)
            height, width = window.times(factor).shape
            return shrink(self._stored(level, Window(y0, x0, y0 + height, x0 + width), factor), factor)
        rows = np.arange(window.y0, window.y1 + 1) * down
        columns = np.arange(window.x0, window.x1 + 1) * across
        around = Window(int(rows[0]), int(columns[0]), math.ceil(rows[-1]), math.ceil(columns[-1]))
        return resample(self._stored(level, around, 1), rows - around.y0, columns - around.x0)

    def forget(self, section: Window) -> None:
        """Drop what a section needed. Overviews, and tiles that reach into later sections, stay."""
        height, width = self.source.info.levels[0].tile
        bottom, right = section.y1 * self.scale / height, section.x1 * self.scale / width
        for key in list(self._cache):
            if key[0] == "derived" or (key[1] == 0 and key[2] + 1 <= bottom and key[3] + 1 <= right):
                self._bytes -= self._cache.pop(key).data.nbytes

    def _derive(self, reduction: int, window: Window) -> Raster:
        """Reduce the next finer reduction, a patch at a time while its pixels are in the processor's cache."""
        key = ("derived", reduction, window)
        if key not in self._cache:
            finer = reduction // STEP
            needed = window.times(STEP).clip(Window.of(self.shape).reduced(finer))
            pieces = [(p.reduced(STEP), shrink(self.read(finer, p), STEP)) for p in needed.split(PATCH, PATCH)]
            self._remember(key, paste(window, pieces))
        return self._cache[key]

    def _stored(self, level: int, window: Window, slack: int) -> Raster:
        """A window of a stored level. Writers round sizes down, so the edge is repeated to within `slack` pixels."""
        (height, width), _, tile = self.source.info.levels[level]
        inside = Window(
            min(window.y0, height - 1), min(window.x0, width - 1), min(window.y1, height), min(window.x1, width)
        )
        pieces = [(Window.tile(*place, *tile), self._tile(level, *place)) for place in inside.tiles(*tile)]
        raster = paste(inside, pieces)
        if inside == window:
            return raster
        missing = [(0, max(a - slack + 1 - b, 0)) for a, b in zip(window.shape, inside.shape, strict=True)]
        cover = None if raster.cover is None else np.pad(raster.cover, missing, "edge")
        return Raster(np.pad(raster.data, [*missing, (0, 0)], "edge"), cover)

    def _tile(self, level: int, row: int, column: int) -> Raster:
        key = ("tile", level, row, column)
        if key in self._cache:
            self._cache.move_to_end(key)
        else:
            pixels = self.source.read_tile(level, row, column)
            self.pixels_decoded += pixels.data.shape[0] * pixels.data.shape[1]
            self._remember(key, to_bytes(pixels, self.tone))
        return self._cache[key]

    def _remember(self, key: tuple[Any, ...], raster: Raster) -> None:
        self._bytes += raster.data.nbytes
        while self._bytes > CACHE_BYTES and self._cache:
            self._bytes -= self._cache.popitem(last=False)[1].data.nbytes
        self._cache[key] = raster
