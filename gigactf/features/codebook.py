"""The fitted rule that turns pixels into codes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gigactf.features import codes
from gigactf.features.clusters import k_means, nearest
from gigactf.features.levels import as_bytes, to_bytes, to_raster
from gigactf.features.raster import EMPTY, Raster, packed
from gigactf.grid import ceil_div
from gigactf.sources.base import Pixels

COLOURS = 64
GREY_DISCOUNT = 0.5
CHANNEL_BINS = 30
MAX_CELL = 128  # the count of a 256 px cell would not fit 16 bits
MAX_SAMPLES = 400_000


@dataclass(frozen=True, eq=False)
class Codebook:
    """Each pixel gets one code in each group of bins.

    The default groups are a joint colour codeword for each three bands, and a texture code at each of three
    radii. Without `limits` they are the paper's: equal-frequency bins of Y, U and V.
    """

    tone: np.ndarray  # by band, the values that become 0 and 255; then its median, if pixels are kept as levels
    tables: np.ndarray  # for each colour group or channel, its code by value
    limits: np.ndarray  # for each texture radius, the borders of the contrast classes

    def __post_init__(self) -> None:
        # Kernels index by these without checking, and they may come from a file.
        if len(self.limits):
            shape = ceil_div(self.bands, 3), 1 << 3 * codes.COLOUR_BITS
            fits = self.limits.shape == (len(codes.RADII), codes.CONTRASTS - 1) and self.tables.max() < COLOURS
        else:
            shape, fits = (self.bands, 256), True
        if not fits or self.tables.shape != shape or self.tables.dtype != np.uint8:
            raise ValueError("the tables do not fit the bands")

    @classmethod
    def fit(cls, samples: Sequence[np.ndarray | Pixels], paper: bool = False) -> Codebook:
        """Fit to images of rows x columns x bands, of which some pixel must be valid."""
        images = [s if isinstance(s, Pixels) else Pixels(s) for s in samples]
        tone = fit_tone(images)
        return cls.fit_rasters([to_bytes(image, tone) for image in images], tone, paper)

    @classmethod
    def fit_rasters(cls, rasters: Sequence[Raster], tone: np.ndarray, paper: bool = False) -> Codebook:
        """The same for pixels that `tone` has made bytes or levels."""
        rasters = [Raster(as_bytes(raster.data), raster.cover) for raster in rasters]
        if paper:
            return cls(tone, _fit_channels(rasters), np.empty((0, codes.CONTRASTS - 1), np.uint16))
        values = _covered(rasters, [r.data for r in rasters])
        tables = [_fit_colours(values[:, first : first + 3]) for first in range(0, values.shape[1], 3)]
        return cls(tone, np.stack(tables), _fit_contrasts(rasters))

    @property
    def bands(self) -> int:
        return self.tone.shape[1]

    @property
    def dtype(self) -> type:
        """Of the rasters that its tone gives."""
        return np.uint8 if len(self.tone) == 2 else np.uint16

    @cached_property
    def groups(self) -> tuple[int, ...]:
        if len(self.limits):
            return (COLOURS,) * len(self.tables) + (codes.TEXTURE_BINS,) * len(self.limits)
        return tuple(int(table.max()) + 1 for table in self.tables)

    @cached_property
    def bins(self) -> int:
        return sum(self.groups)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum((0, *self.groups[:-1]))

    def arrays(self) -> dict[str, np.ndarray]:
        """What `Codebook(**arrays)` takes."""
        return {"tone": self.tone, "tables": self.tables, "limits": self.limits}

    def cell_counts(self, raster: Raster, cell: int) -> np.ndarray:
        """uint16 counts by cell row, cell column and bin, then one more bin of the pixels that are not whole.

        `cell` is a power of two up to MAX_CELL. Texture codes repeat the raster's edge, so they depend on nothing
        outside it.
        """
        data = packed(as_bytes(raster.data))
        height, width, bands = data.shape
        if bands != self.bands or cell > MAX_CELL or cell & (cell - 1):
            raise ValueError(f"cannot count {bands} bands of {data.dtype} in cells of {cell}")
        counts = np.empty((ceil_div(height, cell), ceil_div(width, cell), self.bins + 1), np.uint16)
        if len(self.limits):
            planes = codes.rich_codes(data, packed(self.tables), packed(self.limits))
        else:
            planes = codes.channel_codes(data, packed(self.tables))
        shift = cell.bit_length() - 1
        codes.count_cells(planes, self._starts, width, shift, counts)
        if raster.cover is not None:
            codes.discount_gaps(planes, self._starts, packed(raster.cover), shift, counts)
        return counts

    def histogram(self, pixels: Pixels) -> np.ndarray:
        """The count of each bin over the valid pixels of one image."""
        return self.cell_counts(to_raster(pixels, self.tone), MAX_CELL).sum((0, 1), dtype=np.int64)[:-1]


def _thin(values: np.ndarray, count: int) -> np.ndarray:
    return values[:: ceil_div(len(values), count) | 1]  # an odd stride does not fall in step with rows


def _covered(rasters: Sequence[Raster], planes: Sequence[np.ndarray]) -> np.ndarray:
    """A bounded sample of the values of `planes` where their rasters have data."""
    share = ceil_div(MAX_SAMPLES, len(rasters))
    chosen = []
    for raster, plane in zip(rasters, planes, strict=True):
        rows, columns = np.divmod(_thin(np.flatnonzero(raster.full_cover() != EMPTY), share), plane.shape[1])
        chosen.append(plane[rows, columns])
    return np.concatenate(chosen)


def fit_tone(images: Sequence[Pixels], levels: bool = False) -> np.ndarray:
    """For each band, the values that become 0 and 255; and for `levels` of pixels that are not bytes, its median."""
    bands = images[0].data.shape[2]
    if images[0].data.dtype == np.uint8:
        return np.repeat(np.array([[0], [255]], np.float32), bands, 1)
    values = _covered([Raster(*image) for image in images], [image.data for image in images]).astype(np.float64)
    values = np.where(np.isfinite(values), values, np.nan)
    values[:, np.isnan(values).all(0)] = 0  # a band that is missing everywhere
    low, high, median = np.nanquantile(values, [0.002, 0.998, 0.5], axis=0)
    high = np.where(high > low, high, low + np.maximum(np.abs(low), 1))
    return np.array([low, high, median] if levels else [low, high], np.float32)


def _fit_channels(rasters: Sequence[Raster]) -> np.ndarray:
    identity = np.tile(np.arange(256, dtype=np.uint8), (rasters[0].data.shape[2], 1))
    channels = [np.moveaxis(codes.channel_codes(packed(r.data), identity), 0, 2) for r in rasters]
    borders = np.quantile(_covered(rasters, channels), np.arange(1, CHANNEL_BINS) / CHANNEL_BINS, 0, method="lower")
    return np.array([np.searchsorted(np.unique(b), np.arange(256)) for b in borders.T], np.uint8)


def _fit_colours(values: np.ndarray) -> np.ndarray:
    """k-means over the colours that occur, as a table of the nearest centre for every colour."""
    shape = (1 << codes.COLOUR_BITS,) * values.shape[1]
    every = np.indices(shape, np.float32).reshape(len(shape), -1).T
    # Materials differ by hue, and light by brightness: distances along grey count for less.
    every -= every.mean(1, keepdims=True) * (GREY_DISCOUNT if len(shape) > 1 else 0)
    keys, counts = np.unique(np.ravel_multi_index((values >> (8 - codes.COLOUR_BITS)).T, shape), return_counts=True)
    # Square roots keep glass or sea, which may be most of an image, from taking most of the centres.
    centres = k_means(every[keys], np.sqrt(counts), COLOURS)
    table = np.zeros(1 << 3 * codes.COLOUR_BITS, np.uint8)
    table[: len(every)] = nearest(every, centres)
    return table


def _fit_contrasts(rasters: Sequence[Raster]) -> np.ndarray:
    greys = [codes.padded_grey(packed(r.data)).astype(np.int16) for r in rasters]

    def contrast(grey: np.ndarray, radius: int) -> np.ndarray:
        def moved(dy: int, dx: int) -> np.ndarray:
            return grey[codes.PAD + dy : len(grey) - codes.PAD + dy, codes.PAD + dx : grey.shape[1] - codes.PAD + dx]

        steps = (-radius, 0, radius)
        return np.array([np.abs(moved(dy, dx) - moved(0, 0)) for dy in steps for dx in steps]).sum(0, np.int16)

    limits = []
    for radius in codes.RADII:
        values = _covered(rasters, [contrast(grey, radius) for grey in greys])
        # Weighing by strength keeps flat glass or sea from taking every class.
        mass = np.cumsum(np.bincount(values) * np.sqrt(np.arange(values.max() + 1)))
        limits.append(np.searchsorted(mass, mass[-1] * np.array([0.1, 0.35, 0.7])))
    return np.array(limits, np.uint16)
