"""Bringing tiles of any size, type and colour mode to one form."""

from __future__ import annotations

import numpy as np

from gigactf.compiled import kernel
from gigactf.errors import ImageError
from gigactf.features.raster import packed
from gigactf.sources.base import Pixels

Tile = np.ndarray | Pixels  # rows x columns, or rows x columns x bands

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
LEARNING_SIDE = 512


def as_pixels(tile: Tile) -> Pixels:
    data, valid = tile if isinstance(tile, Pixels) else (np.asarray(tile), None)
    if data.ndim not in (2, 3) or not data.size or data.dtype.kind not in "buif":
        raise ImageError(
            f"a tile is rows x columns, or rows x columns x bands, of numbers, not {data.dtype} of shape {data.shape}"
        )
    return Pixels(np.atleast_3d(data), valid)


def type_name(pixels: Pixels) -> str:
    """Tiles whose types have one name are taken to share a range of values."""
    return "float" if pixels.data.dtype.kind == "f" else pixels.data.dtype.name


@kernel
def _luma(data: np.ndarray, out: np.ndarray) -> None:
    """`data` is pixels x bands."""
    for k in range(len(out)):
        out[k] = np.rint(data[k, 0] * LUMA[0] + data[k, 1] * LUMA[1] + data[k, 2] * LUMA[2])


def brightness(data: np.ndarray) -> np.ndarray:
    """Luma of the first three bands, or else the first band, in the same type."""
    if data.shape[2] < len(LUMA):
        return data[..., 0]
    if data.dtype == np.uint8:
        out = np.empty(data.shape[:2], np.uint8)
        _luma(packed(data).reshape(out.size, -1), out.ravel())
        return out
    luma = data[..., 0] * LUMA[0] + data[..., 1] * LUMA[1] + data[..., 2] * LUMA[2]
    return (luma if data.dtype.kind == "f" else np.rint(luma)).astype(data.dtype)


def conform(pixels: Pixels, bands: int, dtype: str) -> Pixels:
    """Turn colour to grey or grey to colour, as a model of that many bands needs."""
    data = pixels.data
    if type_name(pixels) != dtype:
        raise ImageError(f"a tile holds {data.dtype} values where the model takes {dtype}; convert it")
    if bands == 1:
        data = brightness(data)[..., None]
    elif data.shape[2] == 1:
        data = np.repeat(data, bands, axis=2)
    elif data.shape[2] != bands:
        raise ImageError(f"a tile has {data.shape[2]} bands where the model takes {bands}; choose the same bands")
    return Pixels(data, pixels.valid)


def middle(tile: Tile) -> Pixels:
    """As much of a tile as parts and codes are learned from, which bounds the memory that learning takes."""
    pixels = as_pixels(tile)
    y, x = (max(side - LEARNING_SIDE, 0) // 2 for side in pixels.data.shape[:2])
    if not (y or x):
        return pixels
    data, valid = pixels.crop((slice(y, y + LEARNING_SIDE), slice(x, x + LEARNING_SIDE)))
    return Pixels(data.copy(), valid)  # a view would keep the whole tile


def mirror(tile: Tile) -> Pixels:
    return as_pixels(tile).crop((slice(None), slice(None, None, -1)))
