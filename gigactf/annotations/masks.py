"""Labels that are a picture: one scan finds their values and where they lie, and windows are read on demand."""

from __future__ import annotations

import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gigactf.annotations.base import CENSUS_SIDE, Annotation
from gigactf.annotations.census import relabel, tally, totals
from gigactf.annotations.class_bands import band_keys, has_class_bands, pack_bands
from gigactf.annotations.names import Names, unpack_colour
from gigactf.annotations.notes import Notes
from gigactf.annotations.raw import Key, RawLabels
from gigactf.annotations.text import refusal
from gigactf.classes import MAX_CLASSES, Colour
from gigactf.errors import LabelError
from gigactf.grid import Window, ceil_div
from gigactf.sources.base import Source

BLOCK_SIDE = 512
SCAN_PIXELS = 1 << 20
CACHE_BYTES = 128 << 20
UNLABELLED = -1  # stands for no-data, NaN and negative values


class Mask(NamedTuple):
    """A picture whose rows and columns run along those of its image."""

    source: Source
    scale: tuple[float, float]  # image pixels per mask pixel, down and across
    extent: Window  # the part that may hold labels of the image
    corner: tuple[float, float] = (0, 0)  # where it starts, in image pixels

    @property
    def block(self) -> tuple[int, int]:
        """Whole tiles, enough of them that the cost of a call does not matter."""
        height, width = self.source.info.levels[0].tile
        width *= ceil_div(BLOCK_SIDE, width)
        return height * max(1, BLOCK_SIDE**2 // (height * width)), width

    def values(self, window: Window) -> np.ndarray:
        """One number a pixel; a colour, or a band for each class, is packed into one."""
        data, valid = self.source.read(0, window)
        if has_class_bands(self.source):
            values = pack_bands(self.source.name, data, valid)
        elif data.shape[2] == 3:
            if data.dtype != np.uint8:
                data = self._as_bytes(data)
            values = data[..., 0].astype(np.int32) << 16 | data[..., 1].astype(np.int32) << 8 | data[..., 2]
        else:
            values = data[..., 0].view(np.uint8) if data.dtype == bool else data[..., 0]
        if values.dtype.kind != "u" and not (usable := values >= 0).all():
            valid = usable if valid is None else valid & usable
        return values if valid is None else np.where(valid, values, np.int8(UNLABELLED))

    def _as_bytes(self, data: np.ndarray) -> np.ndarray:
        if not ((data >= 0) & (data <= 255) & (data % 1 == 0)).all():
            raise refusal(self.source.name, "its colours are not 8-bit; save the mask as 8-bit RGB or one band of ids")
        return data.astype(np.uint8)


def same_aspect(picture: tuple[int, int], image: tuple[int, int]) -> bool:
    """Whether one scale takes the image to both sides of the picture, to within a pixel."""
    (rows, columns), (height, width) = picture, image
    return height * (columns - 1) < width * (rows + 1) and width * (rows - 1) < height * (columns + 1)


def fit_mask(mask: Source, area: Window) -> Mask | None:
    """Lay a mask over a part of its image, corner to corner; None if its aspect ratio is another."""
    (rows, columns), (height, width) = mask.shape, area.shape
    scale = height / rows, width / columns
    if not same_aspect(mask.shape, area.shape):
        return None
    # A pyramid level, or our own output, hangs over the image's edge and is not stretched to it.
    step = 2 ** max(0, round(np.log2(max(scale))))
    if (ceil_div(height, step), ceil_div(width, step)) == mask.shape:
        scale = step, step
    return Mask(mask, scale, Window.of(mask.shape), (area.y0, area.x0))


class _Pieces(NamedTuple):
    """A stretch of an image's rows or columns, cut where the mask's pixel or the census square changes."""

    pixel: np.ndarray  # in the mask
    square: np.ndarray
    edges: np.ndarray  # in the image; one more than there are pieces

    @classmethod
    def of(cls, mask: Mask, window: Window, axis: int, shape: tuple[int, int]) -> _Pieces:
        start, stop = window[axis::2]
        borders = np.arange(start, stop + 1) * mask.scale[axis] + mask.corner[axis]
        firsts = np.clip(np.ceil(borders - 0.5).astype(np.int64), 0, shape[axis])
        edges = np.union1d(firsts, np.arange(ceil_div(firsts[0], CENSUS_SIDE) * CENSUS_SIDE, firsts[-1], CENSUS_SIDE))
        return cls(start + np.searchsorted(firsts, edges[:-1], "right") - 1, edges[:-1] // CENSUS_SIDE, edges)


class _Scan:
    """The values of a mask and their census. It counts runs of equal pixels, which are far fewer than pixels."""

    def __init__(self, mask: Mask, shape: tuple[int, int]) -> None:
        self.mask, self.shape = mask, shape
        self.codes: dict[float, int] = {}  # value: its number, in order of appearance
        self.runs = np.zeros(MAX_CLASSES + 2, np.int64)
        self.samples = np.zeros(MAX_CLASSES + 2, np.int64)
        self.plain: dict[tuple[int, int], float] = {}  # blocks that hold a single value
        self.counts = [np.empty((0, 4), np.int64)]  # rows of (row, column, code, image pixels)
        for place in mask.extent.tiles(*mask.block):
            window = Window.tile(*place, *mask.block).clip(Window.of(mask.source.shape))
            values = mask.values(window)
            if (values == values[0, 0]).all():
                self.plain[place] = values[0, 0].item()
            columns = _Pieces.of(mask, window, 1, shape)
            for band in window.split(max(1, SCAN_PIXELS // window.shape[1]), window.x1):
                rows = _Pieces.of(mask, band, 0, shape)
                if len(rows.pixel) and len(columns.pixel):
                    self._count(_pick(values, rows.pixel - window.y0, columns.pixel - window.x0), rows, columns)

    def _count(self, values: np.ndarray, rows: _Pieces, columns: _Pieces) -> None:
        first = np.ones(values.shape, bool)
        np.not_equal(values[:, 1:], values[:, :-1], out=first[:, 1:])
        first[:, 1 + np.flatnonzero(np.diff(columns.square))] = True
        starts = np.flatnonzero(first)
        lengths = np.diff(starts, append=first.size)
        y, x = np.divmod(starts, values.shape[1])
        run_values = values[y, x]
        distinct = np.unique(run_values)
        for value in distinct.tolist():
            if value not in self.codes:
                self._add(value)
        codes = np.array([self.codes[value] for value in distinct.tolist()])
        kinds = np.searchsorted(distinct, run_values)
        self.runs[codes] += np.bincount(kinds)
        self.samples[codes] += np.bincount(kinds, lengths).astype(np.int64)

        areas = np.diff(rows.edges)[y] * (columns.edges[x + lengths] - columns.edges[x])
        self.counts.append(tally(rows.square[y], columns.square[x], codes[kinds], areas))

    def _add(self, value: float) -> None:
        if value % 1 != 0:
            cause = f"holds {value:.6g}, which is no class id: it is smoothed, or holds probabilities"
            raise refusal(self.mask.source.name, f"{cause}; save whole numbers, resized by nearest neighbour")
        if len(self.codes) == len(self.runs):
            raise _blurred(self.mask.source.name, f"more than {MAX_CLASSES}")
        self.codes[value] = len(self.codes)

    def fringes(self) -> np.ndarray:
        """Whether each value is rare and comes only in slivers, as the shades along a smoothed edge do."""
        runs, samples = self.runs[: len(self.codes)], self.samples[: len(self.codes)]
        return (samples < 3 * runs) & (samples * 20 < samples.max(initial=0))


def _blurred(name: str, number: object) -> LabelError:
    cause = f"holds {number} values, so it is anti-aliased, was once a JPEG, or is no mask"
    return refusal(name, f"{cause}; save it as PNG or TIFF with one value a class, resized by nearest neighbour")


def _pick(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The given rows and columns, each in rising order."""
    for axis, index in enumerate((rows, columns)):
        if (np.diff(index) == 1).all():
            values = values[(slice(None),) * axis + (slice(index[0], index[-1] + 1),)]
        else:
            values = values.take(index, axis)
    return values


def read_mask(mask: Mask, shape: tuple[int, int], names: Names, palette: np.ndarray | None, notes: Notes) -> RawLabels:
    """Scan the mask of an image of `shape`."""
    name, bands = mask.source.name, mask.source.info.bands
    scan = _Scan(mask, shape)
    sums = totals(np.concatenate(scan.counts), len(scan.codes))
    by_value = {int(value): sums[code] for value, code in scan.codes.items()}
    no_data = by_value.pop(UNLABELLED, 0)
    keys: dict[int, Key]
    if class_bands := has_class_bands(mask.source):
        keys = band_keys(bands, by_value)
        notes.about(name, "each band is read as a class")
        if any(value.bit_count() > 1 for value in by_value):
            notes.about(name, "where bands overlap, the class with fewer pixels wins")
    else:
        keys = {value: unpack_colour(value) if len(bands) == 3 else value or None for value in by_value}
        fringes = scan.fringes()
        strays = sum(fringes[scan.codes[value]] for value, key in keys.items() if key not in names)
        if strays >= 12 and 2 * strays > len(keys):
            raise _blurred(name, len(keys))
    pixels = dict.fromkeys(keys.values(), 0)
    for value, key in keys.items():
        pixels[key] += by_value[value]
    table = [] if palette is None or class_bands else palette[:, :3].tolist()
    colours: dict[Key, Colour] = {key: tuple(table[value]) for value, key in keys.items() if value < len(table)}
    bind = partial(MaskLabels, scan, keys)
    return RawLabels(name, pixels, colours, bind, is_mask=True, no_data=no_data, zero_in_doubt=not class_bands)


class _BlockCache:
    """Recent blocks of class positions. All masks share it, so that its size does not grow with their number."""

    def __init__(self) -> None:
        self._blocks: OrderedDict[object, np.ndarray] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: object, make: Callable[[], np.ndarray]) -> np.ndarray:
        with self._lock:
            if key in self._blocks:
                self._blocks.move_to_end(key)
                return self._blocks[key]
        block = make()
        with self._lock:
            if self._blocks.setdefault(key, block) is block:
                self._bytes += block.nbytes
            while self._bytes > CACHE_BYTES and len(self._blocks) > 1:
                self._bytes -= self._blocks.popitem(last=False)[1].nbytes
        return block


_cache = _BlockCache()


class MaskLabels(Annotation):
    def __init__(self, scan: _Scan, keys: dict[int, Key], positions: Mapping[Key, int]) -> None:
        self.name = scan.mask.source.name
        self._mask, self._shape = scan.mask, scan.shape
        self._token = uuid.uuid4().hex
        by_value = {value: positions.get(keys[int(value)], 0) if value in keys else 0 for value in scan.codes}
        self._values = np.array(sorted(by_value), np.int64)
        self._positions = np.array([by_value[value] for value in sorted(by_value)], np.uint8)
        self._plain = {place: by_value.get(value, 0) for place, value in scan.plain.items()}
        self._census = relabel(np.concatenate(scan.counts), list(by_value.values()))

    def census(self) -> np.ndarray:
        return self._census

    def raster(self, window: Window, scale: float = 1.0, brush: float = 1.0) -> np.ndarray:
        out = np.zeros(window.shape, np.uint8)
        across = self._stretches(1, window.x0, window.x1, scale)
        for row, out_rows, rows in self._stretches(0, window.y0, window.y1, scale):
            for column, out_columns, columns in across:
                if (row, column) in self._plain:
                    out[out_rows, out_columns] = self._plain[row, column]
                else:
                    block = _cache.get((self._token, row, column), partial(self._read_block, row, column))
                    out[out_rows, out_columns] = _pick(block, rows, columns)
        return out

    def _stretches(self, axis: int, start: int, stop: int, scale: float) -> list[tuple[int, slice, np.ndarray]]:
        """For each block along an axis: its number, the part of the window that it fills, and from which pixels."""
        centres = (np.arange(start, stop) + 0.5) * scale
        index = np.floor((centres - self._mask.corner[axis]) / self._mask.scale[axis]).astype(np.int64)
        low, high = self._mask.extent[axis::2]
        inside = np.flatnonzero((index >= low) & (index < high) & (centres > 0) & (centres < self._shape[axis]))
        blocks, offsets = np.divmod(index[inside], self._mask.block[axis])
        cuts = [*np.flatnonzero(np.diff(blocks, prepend=-1)).tolist(), len(inside)]
        return [(int(blocks[a]), slice(inside[a], inside[b - 1] + 1), offsets[a:b]) for a, b in pairwise(cuts)]

    def _read_block(self, row: int, column: int) -> np.ndarray:
        values = self._mask.values(Window.tile(row, column, *self._mask.block).clip(Window.of(self._mask.source.shape)))
        if values.dtype == np.uint8:
            return self._look_up(np.arange(256)).take(values)
        return self._look_up(values)

    def _look_up(self, values: np.ndarray) -> np.ndarray:
        index = np.searchsorted(self._values[:-1], values)
        # A mask finer than its image has pixels that the scan did not look at.
        return self._positions[index] * (self._values[index] == values)
