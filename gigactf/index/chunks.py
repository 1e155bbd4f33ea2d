"""The counts and pixels that one task asks for: from the store where it has them, else from the image."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from gigactf.features import Codebook, Pyramid, Raster
from gigactf.features.cache import Cache
from gigactf.features.preview import read_preview
from gigactf.features.raster import WHOLE
from gigactf.grid import Window
from gigactf.index.store import IndexStore
from gigactf.shards import Place, Shard, ShardedArray, ShardWriter
from gigactf.smemm.tree import Tree

SHARED_BYTES = 48 << 20  # of counts that lie in the halo of another section


class ChunkReader:
    """It changes no store. Not for sharing between threads."""

    def __init__(self, pyramid: Pyramid, tree: Tree, codebook: Codebook, store: IndexStore | None = None) -> None:
        self.pyramid, self.tree, self.codebook, self.store = pyramid, tree, codebook, store
        self._shards: dict[tuple[str, int, int], Shard] = {}
        self._shared: Cache[tuple[int, Window], np.ndarray] = Cache(SHARED_BYTES, lambda counts: counts.nbytes)

    def counts(self, reduction: int, window: Window, shared: bool = False) -> np.ndarray:
        """The counts of a window of cells; one whole chunk, unless the reduction has a rim.

        They may run on past the image's edge. If `shared`, they will be asked for again.
        """
        if (counts := self._shared.get((reduction, window))) is not None:
            return counts
        array = self.store.levels[reduction] if self.store else None
        if array is None or (counts := self._stored(array, window)) is None:
            cell, rim = self.tree.cell(reduction), self.tree.rim(reduction)
            image = Window.of(self.pyramid.shape).reduced(reduction)
            around = window.grown(rim).times(cell).clip(image)
            counts = self.codebook.cell_counts(self.pyramid.read_patches(reduction, around), cell)
            counts = counts[window.within(around.reduced(cell))]
            self._computed(array, window, counts)
        return self._shared.put((reduction, window), counts) if shared else counts

    def pixels(self, window: Window) -> Raster:
        """A window of the image at the resolution of the labels."""
        array = self.store.pixels if self.store else None
        if array is not None and (stored := self._stored(array, window)) is not None:
            cover = stored[..., -1].astype(np.uint8)
            return Raster(stored[..., :-1], None if (cover == WHOLE).all() else cover)
        raster = self.pyramid.read_patches(self.tree.label_side, window)
        if array is not None and self._keeps(array):
            self._computed(array, window, np.dstack([raster.data, raster.full_cover()]))
        return raster

    def finish(self, section: Place) -> None:
        """Let go of a section's pixels, but for those in the halos of later sections."""
        reach = 2 * self.tree.halo(self.tree.top) * self.tree.leaf  # the rim is no wider than the halo
        self.pyramid.forget(Window.tile(*section, self.tree.section, self.tree.section).grown(-reach))

    def _keeps(self, array: ShardedArray) -> bool:
        return False

    def _computed(self, array: ShardedArray | None, window: Window, values: np.ndarray) -> None:
        """Called with what the store lacked."""

    def _stored(self, array: ShardedArray, window: Window) -> np.ndarray | None:
        window = window.clip(Window.of(array.shape))
        places = list(window.tiles(*array.chunk))
        # The middle first: if the task's own chunk is absent, no other shard is opened.
        if any(place not in self._shard(array, place) for place in (places[len(places) // 2], *places)):
            return None
        values = np.empty((*window.shape, array.shape[2]), array.dtype)
        for place in places:
            if (chunk := self._chunk(array, place)) is None:
                return None
            area = Window.tile(*place, *array.chunk)
            values[area.clip(window).within(window)] = chunk[area.clip(window).within(area)]
        return values

    def _chunk(self, array: ShardedArray, place: Place) -> np.ndarray | None:
        shard = self._shard(array, place)
        chunk = shard.get(place)
        # The task that owns the shard may have replaced it, and moved its chunks, since its table was read.
        return chunk if shard.unchanged() else None

    def _shard(self, array: ShardedArray, place: Place) -> Shard:
        key = array.path, place[0] // array.shard[0], place[1] // array.shard[1]
        if key not in self._shards:
            self._shards[key] = array.shard_of(*place)
        return self._shards[key]


class ChunkKeeper(ChunkReader):
    """It also adds to the store what it computes of one block, whose shards have no other writer."""

    store: IndexStore

    def __init__(self, pyramid: Pyramid, codebook: Codebook, store: IndexStore, block: Place) -> None:
        super().__init__(pyramid, store.tree, codebook, store)
        self._block, self._stack = block, ExitStack()
        self._writers: dict[str, ShardWriter] = {}

    @contextmanager
    def saving(self) -> Iterator[ChunkKeeper]:
        with self._stack:
            yield self

    def finish(self, section: Place) -> None:
        """First add the section to the preview, while its pixels are at hand."""
        if self._chunk(self.store.preview, section) is None:
            window = Window.tile(*section, self.tree.section, self.tree.section)
            self._put(self.store.preview, section, read_preview(self.pyramid, window, self.store.preview_factor))
        super().finish(section)

    def _keeps(self, array: ShardedArray) -> bool:
        return array.path in self.store.kept

    def _chunk(self, array: ShardedArray, place: Place) -> np.ndarray | None:
        return self._shard(array, place).get(place) if self._owns(array, place) else super()._chunk(array, place)

    def _computed(self, array: ShardedArray | None, window: Window, values: np.ndarray) -> None:
        if array is None or not self._keeps(array):
            return
        for place in window.tiles(*array.chunk):
            area = Window.tile(*place, *array.chunk).clip(Window.of(array.shape))
            if area.clip(window) == area and self._owns(array, place) and self._chunk(array, place) is None:
                self._put(array, place, values[area.within(window)])

    def _owns(self, array: ShardedArray, place: Place) -> bool:
        return (place[0] // array.shard[0], place[1] // array.shard[1]) == self._block

    def _put(self, array: ShardedArray, place: Place, values: np.ndarray) -> None:
        if array.path not in self._writers:
            self._writers[array.path] = self._stack.enter_context(self._shard(array, place).writing(keep=True))
        if place not in self._writers[array.path]:
            self._writers[array.path].put(place, values)
