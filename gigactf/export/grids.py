"""A result's labels as the other modules here read them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import imagecodecs
import numpy as np

from gigactf.classes import MAX_ID, id_type
from gigactf.grid import Window, ceil_div
from gigactf.results.areas import PixelAreas
from gigactf.results.rasters import Read, look_up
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
    dtype: np.dtype

    @classmethod
    def of(cls, result: Result) -> LabelGrid:
        scale, (height, width) = float(result.label_scale), result.image_shape
        extent = min(result.shape[0] * scale, height), min(result.shape[1] * scale, width)
        areas = PixelAreas.of(result.image_shape, result.pixel_size, result.geo)
        dtype = np.dtype(id_type(result.classes))
        return cls(reader(result, "labels"), result.shape, result.nodata, scale, extent, areas, dtype)

    @cached_property
    def uneven(self) -> bool:
        """Whether a label's ground area varies over the image."""
        return self.areas is not None and self.areas.knots.min() != self.areas.knots.max()

    def only(self, ids: list[int]) -> LabelGrid:
        """With every other class as no-data."""
        return self.recoded(dict(zip(ids, ids, strict=True)), self.nodata)

    def recoded(self, codes: Mapping[int, int], nodata: int = 0) -> LabelGrid:
        """With each id as its code, and those that have none as `nodata`."""
        table = np.full(MAX_ID + 2, nodata, np.min_scalar_type(max([nodata, *codes.values()])))
        table[list(codes)] = list(codes.values())
        return replace(self, read=lambda window: look_up(table, self.read(window)), nodata=nodata, dtype=table.dtype)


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


def packed(read: Read, shape: tuple[int, int]) -> Read:
    """Call `read` once for each of the `bands`, from the top, and serve any window from their compressed values."""
    stored = {}
    for band in bands(Window.of(shape)):
        values = np.ascontiguousarray(read(band))
        stored[band] = imagecodecs.lz4_encode(values), values.dtype

    def unpack(band: Window) -> np.ndarray:
        data, dtype = stored[band]
        values = np.empty(band.shape, dtype)
        imagecodecs.lz4_decode(data, out=values.data.cast("B"))
        return values

    return by_blocks(unpack, shape, (band_rows(shape[1]), shape[1]), keep=4)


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
