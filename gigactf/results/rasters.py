"""Write a raster of labels or confidences as a tiled TIFF with overviews, a row of tiles at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from gigactf import storage
from gigactf.classes import LabelClass, id_type
from gigactf.compiled import kernel
from gigactf.grid import Window, ceil_div

TILE = 256

Read = Callable[[Window], np.ndarray]


def halve_by_mode(labels: np.ndarray, nodata: int) -> np.ndarray:
    """The commonest class of each 2 x 2 square, the first of equals. Averaging would invent classes."""
    out = np.empty((ceil_div(len(labels), 2), ceil_div(labels.shape[1], 2)), labels.dtype)
    even = np.pad(labels, [(0, side % 2) for side in labels.shape], "edge")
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
    """`options` are for tifffile, and go to the first page."""
    dtype = id_type(classes)
    with (
        storage.replacing(path) as scratch,
        tifffile.TiffWriter(scratch, bigtiff=shape[0] * shape[1] > 1 << 31) as tiff,
    ):
        while True:
            half = np.empty((ceil_div(shape[0], 2), ceil_div(shape[1], 2)), dtype)
            page = page_options(options, classes, dtype, nodata)
            tiff.write(_tiles(read, shape, nodata, half), shape=shape, metadata=None, software="gigactf", **page)
            if max(shape) <= TILE:
                return
            shape, options = (half.shape[0], half.shape[1]), {"subfiletype": 1}
            read = lambda window, level=half: level[window.slices]  # type: ignore[misc]  # noqa: E731


def compress(tile: np.ndarray) -> bytes:
    """Deflate. On long runs of one value, zlib-ng is five times as fast as libdeflate."""
    return imagecodecs.zlibng_encode(np.ascontiguousarray(tile), level=2)


def _tiles(read: Read, shape: tuple[int, int], nodata: int, half: np.ndarray) -> Iterator[bytes]:
    """Compressed tiles in file order. `half` receives the next level on the way."""
    for band in Window.of(shape).split(TILE, shape[1]):
        rows = read(band)
        half[band.reduced(2).slices] = halve_by_mode(rows, nodata)
        padded = np.pad(rows, [(0, -side % TILE) for side in rows.shape], constant_values=nodata)
        for start in range(0, shape[1], TILE):
            yield compress(padded[:, start : start + TILE])
