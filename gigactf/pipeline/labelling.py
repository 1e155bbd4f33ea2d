"""The quad-tree's work on one image. Whole runs and lazy windows, on threads or a cluster, all call `label`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gigactf import storage
from gigactf.archive import digest
from gigactf.classes import id_type, nodata_id
from gigactf.errors import GigactfError
from gigactf.features import Pyramid
from gigactf.features.pyramid import CACHE_BYTES, PATCH_BYTES, scaled_shape
from gigactf.grid import Window, ceil_div
from gigactf.index.chunks import ChunkKeeper, ChunkReader
from gigactf.index.sections import view_section
from gigactf.index.store import IndexStore, stored_block
from gigactf.pipeline.blocks import ImageWork, block_shape
from gigactf.pipeline.locks import exclusive
from gigactf.pipeline.note import Note
from gigactf.results.areas import PixelAreas, Tally
from gigactf.results.folder import FILES, FORMAT_VERSION, OWN_INDEX, PROBABILITIES, LeafPlane, ResultFolder
from gigactf.results.rasters import look_up
from gigactf.results.xarrays import COORDINATE_FILES
from gigactf.shards import Place
from gigactf.smemm.descent import Descent, enlarge
from gigactf.smemm.model import Smemm
from gigactf.sources import Source

Region = tuple[int, int, int, int]  # x, y, width and height in image pixels

STATE_BYTES = 1200  # about what the descent and the network hold for each leaf of a section


class Settings(NamedTuple):
    exhaustive: bool = False  # evaluate every node, to the same labels
    depth: int | None = None  # end the tree at this level
    region: Region | None = None  # the rest is no-data
    block: int | None = None  # the side of a task's square, in pixels of the model's grid
    effort: str | None = None  # by default the model's
    probabilities: bool = False  # also store those of all classes, by leaf


def plan_index(
    model: Smemm, image: Source, fingerprint: str, path: str, own: bool, block: int | None = None
) -> IndexStore:
    """An index that is there already, and not a result's `own`, decides the tasks, since each writes whole shards."""
    scale, section = model.scale_of(image), model.tree.section
    sections = Window.of(scaled_shape(image.shape, scale)).reduced(section).shape
    shape = block_shape(sections, image.info.striped)
    if block is not None:
        if block < 1:
            raise GigactfError(f"a block must be at least 1 pixel wide, not {block}")
        shape = min(ceil_div(block, section), sections[0]), min(ceil_div(block, section), sections[1])
    if not own and (existing := stored_block(path)):
        store = IndexStore.plan(path, image, fingerprint, scale, model.tree, model.codebook, existing, own)
        if store.is_claimed():
            return store
    return IndexStore.plan(path, image, fingerprint, scale, model.tree, model.codebook, shape, own)


def region_of(image: Source, region: Region | None, label_scale: float) -> Window:
    """The labels that cover a region given as x, y, width and height."""
    x, y, width, height = region or (0, 0, *image.shape[::-1])
    inside = Window(y, x, y + height, x + width).clip(Window.of(image.shape))
    if not inside.area:
        size = f"{image.shape[1]} x {image.shape[0]}"
        raise GigactfError(f"{image.name}: the region lies outside its {size} pixels; give X,Y,WIDTH,HEIGHT")
    return Window(int(inside.y0 / label_scale), int(inside.x0 / label_scale), *scaled_shape(inside[2:], label_scale))


