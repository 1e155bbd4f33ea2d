"""A tile's feature vector: the histograms of its parts, then by default those of its colours and textures."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gigactf.compiled import brief_kernel, kernel
from gigactf.errors import ImageError
from gigactf.features.codebook import MAX_CELL, Codebook
from gigactf.features.levels import to_bytes
from gigactf.features.raster import EMPTY, Raster, packed, shrink
from gigactf.parts.batches import Deferred, Map, batches
from gigactf.parts.hierarchy import Hierarchy
from gigactf.parts.histograms import REGIONS, Group, part_groups, part_histograms, spans
from gigactf.parts.learning import learn_hierarchy, sample
from gigactf.parts.settings import Settings
from gigactf.parts.stored import nest, reading, unnest
from gigactf.parts.tiles import Tile, as_pixels, brightness, conform, middle, mirror, type_name
from gigactf.sources.base import Pixels

CODEBOOK_TILES = 300
REDUCTIONS = (1, 2, 4)  # at which codes are counted over the whole tile
REGION_REDUCTIONS = (1, 2)  # and in the 3 x 3 regions too
CODE_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class TileFeatures:
    hierarchy: Hierarchy
    codebook: Codebook  # with `parts_only`, just its stretch to 8 bits is used
    hues: tuple[Codebook, ...]  # for the differences between neighbouring bands, whose texture grey does not show
    dtype: str
    parts_only: bool

    @classmethod
    def fit(
        cls,
        tiles: Iterable[Tile],
        labels: ArrayLike | None = None,
        parts_only: bool = False,
        settings: Settings | None = None,
        seed: int = 0,
        map: Map = map,
    ) -> TileFeatures:
        """See `learn_hierarchy` for the last three. `Deferred` tiles are read only inside its tasks."""
        tiles = Deferred.of(tiles)
        chosen = tiles.take(np.concatenate(sample(len(tiles), labels, CODEBOOK_TILES, seed)))
        ((codebook, hues, dtype),) = map(partial(_fit_codebooks, parts_only), [chosen])
        greys = tiles.through(middle).through(partial(_raster, codebook, dtype)).through(_grey)
        return cls(learn_hierarchy(greys, labels, settings, seed, map), codebook, hues, dtype, parts_only)

    @property
    def groups(self) -> list[Group]:
        """The columns of a vector, in order."""
        groups = part_groups(self.hierarchy)
        if not self.parts_only:
            for reduction in REDUCTIONS:
                groups.append(Group(f"codes{reduction}", self.codebook.bins, CODE_WEIGHT))
                if reduction in REGION_REDUCTIONS:
                    groups.append(Group(f"regions{reduction}", REGIONS * self.codebook.bins, CODE_WEIGHT))
            groups += [Group(f"hue{band}", hue.bins, CODE_WEIGHT) for band, hue in enumerate(self.hues)]
        return groups

    @property
    def columns(self) -> int:
        return sum(group.size for group in self.groups)

    def grey(self, tile: Tile) -> np.ndarray:
        """The image in which parts are sought."""
        return _grey(_raster(self.codebook, self.dtype, tile))

    def vector(self, tile: Tile) -> np.ndarray:
        raster = _raster(self.codebook, self.dtype, tile)
        parts = part_histograms(self.hierarchy, _grey(raster))
        if self.parts_only:
            return parts
        counts = []
        for reduction in REDUCTIONS:
            whole, regions = self._code_counts(shrink(raster, reduction))
            counts += [whole, regions] if reduction in REGION_REDUCTIONS else [whole]
        counts += [hue.histogram(band) for hue, band in zip(self.hues, _differences(raster), strict=True)]
        out = np.concatenate([parts, *counts], dtype=np.float32)
        _root_shares(out[len(parts) :], np.cumsum([0, *map(len, counts)]))
        return out

    def matrix(self, tiles: Iterable[Tile], map: Map = map, mirrored: bool = False) -> np.ndarray:
        """A float32 row for each tile, and then, if `mirrored`, one for the mirror image of each."""
        tiles = Deferred.of(tiles)
        out = np.empty((1 + mirrored, len(tiles), self.columns), np.float32)
        found = map(partial(self._vectors, mirrored), tiles.batches())
        for rows, vectors in zip(batches(range(len(tiles))), found, strict=True):
            out[:, rows] = vectors
        return out.reshape(len(out) * len(tiles), self.columns)

    def to_dict(self) -> dict[str, Any]:
        stored = {"dtype": self.dtype, "parts_only": self.parts_only, **nest("hierarchy", self.hierarchy.to_dict())}
        for number, codebook in enumerate((self.codebook, *self.hues)):
            stored |= nest(f"codebook{number}", codebook.arrays())
        return stored

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> TileFeatures:
        with reading("tile features"):
            hierarchy = Hierarchy.from_dict(unnest("hierarchy", stored))
            codebook = Codebook(**unnest("codebook0", stored))
            hues = tuple(Codebook(**unnest(f"codebook{number}", stored)) for number in range(1, min(codebook.bands, 3)))
            return cls(hierarchy, codebook, hues, stored["dtype"], stored["parts_only"])

    def _vectors(self, mirrored: bool, tiles: Deferred) -> np.ndarray:
        variants = ([tile, mirror(tile)] if mirrored else [tile] for tile in tiles)
        return np.stack([[self.vector(variant) for variant in each] for each in variants], axis=1)

    def _code_counts(self, raster: Raster) -> tuple[np.ndarray, np.ndarray]:
        """Over the tile and in each region, from 8 to 16 cells a side, which is enough to place the regions."""
        side = min(max(min(raster.data.shape[:2]) // 8, 1), MAX_CELL)
        cells = self.codebook.cell_counts(raster, 1 << side.bit_length() - 1)
        sums = np.empty((1 + REGIONS, self.codebook.bins), np.int64)
        _sum_cells(cells, spans(cells.shape[0]), spans(cells.shape[1]), sums)
        return sums[0], sums[1:].ravel()


@brief_kernel
def _sum_cells(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray, sums: np.ndarray) -> None:
    """The whole tile, then the regions."""
    for region in range(len(sums)):
        total, (down, across) = sums[region], divmod(region - 1, len(columns))
        for code in range(len(total)):
            total[code] = 0
        for y in range(cells.shape[0]):
            for x in range(cells.shape[1]):
                if not region or (rows[down, y] and columns[across, x]):
                    for code in range(len(total)):
                        total[code] += cells[y, x, code]


@brief_kernel
def _root_shares(counts: np.ndarray, ends: np.ndarray) -> None:
    """Replace each count by the square root of its share of its group."""
    for group in range(len(ends) - 1):
        total = 0.0
        for k in range(ends[group], ends[group + 1]):
            total += counts[k]
        for k in range(ends[group], ends[group + 1]):
            counts[k] = np.sqrt(counts[k] / max(total, 1.0))


def _fit_codebooks(parts_only: bool, tiles: Deferred) -> tuple[Codebook, tuple[Codebook, ...], str]:
    images = [middle(tile) for tile in tiles]
    if not any(image.valid is None or image.valid.any() for image in images):
        raise ImageError("the training tiles are all no-data or transparent; train on tiles that hold data")
    bands, dtype = 1 if parts_only else max(image.data.shape[2] for image in images), type_name(images[0])
    examples = [conform(image, bands, dtype) for image in images]
    codebook = Codebook.fit(examples)
    differences = zip(*(_differences(to_bytes(example, codebook.tone)) for example in examples), strict=True)
    return codebook, tuple(Codebook.fit(band) for band in differences), dtype


def _raster(codebook: Codebook, dtype: str, tile: Tile) -> Raster:
    return to_bytes(conform(as_pixels(tile), codebook.bands, dtype), codebook.tone)


def _valid(raster: Raster) -> np.ndarray | None:
    return None if raster.cover is None else raster.cover != EMPTY


def _grey(raster: Raster) -> np.ndarray:
    """No-data takes the mean grey, which keeps the edge along it as faint as one value can."""
    grey, valid = brightness(raster.data), _valid(raster)
    return grey if valid is None or not valid.any() else np.where(valid, grey, np.uint8(grey[valid].mean()))


@kernel
def _subtract(data: np.ndarray, out: np.ndarray) -> None:
    """`data` is pixels x bands."""
    for band in range(len(out)):
        for k in range(len(data)):
            out[band, k] = min(max(128 + 2 * (np.int32(data[k, band]) - np.int32(data[k, band + 1])), 0), 255)


def _differences(raster: Raster) -> list[Pixels]:
    """Red less green and green less blue, doubled since they are small."""
    height, width, bands = raster.data.shape
    out = np.empty((min(bands, 3) - 1, height * width), np.uint8)
    _subtract(packed(raster.data).reshape(-1, bands), out)
    return [Pixels(band.reshape(height, width, 1), _valid(raster)) for band in out]
