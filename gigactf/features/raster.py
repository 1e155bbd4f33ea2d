"""Pixels that know how much of each is backed by data, and their reduction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import uint16, uint64

from gigactf.compiled import kernel
from gigactf.grid import ceil_div

EMPTY, PART, WHOLE = 0, 1, 2


class Raster(NamedTuple):
    data: np.ndarray  # rows x columns x bands of bytes, or of uint16 levels; 0 where the cover is EMPTY
    cover: np.ndarray | None = None  # EMPTY, PART or WHOLE for each pixel; None when all are WHOLE

    def crop(self, slices: tuple[slice, slice]) -> Raster:
        return Raster(self.data[slices], None if self.cover is None else self.cover[slices])

    def full_cover(self) -> np.ndarray:
        return np.full(self.data.shape[:2], WHOLE, np.uint8) if self.cover is None else self.cover


def packed(array: np.ndarray) -> np.ndarray:
    """Contiguous and writable: the one layout that kernels are compiled for."""
    return array if array.flags.carray else np.array(array, order="C")


def shrink(raster: Raster, factor: int) -> Raster:
    """The rounded mean of the covered pixels in each square of `factor`; squares at the edge may be cut."""
    if factor == 1:
        return raster
    height, width, bands = raster.data.shape
    data = np.empty((ceil_div(height, factor), ceil_div(width, factor), bands), raster.data.dtype)
    if raster.cover is None and factor in (2, 4) and data.dtype == np.uint8:
        _shrink_plain(packed(raster.data).reshape(height, -1), bands, factor, data.reshape(len(data), -1))
        if not height % factor and not width % factor:
            return Raster(data)
        rows, columns = height // factor, width // factor
        edges = np.s_[rows:, :], np.s_[:, columns:]
        for edge, part in zip(edges, (raster.data[rows * factor :], raster.data[:, columns * factor :]), strict=True):
            if part.size:
                data[edge] = shrink(Raster(part, Raster(part).full_cover()), factor).data
        return Raster(data)
    cover = np.empty(data.shape[:2], np.uint8)
    _shrink_covered(packed(raster.data), packed(raster.full_cover()), factor, data, cover)
    return Raster(data, None if raster.cover is None else cover)


def resample(raster: Raster, rows: np.ndarray, columns: np.ndarray) -> Raster:
    """Area-weighted means between the given edges, which are fractional positions in `raster`."""
    shape = len(rows) - 1, len(columns) - 1
    data, cover = np.empty((*shape, raster.data.shape[2]), raster.data.dtype), np.empty(shape, np.uint8)
    _resample(packed(raster.data), packed(raster.full_cover()), rows, columns, data, cover)
    return Raster(data, None if raster.cover is None else cover)


@kernel
def _shrink_plain(rows: np.ndarray, bands: int, factor: int, out: np.ndarray) -> None:
    """The whole squares of 2 or 4. Squares of 2 count each value four times, so one loop serves both."""
    length, half = rows.shape[1], factor // 2
    tall = np.empty(length, np.uint16)
    means = np.empty(length, np.uint8)
    first, second, third = tall[(half - 1) * bands :], tall[half * bands :], tall[(factor - 1) * bands :]
    for y in range(len(rows) // factor):
        top, target = factor * y, out[y]
        a, b, c, d = rows[top], rows[top + half - 1], rows[top + half], rows[top + factor - 1]
        for i in range(length):
            tall[i] = uint16(a[i]) + b[i] + c[i] + d[i]
        # A mean at every position vectorises; most are then dropped.
        for i in range(length - (factor - 1) * bands):
            means[i] = uint16(tall[i] + first[i] + second[i] + third[i] + uint16(8)) >> uint16(4)
        for band in range(bands):
            for x in range(length // (factor * bands)):
                target[uint64(x * bands + band)] = means[uint64(factor * x * bands + band)]


@kernel
def _shrink_covered(data: np.ndarray, cover: np.ndarray, factor: int, out: np.ndarray, out_cover: np.ndarray) -> None:
    height, width, bands = data.shape
    sums = np.empty((width, bands), np.uint32)
    covered, lacking = np.empty(width, np.uint32), np.empty(width, np.uint32)
    flat = sums.reshape(-1)
    for row in range(len(out)):
        flat[:] = 0
        covered[:] = 0
        lacking[:] = 0
        for y in range(row * factor, min((row + 1) * factor, height)):
            values, states = data[y].reshape(-1), cover[y]
            for i in range(len(flat)):
                flat[i] += values[i]
            for x in range(width):
                covered[x] += states[x] != EMPTY
                lacking[x] += states[x] != WHOLE
        for column in range(out.shape[1]):
            left, right = uint64(column * factor), uint64(min((column + 1) * factor, width))
            count = gaps = 0
            for x in range(left, right):
                count += covered[x]
                gaps += lacking[x]
            out_cover[row, column] = EMPTY if count == 0 else PART if gaps else WHOLE
            for band in range(bands):
                total = count // 2
                for x in range(left, right):
                    total += sums[x, band]
                out[row, column, band] = np.uint32(total) // np.uint32(max(count, 1))


@kernel
def _resample(
    data: np.ndarray, cover: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray, out_cover: np.ndarray
) -> None:
    height, width, bands = data.shape
    sums = np.empty(bands, np.float64)
    for row in range(len(rows) - 1):
        top, bottom = rows[row], rows[row + 1]
        for column in range(len(columns) - 1):
            left, right = columns[column], columns[column + 1]
            sums[:] = 0
            total, whole = 0.0, True
            for y in range(int(top), int(np.ceil(bottom))):
                tall, v = min(bottom, y + 1) - max(top, y), uint64(min(y, height - 1))
                for x in range(int(left), int(np.ceil(right))):
                    u = uint64(min(x, width - 1))
                    whole &= cover[v, u] == WHOLE
                    if cover[v, u] != EMPTY:
                        weight = tall * (min(right, x + 1) - max(left, x))
                        total += weight
                        for band in range(bands):
                            sums[band] += weight * data[v, u, band]
            out_cover[row, column] = EMPTY if total == 0 else WHOLE if whole else PART
            for band in range(bands):
                out[row, column, band] = int(sums[band] / total + 0.5) if total else 0
