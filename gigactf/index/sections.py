"""One section as its scorer sees it. Each chunk is read when a node first needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gigactf.compiled import brief_kernel
from gigactf.grid import Window
from gigactf.index.cells import Cells, Layout
from gigactf.index.chunks import ChunkReader
from gigactf.index.integral import Integrals
from gigactf.shards import Place
from gigactf.smemm.scorer import View
from gigactf.smemm.tree import COARSE, CONTEXT_REACH, OVERVIEW, TOP, ContextTree


class SectionView(NamedTuple):
    """The arguments of `Descent.run`."""

    view: View
    wanted: Window
    walked: Callable[[int], Window]


def view_section(chunks: ChunkReader, section: Place, leaves: Window) -> SectionView:
    """For labelling a window of the image's leaves that lies in the section."""
    tree = chunks.tree
    side, image = tree.section // tree.leaf, Window.of(chunks.pyramid.shape)
    area = Window.tile(*section, side, side)
    if isinstance(tree, ContextTree):
        # Nodes see each other, so all of the section that can change the wanted leaves is walked.
        reach = leaves.grown(CONTEXT_REACH).reduced(1 << TOP).times(1 << TOP).clip(image.reduced(tree.leaf))
        corner = area.grown(1 << TOP)
        return SectionView(
            _SectionCells(chunks, tree, area, area.grown(tree.halo(COARSE)).clip(reach), corner),
            leaves.relative_to(corner),
            lambda height: area.grown(tree.halo(height)).clip(reach).relative_to(corner),
        )

    def counts(reduction: int, row: int, column: int) -> np.ndarray:
        across, cells = tree.section // (tree.patch(reduction) * reduction), tree.chunk(reduction)
        return chunks.counts(
            reduction, Window.tile(section[0] * across + row, section[1] * across + column, cells, cells)
        )

    wanted, shape = leaves.relative_to(area), area.times(tree.leaf).clip(image).shape
    return SectionView(Integrals(tree, chunks.codebook.groups, shape, counts), wanted, lambda _: wanted)


class _SectionCells(Cells):
    """The windows are in the image's leaves. Only `observed` is filled, and the grids start where `corner` does."""

    def __init__(
        self, chunks: ChunkReader, tree: ContextTree, section: Window, observed: Window, corner: Window
    ) -> None:
        self._chunks, self._section, self._observed, self._corner = chunks, section, observed, corner
        _, _, rows, columns = self._observed.relative_to(corner).reduced(1 << TOP).times(2)
        super().__init__(tree, Layout.of(chunks.codebook), (rows, columns))
        self.extent = Window.of(chunks.pyramid.shape).relative_to(corner.times(tree.leaf))[2:]
        self._loaded: set[tuple[int, int, int]] = set()

    def load(self, height: int, nodes: np.ndarray) -> None:
        tree, reduction = self.tree, self.tree.reductions[height]
        section, corner, observed = (w.reduced(1 << height) for w in (self._section, self._corner, self._observed))
        side, rim = tree.patch(reduction) * reduction // tree.side(height), tree.rim(reduction)
        # With a rim any window can be counted, so the halo is read together with the section's chunk beside it.
        chunks = (section.clip(observed) if rim else observed).reduced(side)
        touched = _chunks_touched(nodes, corner.y0, corner.x0, side, *chunks)
        for row, column in (np.argwhere(touched) + chunks[:2]).tolist():
            if (height, row, column) in self._loaded:
                continue
            self._loaded.add((height, row, column))
            window = Window.tile(row, column, side, side)
            outer = row == chunks.y0, column == chunks.x0, row == chunks.y1 - 1, column == chunks.x1 - 1
            if rim:
                window = Window(*(far if out else near for near, far, out in zip(window, observed, outer, strict=True)))
            part = window.clip(observed)
            if height in tree.observed:
                counts = self._chunks.counts(
                    reduction, window, shared=not rim and window.clip(section.grown(-1)) != window
                )
                self.put_counts(height, part.relative_to(corner), counts[part.within(window)])
            if height == OVERVIEW:
                self._load_pixels(part.times(2 * tree.labels_per_leaf))

    def _load_pixels(self, window: Window) -> None:
        window = window.clip(Window.of(self._chunks.pyramid.shape).reduced(self.tree.label_side))
        self.put_pixels(window.relative_to(self._corner.times(self.tree.labels_per_leaf)), self._chunks.pixels(window))


@brief_kernel
def _chunks_touched(
    nodes: np.ndarray, top: int, left: int, side: int, y0: int, x0: int, y1: int, x1: int
) -> np.ndarray:
    """Which of a window of chunks hold a node, or are the nearest to one. Node (0, 0) is cell (top, left)."""
    touched, shift = np.zeros((y1 - y0, x1 - x0), np.bool_), int(np.log2(side))
    for node in range(len(nodes)):
        row, column = (nodes[node, 0] + top) >> shift, (nodes[node, 1] + left) >> shift
        touched[min(max(row, y0), y1 - 1) - y0, min(max(column, x0), x1 - 1) - x0] = True
    return touched
