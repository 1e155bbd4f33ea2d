"""The quad-tree's work on one image. Whole runs and lazy windows, on threads or a cluster, all call `label`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gigactf import storage
from gigactf.archive import digest
from gigactf.classes import id_type, nodata_id
from gigactf.errors import GigactfError
from gigactf.features import Pyramid
from gigactf.features.pyramid import CACHE_BYTES, scaled_shape
from gigactf.grid import Window, ceil_div
from gigactf.index.integral import Integrals
from gigactf.index.store import BlockIndex, IndexStore
from gigactf.pipeline.blocks import ImageWork, Note, block_shape
from gigactf.results.areas import PixelAreas
from gigactf.results.folder import FILES, FORMAT_VERSION, OWN_INDEX, ResultFolder
from gigactf.shards import Place
from gigactf.smemm.descent import descend
from gigactf.smemm.model import Smemm
from gigactf.smemm.objective import LEAF_GATE
from gigactf.sources import Source

Region = tuple[int, int, int, int]  # x, y, width and height in image pixels


class Settings(NamedTuple):
    exhaustive: bool = False  # evaluate every node, to the same labels
    depth: int | None = None  # end the tree at this level
    region: Region | None = None  # the rest is no-data
    block: int | None = None  # the side of a task's square, in pixels of the model's grid


def plan_index(model: Smemm, image: Source, path: str, block: int | None = None) -> IndexStore:
    scale, section = model.intake.scale_of(image), model.tree.section
    sections = Window.of(scaled_shape(image.shape, scale)).reduced(section).shape
    shape = block_shape(sections, image.info.striped)
    if block is not None:
        if block < 1:
            raise GigactfError(f"a block must be at least 1 pixel wide, not {block}")
        shape = min(ceil_div(block, section), sections[0]), min(ceil_div(block, section), sections[1])
    return IndexStore.plan(path, image, scale, model.tree, model.codebook, shape)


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
        tree = model.tree
        store = plan_index(model, image, index or storage.join(path, OWN_INDEX), settings.block)
        depth, label_scale = tree.depth(store.window.shape), tree.leaf * store.scale
        last_height = 0 if settings.depth is None else max(depth - settings.depth, 0)
        if last_height > tree.top:
            raise GigactfError(
                f"{image.name}: depth {settings.depth} lies above the model's top height; "
                f"choose a depth from {max(depth - tree.top, 1)} to {depth}"
            )
        region, source = region_of(image, settings.region, label_scale), image.fingerprint()
        fingerprint = digest(
            FORMAT_VERSION, source, model.fingerprint, settings.exhaustive, last_height, region, store.block
        )
        shape, classes = store.window.reduced(tree.leaf).shape, model.classes
        folder = ResultFolder(
            path, fingerprint, shape, tree.section // tree.leaf, store.block, id_type(classes), nodata_id(classes)
        )
        areas = PixelAreas.of(image.shape, image.info.pixel_size, image.info.geo)
        return cls(image, source, classes, label_scale, folder, region, areas, settings, store, depth, last_height)

    @property
    def owns_index(self) -> bool:
        return self.index.path == storage.join(self.folder.path, OWN_INDEX)

    def estimate(self) -> dict[str, int]:
        counts = [math.prod(level.shape) for level in self.index.levels.values()]
        arrays = len(self.folder.planes) + len(counts) + 1
        section = self.index.window.clip(Window(0, 0, self.index.tree.section, self.index.tree.section))
        share = section.area / self.index.window.area
        features = section.reduced(self.index.tree.leaf).area * sum(self.index.groups) * len(self.index.tree.windows)
        return {
            "tasks": len(self.blocks()) + 1,
            "files": (len(self.blocks()) + 1) * arrays + len(FILES) + 1,
            "memory_bytes": int(
                min(CACHE_BYTES, 2 * self.index.window.area * self.index.bands) + 3 * max(counts) * share + features
            ),
            # Counts are uint16, and compress to under half.
            "disk_bytes": sum(counts) + 4 * math.prod(self.folder.shape),
        }

    def prepare(self) -> None:
        # Whichever may refuse comes first, so that a refusal destroys nothing.
        if not self.owns_index:
            self.index.prepare(replace=False)
        super().prepare()
        if self.owns_index:
            self.index.prepare(replace=True)

    def label(self, model: Smemm, block: Window, note: Note) -> Iterator[tuple[Place, Sequence[np.ndarray]]]:
        tree, network, side = model.tree, model.network, self.folder.chunk
        if self.last_height:
            network = replace(
                network, gate=np.where(np.arange(tree.top + 1) == self.last_height, LEAF_GATE, network.gate)
            )
        if self.folder.path:
            self.index.check_claim()
        pyramid = Pyramid(self.image, model.codebook.tone, self.index.scale)
        with BlockIndex(pyramid, tree, model.codebook, self.index if self.folder.path else None).saving() as index:
            for section in block.tiles(side, side):
                area = Window.tile(*section, side, side)
                shape = area.times(tree.leaf).clip(self.index.window).shape
                integrals = Integrals(tree, model.codebook.groups, shape, partial(index.counts, section))
                rows, columns = block.clip(area).within(area)
                leaves = Window(rows.start, columns.start, rows.stop, columns.stop)
                planes, nodes, gaps = descend(
                    network, model.trust, leaves, self.depth, integrals.observe, self.settings.exhaustive
                )
                index.finish(section)
                note["counts"]["nodes_evaluated"] += nodes
                if gaps.any():
                    self._discount(note, gaps * (tree.reductions[0] * self.index.scale) ** 2, area)
                yield section, list(planes)
        note["counts"]["pixels_decoded"] += pyramid.pixels_decoded

    def _discount(self, note: Note, pixels: np.ndarray, area: Window) -> None:
        """Leaves on the edge of the data count only their valid pixels."""
        note["sums"][1] -= pixels
        if self.areas is not None:
            middle = area.clip(Window.of(self.folder.shape))
            y, x = (middle.y0 + middle.y1) / 2, (middle.x0 + middle.x1) / 2
            note["sums"][2] -= pixels * self.areas.at(y * self.label_scale, x * self.label_scale)

    def describe(self, model: Smemm, counts: Counter[str]) -> dict[str, Any]:
        leaves, nodes = ceil_div(counts["labels"], 4**self.last_height), counts["nodes_evaluated"]
        return {
            "depth": self.depth - self.last_height,
            "full_depth": self.depth,
            "leaves": leaves,
            "nodes_evaluated": nodes,
            "efficiency": round(leaves / nodes, 2) if nodes else None,
            "model": {"fingerprint": model.fingerprint, "leaf": model.tree.leaf, **model.training["settings"]},
            "settings": self.settings._asdict(),
            "index": OWN_INDEX if self.owns_index else storage.public(self.index.path),
        }

    def preview(self, model: Smemm) -> tuple[np.ndarray, float]:
        return self.index.read_preview(), self.index.preview_factor * self.index.scale