@dataclass(frozen=True, eq=False)
class TreeWork(ImageWork):
    settings: Settings
    index: IndexStore
    depth: int  # T of the whole tree
    last_height: int  # where `settings.depth` ends it

    @classmethod
    def plan(cls, model: Smemm, image: Source, path: str, settings: Settings, index: str | None = None) -> TreeWork:
        """`path` is the result's folder, or empty for work that is not stored. Nothing is read or written yet."""
        tree, settings = model.tree, settings._replace(effort=model.effort_for(settings.effort))
        image, top = model.input_spec.match(image), model.automata[model.effort].top
        source = image.fingerprint()
        store = plan_index(model, image, source, index or storage.join(path, OWN_INDEX), index is None, settings.block)
        depth, label_scale = tree.depth(store.window.shape), tree.label_side * store.scale
        last_height = 0 if settings.depth is None else max(depth - settings.depth, 0)
        if last_height > top:
            raise GigactfError(
                f"{image.name}: depth {settings.depth} lies above the model's top height; "
                f"choose a depth from {max(depth - top, 1)} to {depth}"
            )
        region = region_of(image, settings.region, label_scale)
        choices = (
            settings.effort,
            settings.exhaustive,
            last_height,
            region,
            store.block,
            *[PROBABILITIES] * settings.probabilities,
        )
        fingerprint = digest(FORMAT_VERSION, source, model.fingerprint, store.scale, *choices)
        shape, classes = store.window.reduced(tree.label_side).shape, model.classes
        partial = last_height > 0 or region != region_of(image, None, label_scale)
        chunk, ids = tree.section // tree.label_side, (id_type(classes), nodata_id(classes))
        by_leaf = LeafPlane(tree.labels_per_leaf, len(classes)) if settings.probabilities else None
        folder = ResultFolder(
            path, fingerprint, shape, chunk, store.block, *ids, partial=partial, probabilities=by_leaf
        )
        areas = PixelAreas.of(image.shape, image.info.pixel_size, image.info.geo)
        return cls(image, source, classes, label_scale, folder, region, areas, settings, store, depth, last_height)

    @property
    def owns_index(self) -> bool:
        return self.index.path == storage.join(self.folder.path, OWN_INDEX)

    def estimate(self) -> dict[str, int]:
        index, tree = self.index, self.index.tree
        arrays = [array for array in (*index.levels.values(), index.pixels) if array is not None]
        section = index.window.clip(Window(0, 0, tree.section, tree.section))
        by_leaf = sum(index.groups) * (len(tree.windows) + 3) + STATE_BYTES
        return {
            "tasks": len(self.blocks()) + 1,
            "files": (len(self.blocks()) + 1) * (len(self.folder.planes) + len(arrays) + 1)
            + len(FILES)
            + COORDINATE_FILES
            + 1,
            "memory_bytes": min(CACHE_BYTES + PATCH_BYTES, 2 * index.window.area * index.bands)
            + section.reduced(tree.leaf).area * by_leaf,
            # Counts are uint16, and compress to under half.
            "disk_bytes": sum(math.prod(array.shape) for array in arrays if array.path in index.kept)
            + math.prod(self.folder.shape)
            + sum(math.prod(plane.shape) for plane in self.folder.planes.values()),
        }

    def holding_shared(self) -> AbstractContextManager[None]:
        return nullcontext() if self.owns_index else exclusive(self.index.path)

    def prepare(self) -> None:
        # Whichever may refuse comes first, so that a refusal destroys nothing.
        if not self.owns_index:
            self.index.prepare(replace=False)
        super().prepare()
        if self.owns_index:
            self.index.prepare(replace=True)

    def label(self, model: Smemm, block: Window, note: Note) -> Iterator[tuple[Place, Sequence[np.ndarray]]]:
        tree, side, counts = model.tree, self.folder.chunk, note.counts
        automaton = model.automata[model.effort_for(self.settings.effort)].ending_at(self.last_height)
        descent = Descent(
            tree,
            len(self.classes),
            model.scorer,
            automaton,
            model.calibration,
            model.novelty,
            self.settings.exhaustive,
            self.settings.probabilities,
        )
        # By the height that decided a leaf, plus 1; 0 is no-data.
        depths = np.array([0, *(max(self.depth - height, 1) for height in range(tree.top + 1))], np.uint8)
        pyramid = Pyramid(self.image, model.codebook.tone, self.index.scale)
        with self._chunks(model, pyramid, block) as chunks:
            for section in block.tiles(side, side):
                area = Window.tile(*section, side, side)
                leaves = block.clip(area).reduced(tree.labels_per_leaf)
                window = leaves.times(tree.labels_per_leaf)
                found = descent.run(*view_section(chunks, section, leaves), block.clip(area).relative_to(window))
                chunks.finish(section)
                counts["nodes_evaluated"] += int(found.nodes.sum())
                counts["leaves"] += int(np.count_nonzero(found.height))
                if found.gaps is not None:
                    note.tally -= self._tally_gaps(found.gaps, area)
                by_leaf = found.confidence, look_up(depths, found.height)
                planes = [found.labels, *(enlarge(plane, tree.labels_per_leaf) for plane in by_leaf)]
                if not found.labels.min():
                    planes[1:] = [plane * (found.labels > 0) for plane in planes[1:]]
                planes = [_in_chunk(plane, window, block.clip(area), area) for plane in planes]
                if found.probabilities is not None:
                    planes.append(_in_chunk(found.probabilities, leaves, leaves, area.reduced(tree.labels_per_leaf)))
                yield section, planes
        counts["pixels_decoded"] += pyramid.pixels_decoded

    def _chunks(self, model: Smemm, pyramid: Pyramid, block: Window) -> AbstractContextManager[ChunkReader]:
        """Work that is not stored writes nothing, but reads an index that it was given."""
        if not self.folder.path:
            return nullcontext(
                ChunkReader(pyramid, model.tree, model.codebook, None if self.owns_index else self.index)
            )
        self.index.check_claim()
        rows, columns = (self.folder.chunk * count for count in self.folder.block)
        return ChunkKeeper(pyramid, model.codebook, self.index, (block.y0 // rows, block.x0 // columns)).saving()

    def _tally_gaps(self, gaps: np.ndarray, area: Window) -> Tally:
        """What `tally` counts too much, since labels on the edge of the data also cover pixels that lack it."""
        middle = area.clip(Window.of(self.folder.shape))
        y, x = (middle.y0 + middle.y1) / 2, (middle.x0 + middle.x1) / 2
        each = 0.0 if self.areas is None else float(self.areas.at(y * self.label_scale, x * self.label_scale))
        pixels = gaps * self.index.scale**2
        return Tally.of_areas(pixels, pixels * each)

    def describe(self, model: Smemm, counts: Counter[str]) -> dict[str, Any]:
        leaves, nodes = ceil_div(counts["leaves"], 4**self.last_height), counts["nodes_evaluated"]
        return {
            "depth": self.depth - self.last_height,
            "full_depth": self.depth,
            "leaves": leaves,
            "labels_per_leaf": model.tree.labels_per_leaf,
            "nodes_evaluated": nodes,
            "efficiency": round(leaves / nodes, 2) if nodes else None,
            "model": {"fingerprint": model.fingerprint, **model.training["settings"]},
            "settings": self.settings._asdict(),
            "index": OWN_INDEX if self.owns_index else storage.public(self.index.path),
        }

    def preview(self, model: Smemm) -> tuple[np.ndarray, float]:
        return self.index.read_preview(), self.index.preview_factor * self.index.scale


def _in_chunk(values: np.ndarray, window: Window, wanted: Window, chunk: Window) -> np.ndarray:
    """The wanted part of the values of a window, from the chunk's corner on; 0 comes before it."""
    part = values[wanted.within(window)]
    if wanted[:2] != chunk[:2]:
        return np.pad(part, [(wanted.y0 - chunk.y0, 0), (wanted.x0 - chunk.x0, 0), *[(0, 0)] * (part.ndim - 2)])
    return np.ascontiguousarray(part)
