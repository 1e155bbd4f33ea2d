"""The images of a project as the preview's classifiers see them, with a bounded cache."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gigactf.features import Pyramid
from gigactf.features.cache import Cache
from gigactf.features.input_spec import InputSpec
from gigactf.features.pyramid import STEP, scaled_shape
from gigactf.features.raster import EMPTY
from gigactf.grid import Window
from gigactf.smemm.tree import OVERVIEW, ContextTree
from gigactf.sources import Source
from gigactf.training.augment import Crop
from gigactf.training.codebook_sample import fit_codebook
from gigactf.training.committee import Surroundings, surroundings
from gigactf.training.context import SPECTRAL_LEAF, is_spectral
from gigactf.training.crops import Reading, observe
from gigactf.training.survey import ENOUGH_LEAVES, LEAVES

BLOCK = 128  # the side, in labels, of what is observed and cached as one
FEW_LABELS = 2_000_000  # an image of no more is labelled on the model's grid at every zoom
CACHE_BYTES = 300 << 20
MARKED_SHARE = 0.25  # of the images, that the box around marks is expected to fill; training goes by that box


class Block(NamedTuple):
    seen: Surroundings
    valid: np.ndarray  # by row and column of its labels

    def size(self) -> int:
        return sum(array.nbytes for array in (*self.seen, self.valid))


class Observer:
    """A `coarsening` of 1 is the model's own grid, and far views use larger ones. Safe to share between threads."""

    def __init__(self, images: Mapping[str, Source], spec: InputSpec) -> None:
        self.images, self.spectral = images, is_spectral(spec)
        self.scales = {stem: spec.scale_of(image) for stem, image in images.items()}
        area = MARKED_SHARE * sum(Window.of(self.shape(stem, 1)).area for stem in images)
        leaves = (leaf for leaf in LEAVES if area >= ENOUGH_LEAVES * leaf**2)
        self.tree = ContextTree.of(SPECTRAL_LEAF if self.spectral else next(leaves, 1))
        self.reading = Reading(self.tree, fit_codebook(list(images.values()), list(self.scales.values()), paper=False))
        self._blocks: Cache[tuple[str, int, int, int], Block] = Cache(CACHE_BYTES, Block.size)
        self._guard = threading.Lock()

    def shape(self, stem: str, coarsening: int) -> tuple[int, int]:
        return scaled_shape(self.images[stem].shape, self.scales[stem] * coarsening)

    def label_scale(self, stem: str, coarsening: int) -> float:
        """The side of a label, in image pixels."""
        return self.scales[stem] * coarsening * self.tree.label_side

    def farthest_exact(self, stem: str) -> float:
        """The most image pixels to one of the screen at which a screenful of the model's own labels is quick."""
        if Window.of(self.shape(stem, 1)).reduced(self.tree.label_side).area <= FEW_LABELS:
            return math.inf
        return self.label_scale(stem, 1) / min(self.tree.label_side, 2)

    def coarsening_for(self, stem: str, reduction: float) -> int:
        """For a view of `reduction` image pixels to one of the screen."""
        coarsening = 1
        while coarsening * self.farthest_exact(stem) < reduction:
            coarsening *= STEP if self.tree.label_side > 1 else 2
        return coarsening

    def block(self, stem: str, coarsening: int, row: int, column: int) -> Block:
        key = stem, coarsening, row, column
        with self._guard:
            block = self._blocks.get(key)
        if block is None:
            block = self._observe(*key)
            with self._guard:
                block = self._blocks.get(key) or self._blocks.put(key, block)
        return block

    def _observe(self, stem: str, coarsening: int, row: int, column: int) -> Block:
        """With a halo of the cells that its labels see, and of those that their texture codes see."""
        tree, side = self.tree, self.tree.label_side
        pyramid = Pyramid(self.images[stem], self.reading.codebook.tone, self.scales[stem] * coarsening)
        window = Window.tile(row, column, BLOCK * side, BLOCK * side).clip(Window.of(pyramid.shape))
        around = window.grown(2 * tree.side(max(OVERVIEW, tree.observed[0]))).clip(Window.of(pyramid.shape))
        raster = pyramid.read(1, around)
        unmarked = np.zeros(around.reduced(side).shape, np.uint16)
        cells = observe(Crop(raster, unmarked, side), self.reading, None).cells
        seen, inner = surroundings(cells, not self.spectral), window.reduced(side).within(around.reduced(side))
        labels = np.arange(len(seen.pixels)).reshape(cells.image.shape[:2])[inner].ravel()
        used, cell_of = np.unique(seen.cell_of[labels], return_inverse=True)
        valid = raster.full_cover()[::side, ::side][inner] != EMPTY
        return Block(Surroundings(seen.pixels[labels], seen.cells[used], cell_of), valid)
