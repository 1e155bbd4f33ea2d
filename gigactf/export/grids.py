"""A result's labels as the other modules here read them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from gigactf.grid import Window, ceil_div
from gigactf.results.areas import PixelAreas
from gigactf.results.rasters import Read
from gigactf.results.result import Result

BAND = 1 << 22  # labels held at once
BAND_STEP = 256  # rows
BLOCK = 512  # the least side of the labels that are decoded together
KEPT = 1 << 26  # decoded labels that are remembered, or two rows of blocks if that is more


@dataclass(frozen=True, eq=False)
class LabelGrid:
    read: Read
    shape: tuple[int, int]
    nodata: int
    scale: float
    extent: tuple[float, float]  # the height and width in image pixels that the labels cover
    areas: PixelAreas | None

    @classmethod
    def of(cls, result: Result) -> LabelGrid:
        scale, (height, width) = float(result.label_scale), result.image_shape
        extent = min(result.shape[0] * scale, height), min(result.shape[1] * scale, width)
        areas = PixelAreas.of(result.image_shape, result.pixel_size, result.geo)
        return cls(reader(result, "labels"), result.shape, result.nodata, scale, extent, areas)

    def only(self, ids: list[int]) -> LabelGrid:
        """With every other class as no-data."""

        def read(window: Window) -> np.ndarray:
            labels = self.read(window)
            table = np.full(np.iinfo(labels.dtype).max + 1, self.nodata, labels.dtype)
            table[ids] = ids
            return table[labels]

        return replace(self, read=read)


def reader(result: Result, plane: str) -> Read:
    """Decodes each stored chunk once for a caller that goes from top to bottom, in windows of any size."""
    height, width = (ceil_div(BLOCK, side) * side for side in result.plane(plane).chunk)
    keep = max(KEPT // (height * width), 2 * ceil_div(result.shape[1], width))
    return by_blocks(partial(result.read, plane=plane), result.shape, (height, width), keep)


def band_rows(width: int) -> int:
    return max(BAND // width // BAND_STEP, 1) * BAND_STEP


def bands(window: Window) -> list[Window]:
    """Strips of the window's full width, from the top."""
    return list(window.split(band_rows(window.shape[1]), window.x1)) if window.area else []


def by_blocks(read: Read, shape: tuple[int, int], block: tuple[int, int], keep: int) -> Read:
    """Serve any window from whole blocks, the latest `keep` of which are remembered. Callers must not write to it."""
    cached = lru_cache(keep)(read)

    def assemble(window: Window) -> np.ndarray:
        out = None
        for place in window.tiles(*block):
            area = Window.tile(*place, *block).clip(Window.of(shape))
            values, shared = cached(area), area.clip(window)
            if shared == window:
                return values[window.within(area)]
            out = np.empty(window.shape, values.dtype) if out is None else out
            out[shared.within(window)] = values[shared.within(area)]
        assert out is not None
        return out

    return assemble
