"""Write labels as a tiled TIFF with overviews, a few rows of tiles at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from gigactf import storage
from gigactf.classes import LabelClass, id_type
from gigactf.compiled import kernel
from gigactf.grid import Window, ceil_div

TILE = 256
LEVELS = 3  # are made from one square of labels, which is then as large as a chunk
THREADS = 4

Read = Callable[[Window], np.ndarray]


def halve_by_mode(labels: np.ndarray, nodata: int) -> np.ndarray:
    """The commonest class of each 2 x 2 square, the first of equals. Averaging would invent classes."""
    out = np.empty((ceil_div(len(labels), 2), ceil_div(labels.shape[1], 2)), labels.dtype)
    odd = [(0, side % 2) for side in labels.shape]
    even = np.pad(labels, odd, "edge") if odd != [(0, 0)] * 2 else labels
    _mode(np.ascontiguousarray(even), labels.dtype.type(nodata), out)
    return out


@kernel
def _mode(labels: np.ndarray, nodata: int, out: np.ndarray) -> None:
    for y in range(len(out)):
        upper, lower, target = labels[2 * y], labels[2 * y + 1], out[y]
        for x in range(len(target)):
            a, b, c, d = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
            best = a if a != nodata else b if b != nodata else c if c != nodata else d
            best = c if (c == d) & (c != nodata) else best
            best = b if ((b == c) | (b == d)) & (b != nodata) else best
            target[x] = a if ((a == b) | (a == c) | (a == d)) & (a != nodata) else best


def colour_table(classes: Sequence[LabelClass], dtype: np.dtype | str) -> np.ndarray:
    """The RGB colour of every value of the type; black where it is no class."""
    table = np.zeros((np.iinfo(dtype).max + 1, 3), np.uint8)
    table[[c.id for c in classes]] = [c.colour for c in classes]
    return table


def page_options(
    options: dict[str, Any], classes: Sequence[LabelClass], dtype: np.dtype | str, nodata: int
) -> dict[str, Any]:
    """tifffile's arguments for a page of labels, or without classes for one of plain values, added to `options`."""
    tags = [*options.get("extratags", ()), (42113, "s", 0, str(nodata))]
    page = options | {"extratags": tags, "dtype": dtype, "tile": (TILE, TILE), "compression": "zlib"}
    if not classes:
        return page | {"photometric": "minisblack"}
    return page | {"photometric": "palette", "colormap": colour_table(classes, dtype).T.astype(np.uint16) * 257}


def write_labels(
    path: str, read: Read, shape: tuple[int, int], classes: Sequence[LabelClass], nodata: int, options: dict[str, Any]
) -> None:
    """`options` are for tifffile, and go to the first page. `read` is called from several threads."""
    dtype = id_type(classes)
    with (
        storage.replacing(path) as scratch,
        tifffile.TiffWriter(scratch, bigtiff=shape[0] * shape[1] > 1 << 31) as tiff,
        ThreadPoolExecutor(THREADS) as pool,
    ):
        for tiles in _levels(read, shape, dtype, nodata, pool):
            tiff.write(
                tiles, shape=shape, metadata=None, software="gigactf", **page_options(options, classes, dtype, nodata)
            )
            if max(shape) <= TILE:
                return
            shape, options = Window.of(shape).reduced(2).shape, {"subfiletype": 1}


def compress(tile: np.ndarray) -> bytes:
    """Deflate. On long runs of one value, zlib-ng is five times as fast as libdeflate."""
    return imagecodecs.zlibng_encode(np.ascontiguousarray(tile), level=2)


def _levels(read: Read, shape: tuple[int, int], dtype: str, nodata: int, pool: Executor) -> Iterator[Iterator[bytes]]:
    """The compressed tiles of each level, in file order, without end. Each level is to be used up before the next.

    A square yields its tiles of the first LEVELS levels at once. Only the later ones of those wait, compressed.
    """
    side = TILE << LEVELS - 1
    rest = np.empty(Window.of(shape).reduced(1 << LEVELS).shape, dtype)
    waiting: list[list[bytes]] = [[] for _ in range(LEVELS)]

    def encode(square: Window) -> list[list[list[bytes]]]:
        values, levels = read(square), []
        for _ in range(LEVELS):
            levels.append(_tile_rows(values, nodata))
            values = halve_by_mode(values, nodata)
        rest[square.reduced(1 << LEVELS).slices] = values
        return levels

    def finest() -> Iterator[bytes]:
        for band in Window.of(shape).split(side, shape[1]):
            squares = list(pool.map(encode, band.split(side, side)))
            for level, tiles in enumerate(waiting):
                for row in range(len(squares[0][level])):
                    tiles += (tile for square in squares for tile in square[level][row])
            yield from waiting[0]
            waiting[0].clear()

    yield finest()
    yield from map(iter, waiting[1:])
    yield from _levels(lambda window: rest[window.slices], (len(rest), rest.shape[1]), dtype, nodata, pool)


def _tile_rows(values: np.ndarray, nodata: int) -> list[list[bytes]]:
    if len(values) % TILE or values.shape[1] % TILE:
        values = np.pad(values, [(0, -side % TILE) for side in values.shape], constant_values=nodata)
    return [
        [
            _plain_tile(values.item(y, x), values.dtype.str) if plain else compress(values[y : y + TILE, x : x + TILE])
            for x, plain in zip(range(0, values.shape[1], TILE), row, strict=True)
        ]
        for y, row in zip(range(0, len(values), TILE), _plain_tiles(values).tolist(), strict=True)
    ]


@lru_cache(maxsize=256)
def _plain_tile(value: int, dtype: str) -> bytes:
    return compress(np.full((TILE, TILE), value, dtype))


@kernel
def _plain_tiles(values: np.ndarray) -> np.ndarray:
    """Which tiles hold one value."""
    plain = np.ones((len(values) // TILE, values.shape[1] // TILE), np.bool_)
    for y in range(len(values)):
        for column in range(plain.shape[1]):
            if plain[y // TILE, column]:
                line, first, differs = values[y, column * TILE :], values[y - y % TILE, column * TILE], False
                for x in range(TILE):
                    differs |= line[x] != first
                plain[y // TILE, column] = not differs
    return plain


@kernel
def look_up(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`table[positions]`, without first widening them to 64 bits."""
    out = np.empty(positions.shape, table.dtype)
    for y in range(len(out)):
        for x in range(out.shape[1]):
            out[y, x] = table[positions[y, x]]
    return out
