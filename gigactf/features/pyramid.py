"""An image on a model's pixel grid, at any reduction, read from the cheapest stored level."""

from __future__ import annotations

import math

import numpy as np

from gigactf.features.cache import Cache
from gigactf.features.levels import to_raster
from gigactf.features.raster import WHOLE, Raster, resample, shrink
from gigactf.grid import Window, ceil_div
from gigactf.sources.base import Source

PATCH = 256  # the side, in pixels of any reduction, of what is read, coded and stored as one
STEP = 4  # between a model's reductions
CACHE_BYTES = 160 << 20  # of tiles
PATCH_BYTES = 80 << 20  # of what is made from them


def scaled_shape(shape: tuple[int, int], scale: float) -> tuple[int, int]:
    """The size of an image on a grid of `scale` image pixels."""
    return math.ceil(shape[0] / scale - 1e-9), math.ceil(shape[1] / scale - 1e-9)


def paste(window: Window, pieces: list[tuple[Window, Raster]]) -> Raster:
    """The raster of a window from rasters that cover it, each with its own place."""
    if len(pieces) == 1:
        place, raster = pieces[0]
        return raster if place == window else raster.crop(window.within(place))
    data = np.empty((*window.shape, pieces[0][1].data.shape[2]), pieces[0][1].data.dtype)
    cover = np.full(window.shape, WHOLE, np.uint8) if any(r.cover is not None for _, r in pieces) else None
    for place, raster in pieces:
        shared = place.clip(window)
        part = raster if shared == place else raster.crop(shared.within(place))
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
        self._tiles: Cache[tuple[int, int, int], Raster] = Cache(CACHE_BYTES, _size_of)
        self._patches: Cache[tuple[int, int, int], Raster] = Cache(PATCH_BYTES, _size_of)
        self._levels: dict[int, tuple[int, float, float]] = {}
        self._last_derived: dict[int, tuple[Window, Raster]] = {}

    def read(self, reduction: int, window: Window) -> Raster:
        """A window, inside the image, of the model's grid reduced by a power of two.

        Windows that the file's levels do not fit exactly are placed to the nearest pixel, so the same pixels
        are only promised for the same window.
        """
        if self._is_derived(reduction):
            return self._derive(reduction, window)
        level, down, across = self._level_for(reduction)
        factor = max(round(down), 1)
        if max(abs(down - factor), abs(across - factor)) * PATCH <= factor:  # under a pixel of drift in a patch
            y0, x0 = round(window.y0 * down), round(window.x0 * across)
            height, width = window.times(factor).shape
            return shrink(self._stored(level, Window(y0, x0, y0 + height, x0 + width), factor), factor)
        rows = np.arange(window.y0, window.y1 + 1) * down
        columns = np.arange(window.x0, window.x1 + 1) * across
        around = Window(int(rows[0]), int(columns[0]), math.ceil(rows[-1]), math.ceil(columns[-1]))
        return resample(self._stored(level, around, 1), rows - around.y0, columns - around.x0)

    def read_patches(self, reduction: int, window: Window) -> Raster:
        """The same from whole patches, so that a pixel has one value in every window."""
        if self._is_derived(reduction):
            return self._derive(reduction, window)
        level, down, across = self._level_for(reduction)
        if down == across == 1:
            return self._stored(level, window, 1)
        return paste(window, [self._patch(reduction, *place) for place in window.tiles(PATCH, PATCH)])

    def forget(self, section: Window) -> None:
        """Drop the full resolution that a section needed, but for tiles that reach into later sections."""
        height, width = self.source.info.levels[0].tile
        bottom, right = section.y1 * self.scale / height, section.x1 * self.scale / width
        self._tiles.drop(lambda key: key[0] == 0 and key[1] + 1 <= bottom and key[2] + 1 <= right)
        self._patches.drop(lambda key: key[0] == 1 and key[1] * PATCH < section.y1 and key[2] * PATCH < section.x1)

    def _level_for(self, reduction: int) -> tuple[int, float, float]:
        """The coarsest level that is fine enough, and its pixels to one of the reduction, down and across."""
        if reduction not in self._levels:
            wanted, levels = self.scale * reduction, self.source.info.levels
            level = max((i for i, stored in enumerate(levels) if max(stored.scale) < 1.02 * wanted), default=0)
            self._levels[reduction] = level, wanted / levels[level].scale[0], wanted / levels[level].scale[1]
        return self._levels[reduction]

    def _is_derived(self, reduction: int) -> bool:
        return reduction >= STEP and self._level_for(reduction)[1] > 0.98 * STEP

    def _patch(self, reduction: int, row: int, column: int) -> tuple[Window, Raster]:
        window, key = self._place_of(reduction, row, column, PATCH), (reduction, row, column)
        return window, self._patches.get(key) or self._patches.put(key, self.read(reduction, window))

    def _place_of(self, reduction: int, row: int, column: int, side: int) -> Window:
        height, width = ceil_div(self.shape[0], reduction), ceil_div(self.shape[1], reduction)
        return Window(row * side, column * side, min((row + 1) * side, height), min((column + 1) * side, width))

    def _derive(self, reduction: int, window: Window) -> Raster:
        """Reduce the next finer reduction. The last window is kept, since parts of it are asked for next."""
        place, raster = self._last_derived.get(reduction, (window, None))
        if raster is not None and window.clip(place) == window:
            return raster.crop(window.within(place))
        finer = reduction // STEP
        if self._is_derived(finer):
            raster = shrink(self._derive(finer, window.times(STEP).clip(Window.of(self.shape).reduced(finer))), STEP)
        else:
            side = PATCH // STEP
            raster = paste(window, [self._reduced_patch(reduction, *place) for place in window.tiles(side, side)])
        self._last_derived[reduction] = window, raster
        return raster

    def _reduced_patch(self, reduction: int, row: int, column: int) -> tuple[Window, Raster]:
        """One finer patch, reduced while its pixels are in the processor's cache."""
        finer, key = self._place_of(reduction // STEP, row, column, PATCH), (reduction, row, column)
        raster = self._patches.get(key) or self._patches.put(
            key, shrink(self.read_patches(reduction // STEP, finer), STEP)
        )
        return finer.reduced(STEP), raster

    def _stored(self, level: int, window: Window, slack: int) -> Raster:
        """A window of a stored level. Writers round sizes down, so the edge is repeated to within `slack` pixels."""
        (height, width), _, tile = self.source.info.levels[level]
        y0, x0, y1, x1 = window
        if (y1 - y0, x1 - x0) == tile and not y0 % tile[0] and not x0 % tile[1] and y1 <= height and x1 <= width:
            return self._tile(level, y0 // tile[0], x0 // tile[1])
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
        if (raster := self._tiles.get((level, row, column))) is not None:
            return raster
        read = self.source.read_tile if len(self.tone) == 2 else self.source.read_tile_with_gaps
        pixels = read(level, row, column)
        self.pixels_decoded += pixels.data.shape[0] * pixels.data.shape[1]
        return self._tiles.put((level, row, column), to_raster(pixels, self.tone))


def _size_of(raster: Raster) -> int:
    return raster.data.nbytes
