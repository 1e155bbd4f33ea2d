"""An image's index on disk: a zarr group with an array of cell counts for each reduction, and a small preview.

A chunk holds the counts of its cells, which are the differences of its integral histogram and compress far better.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gigactf import storage
from gigactf.archive import digest
from gigactf.errors import StoreError
from gigactf.features import Codebook, Pyramid
from gigactf.features.preview import preview_factor, read_preview
from gigactf.features.pyramid import scaled_shape
from gigactf.grid import Window
from gigactf.shards import Place, Shard, ShardedArray, ShardWriter, read_json, sweep, write_json
from gigactf.smemm.tree import Tree
from gigactf.sources import Source

FORMAT, FORMAT_VERSION = "gigactf-index", 1
NOT_COMPUTED = 65535  # no cell holds so many pixels
# Counts of smaller cells take far more room than their pixels, so labelling keeps them only for small images.
SMALLEST_STORED, SMALL_IMAGE = 4, 1 << 22
ARRAYS = re.compile(r"preview|(by-rows-|by-columns-)?r\d+-c\d+")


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

    @classmethod
    def plan(
        cls, path: str, image: Source, scale: float, tree: Tree, codebook: Codebook, block: tuple[int, int]
    ) -> IndexStore:
        stamp = digest(FORMAT_VERSION, image.fingerprint(), scale, tree.section, block, arrays=codebook.arrays())
        factor = preview_factor(image, scale, tree.section)
        return cls(path, stamp, image.shape, scale, tree, codebook.groups, codebook.bands, block, factor)

    @property
    def window(self) -> Window:
        return Window.of(scaled_shape(self.image_shape, self.scale))

    @cached_property
    def levels(self) -> dict[int, ShardedArray]:
        """By reduction, finest first."""
        levels = {}
        for reduction in sorted(set(self.tree.reductions)):
            cell, patch = self.tree.cell(reduction), self.tree.patch(reduction)
            across = self.tree.section // (patch * reduction)
            levels[reduction] = ShardedArray(
                storage.join(self.path, f"r{reduction}-c{cell}"),
                (*self.window.reduced(reduction * cell).shape, sum(self.groups) + 1),
                "uint16",
                (patch // cell, patch // cell),
                (self.block[0] * across, self.block[1] * across),
                self.stamp,
                NOT_COMPUTED,
            )
        return levels

    @cached_property
    def preview(self) -> ShardedArray:
        shape, side = self.window.reduced(self.preview_factor).shape, self.tree.section // self.preview_factor
        path = storage.join(self.path, "preview")
        return ShardedArray(path, (*shape, self.bands), "uint8", (side, side), self.block, self.stamp)

    def check_claim(self) -> None:
        if (read_header(self.path) or {}).get("stamp") != self.stamp:
            raise StoreError(f"{storage.public(self.path)}: a worker cannot see this index; use storage that all share")

    def read_preview(self) -> np.ndarray:
        """Black where no block was labelled."""
        return self.preview.read(Window.of(self.preview.shape), strict=False)

    def prepare(self, replace: bool) -> None:
        """Make the store ready for writers. An index of something else is emptied if `replace`, or else refused."""
        name, header = storage.public(self.path), read_header(self.path)
        entries = storage.list_folder(self.path)
        if header is None and any(not e.startswith(".") and not ARRAYS.fullmatch(e) for e in entries):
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
        for reduction, array in self.levels.items():
            array.create(reduction=reduction * self.scale, cell=self.tree.cell(reduction))
        self.preview.create(reduction=self.preview_factor * self.scale)


class BlockIndex:
    """The chunks of one block: from the store where it has them, else from pixels, and then into the store."""

    def __init__(
        self, pyramid: Pyramid, tree: Tree, codebook: Codebook, store: IndexStore | None, complete: bool = False
    ) -> None:
        self.pyramid, self.tree, self.codebook, self.store = pyramid, tree, codebook, store
        self._finest = 1 if complete or Window.of(pyramid.shape).area <= SMALL_IMAGE else SMALLEST_STORED
        self._open: dict[str, tuple[Shard, ShardWriter]] = {}
        self._stack = ExitStack()

    @contextmanager
    def saving(self) -> Iterator[BlockIndex]:
        with self._stack:
            yield self

    def counts(self, section: Place, reduction: int, row: int, column: int) -> np.ndarray:
        """The cell counts of a chunk, given by its place in the section."""
        patch, cell = self.tree.patch(reduction), self.tree.cell(reduction)
        across = self.tree.section // (patch * reduction)
        place = section[0] * across + row, section[1] * across + column
        window = Window.tile(*place, patch, patch).clip(Window.of(self.pyramid.shape).reduced(reduction))
        if self.store is not None:
            shard, writer = self._shard(self.store.levels[reduction], place)
            if (stored := shard.get(place)) is not None:
                return stored
        counts = self.codebook.cell_counts(self.pyramid.read(reduction, window), cell)
        if self.store is not None and cell >= self._finest:
            writer.put(place, counts)
        return counts

    def finish(self, section: Place) -> None:
        """Add the section to the preview while its pixels are at hand, then let go of them."""
        window = Window.tile(*section, self.tree.section, self.tree.section)
        if self.store is not None:
            shard, writer = self._shard(self.store.preview, section)
            if shard.get(section) is None:
                writer.put(section, read_preview(self.pyramid, window, self.store.preview_factor))
        self.pyramid.forget(window)

    def _shard(self, array: ShardedArray, place: Place) -> tuple[Shard, ShardWriter]:
        if array.path not in self._open:
            shard = array.shard_of(*place)
            self._open[array.path] = shard, self._stack.enter_context(shard.writing(keep=True))
        return self._open[array.path]
