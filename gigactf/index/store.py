"""An image's index on disk: a zarr group with an array of cell counts for each reduction, and a small preview.

A chunk holds the counts of its cells, which are the differences of its integral histogram and compress far better.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gigactf import ownership, storage
from gigactf.archive import digest
from gigactf.errors import StoreError
from gigactf.features import Codebook
from gigactf.features.preview import preview_factor
from gigactf.features.pyramid import scaled_shape
from gigactf.grid import Window
from gigactf.shards import ShardedArray, read_json, sweep, write_json
from gigactf.smemm.tree import ContextTree, Tree
from gigactf.sources import Source

FORMAT, FORMAT_VERSION = "gigactf-index", 2
NOT_COMPUTED = 65535  # no cell holds so many pixels
SMALLEST_STORED = 4  # counts of smaller cells take far more room than their pixels
SMALL_IMAGE = 1 << 22  # pixels; all of its index takes next to no room
ARRAYS = re.compile(r"preview|pixels-r\d+|(by-rows-|by-columns-)?r\d+-c\d+")


def read_header(path: str) -> dict[str, Any] | None:
    """The attributes of the index at `path`, if one is there."""
    header = (read_json(storage.join(path, "zarr.json")) or {}).get("attributes", {})
    if header.get("format") != FORMAT:
        return None
    if header["format_version"] > FORMAT_VERSION:
        raise StoreError(f"{storage.public(path)}: it has format version {header['format_version']}; upgrade gigactf")
    return header


@dataclass(frozen=True)
class IndexStore:
    path: str
    stamp: str  # of the image and of everything that its counts depend on; labels and weights are not among them
    image_shape: tuple[int, int]
    scale: float
    tree: Tree
    groups: tuple[int, ...]
    bands: int
    block: tuple[int, int]  # in sections: what one task writes
    preview_factor: int
    keeps_all: bool = True  # or only what is worth its room
    dtype: str = "uint8"  # of its pixels

    @classmethod
    def plan(
        cls,
        path: str,
        image: Source,
        fingerprint: str,
        scale: float,
        tree: Tree,
        codebook: Codebook,
        block: tuple[int, int],
        own: bool,
    ) -> IndexStore:
        """An index that is a result's `own` keeps less, unless the image is small or slow to read.

        `fingerprint` is the image's, which for an array takes a look at every pixel.
        """
        # Windows of histograms are counted as in format 1, so its indexes still serve their models.
        counting = 2 if isinstance(tree, ContextTree) else 1
        stamp = digest(counting, fingerprint, scale, tree.section, block, arrays=codebook.arrays())
        keeps_all = not own or Window.of(scaled_shape(image.shape, scale)).area <= SMALL_IMAGE or _is_slow(image)
        factor = preview_factor(image, scale, tree.section)
        groups, bands, dtype = codebook.groups, codebook.bands, np.dtype(codebook.dtype).name
        return cls(path, stamp, image.shape, scale, tree, groups, bands, block, factor, keeps_all, dtype)

    @property
    def window(self) -> Window:
        return Window.of(scaled_shape(self.image_shape, self.scale))

    @cached_property
    def levels(self) -> dict[int, ShardedArray]:
        """By reduction, finest first."""
        levels = {}
        for reduction in sorted(set(self.tree.reductions)):
            name, cell = f"r{reduction}-c{self.tree.cell(reduction)}", self.tree.cell(reduction)
            levels[reduction] = self._array(name, reduction, cell, sum(self.groups) + 1, "uint16", NOT_COMPUTED)
        return levels

    @cached_property
    def pixels(self) -> ShardedArray | None:
        """The bands at the resolution of the labels, and then their cover, for a scorer that sees them."""
        reduction = self.tree.label_side
        wanted = isinstance(self.tree, ContextTree) and self.keeps_all
        return self._array(f"pixels-r{reduction}", reduction, 1, self.bands + 1, self.dtype, 0) if wanted else None

    @cached_property
    def kept(self) -> set[str]:
        """The paths of the arrays that labelling adds to: always the overviews' counts."""
        if self.keeps_all:
            return {array.path for array in (*self.levels.values(), self.pixels) if array is not None}
        levels = self.levels.items()
        return {a.path for reduction, a in levels if reduction > 1 and self.tree.cell(reduction) >= SMALLEST_STORED}

    def _array(self, name: str, reduction: int, cell: int, depth: int, dtype: str, fill: int) -> ShardedArray:
        patch, shape = self.tree.patch(reduction), self.window.reduced(reduction * cell).shape
        across, chunk = self.tree.section // (patch * reduction), (patch // cell, patch // cell)
        shard = self.block[0] * across, self.block[1] * across
        return ShardedArray(storage.join(self.path, name), (*shape, depth), dtype, chunk, shard, self.stamp, fill)

    @cached_property
    def preview(self) -> ShardedArray:
        shape, side = self.window.reduced(self.preview_factor).shape, self.tree.section // self.preview_factor
        path = storage.join(self.path, "preview")
        return ShardedArray(path, (*shape, self.bands), "uint8", (side, side), self.block, self.stamp)

    def is_claimed(self) -> bool:
        return (read_header(self.path) or {}).get("stamp") == self.stamp

    def check_claim(self) -> None:
        if not self.is_claimed():
            raise StoreError(f"{storage.public(self.path)}: a worker cannot see this index; use storage that all share")

    def read_preview(self) -> np.ndarray:
        """Black where no block was labelled."""
        return self.preview.read(Window.of(self.preview.shape), strict=False)

    def prepare(self, replace: bool) -> None:
        """Make the store ready for writers. An index of something else is emptied if `replace`, or else refused."""
        name, header = storage.public(self.path), read_header(self.path)
        entries = [entry for entry in ownership.entries(self.path) if not entry.startswith(".")]
        if header is None and not all(map(self._is_our_array, entries)):
            raise StoreError(f"{name}: it exists and is not an index; choose another name")
        stale = header is None or header["stamp"] != self.stamp
        if header and stale and not replace:
            raise StoreError(
                f"{name}: it indexes another image, or serves a model trained on other images; "
                "build it again with 'gigactf index', or name another store"
            )
        sweep(self.path, shards=False)
        for entry in filter(ARRAYS.fullmatch, entries):
            sweep(storage.join(self.path, entry), shards=stale)
            if stale:
                storage.remove(storage.join(self.path, entry, "zarr.json"))
        for reduction, array in self.levels.items():
            array.create(reduction=reduction * self.scale, cell=self.tree.cell(reduction))
        if self.pixels is not None:
            self.pixels.create(reduction=self.tree.label_side * self.scale)
        self.preview.create(reduction=self.preview_factor * self.scale)
        if stale or replace:  # else queries go on with the cells that the index was built with
            self._write_header()

    def _is_our_array(self, entry: str) -> bool:
        """A run that is killed before it writes the header leaves such arrays."""
        if not ARRAYS.fullmatch(entry) or not storage.is_folder(path := storage.join(self.path, entry)):
            return False
        sweep(path, shards=False)
        return ownership.claim_on(path, ownership.ARRAY) is ownership.Claim.OURS

    def _write_header(self) -> None:
        finest = next(iter(self.levels))
        attributes = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "stamp": self.stamp,
            "height": self.image_shape[0],
            "width": self.image_shape[1],
            "groups": self.groups,
            "finest": storage.name_of(self.levels[finest].path),
            "cell": self.tree.cell(finest) * finest * self.scale,
            "section": self.tree.section // (self.tree.cell(finest) * finest),
        }
        write_json(
            storage.join(self.path, "zarr.json"), {"zarr_format": 3, "node_type": "group", "attributes": attributes}
        )


def stored_block(path: str) -> tuple[int, int] | None:
    """The sections that one task writes, in the index at `path` if one is there."""
    return None if read_header(path) is None else ShardedArray.open(storage.join(path, "preview")).shard


def _is_slow(image: Source) -> bool:
    """Whether reading pixels again takes several times as long as storing their counts."""
    codec = f"{image.info.format} {image.info.details.get('compression', '')}"
    return storage.is_remote(image.name) or "2000" in codec
