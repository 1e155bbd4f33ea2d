"""Pixels of any type as whole numbers of one range: bytes for counting, or finer levels for the network too."""

from __future__ import annotations

import numpy as np

from gigactf.compiled import kernel
from gigactf.features.raster import WHOLE, Raster, packed
from gigactf.sources.base import Pixels

# The range between a band's tones spans LEVELS from LOW. There is room beyond it, so that no real value is cut.
LOW, LEVELS, HIGHEST = 8192, 4096, 32767


def to_raster(pixels: Pixels, tone: np.ndarray) -> Raster:
    return to_bytes(pixels, tone) if len(tone) == 2 else to_levels(pixels, tone)


def to_bytes(pixels: Pixels, tone: np.ndarray) -> Raster:
    """Stretch any type to 8 bits. Eight-bit pixels stay as they are."""
    data, valid = pixels
    if data.dtype != np.uint8:
        low, high = np.tile(tone, data.shape[1])  # whole rows at a time, since NumPy is slow over a few bands
        with np.errstate(invalid="ignore", over="ignore"):
            rows = np.subtract(data.reshape(len(data), -1), low, dtype=np.float32)
            rows *= 255 / (high - low)
            data = np.rint(np.fmin(np.fmax(rows, 0), 255)).astype(np.uint8).reshape(data.shape)
    return _with_cover(data, valid)


def to_levels(pixels: Pixels, tone: np.ndarray) -> Raster:
    """As uint16. A third row of `tone` holds each band's median, which stands in where only that band is missing."""
    data, valid = pixels
    low, high, median = np.tile(tone, data.shape[1])
    rows = packed(data).reshape(len(data), -1)
    if rows.dtype not in (np.uint16, np.int16):  # the commonest need no copy
        with np.errstate(over="ignore"):
            rows = rows.astype(np.float32, copy=False)
    return _with_cover(_stretch(rows, low, LEVELS / (high - low), median).reshape(data.shape), valid)


def median_levels(tone: np.ndarray) -> np.ndarray:
    return to_levels(Pixels(tone[None, 2:]), tone).data[0, 0]


def as_bytes(data: np.ndarray) -> np.ndarray:
    """Of bytes or of levels."""
    return data if data.dtype == np.uint8 else _narrow(packed(data).reshape(-1)).reshape(data.shape)


def _with_cover(data: np.ndarray, valid: np.ndarray | None) -> Raster:
    if valid is None or valid.all():
        return Raster(data)
    return Raster(data * valid[..., None], valid * np.uint8(WHOLE))


@kernel
def _stretch(rows: np.ndarray, low: np.ndarray, gain: np.ndarray, median: np.ndarray) -> np.ndarray:
    levels = np.empty(rows.shape, np.uint16)
    for y in range(len(rows)):
        source, target = rows[y], levels[y]
        for i in range(len(source)):
            value, stand_in = np.float32(source[i]), median[i]
            value = value if abs(value) < np.float32(np.inf) else stand_in
            level = (value - low[i]) * gain[i] + np.float32(LOW + 0.5)
            target[i] = np.int32(min(max(level, np.float32(1)), np.float32(HIGHEST)))
    return levels


@kernel
def _narrow(levels: np.ndarray) -> np.ndarray:
    out = np.empty(len(levels), np.uint8)
    for i in range(len(levels)):
        out[i] = np.uint16(min(max(levels[i], np.uint16(LOW)), np.uint16(LOW + LEVELS - 1)) - LOW) // (LEVELS // 256)
    return out
