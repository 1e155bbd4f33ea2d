"""How many leaves to draw from the labelled images, and the tasks that draw them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from gigactf.features import Codebook
from gigactf.grid import ceil_div
from gigactf.pipeline.executor import Executor, Job, raise_errors
from gigactf.smemm.adam import BATCH
from gigactf.smemm.forest import Forest, join
from gigactf.smemm.tree import Tree
from gigactf.training.places import Place, Survey
from gigactf.training.samples import Sampling, sample

CROP = 64  # leaves a side
VARIED_AREA = 1_200_000_000  # pixels to alter and code; this bounds the time
VARIED_BYTES = 330_000_000  # of the features of their leaves; this bounds the memory
MAX_CROPS, MIN_CROPS = 2400, 96
REPEATS = 40  # the most times that a labelled leaf is drawn
VARIANTS = 3
CROPS_A_TASK = 12
WIDE = 1 << 25  # pixels; a larger image in strips is read from the top down
BALANCE = 0.5
STEPS = (300, 2400)
PLAIN_AREA, PLAIN_LEAVES = 200_000_000, 60_000


class Gatherer:
    def __init__(
        self, survey: Survey, tree: Tree, codebook: Codebook, classes: int, seed: int, executor: Executor
    ) -> None:
        self.survey, self.tree, self.seed, self.executor = survey, tree, seed, executor
        self.sampling = Sampling(tree, codebook, classes, step=max(tree.leaf // 4, 1))
        self.rng = np.random.default_rng(seed)
        self.side = min(max(CROP * tree.leaf, tree.side(tree.top)), tree.section)
        self.labelled_leaves = survey.pixels.sum() / tree.leaf**2

    @property
    def steps(self) -> int:
        """How long to train. Few labels are soon learnt, but a large image needs its borders found cheaply too."""
        leaves = sum(site.window.area for site in self.survey.sites) / self.tree.leaf**2
        return int(np.clip(max(4 * math.sqrt(self.labelled_leaves), math.sqrt(leaves) / 2), *STEPS))

    def varied(self) -> Forest:
        """Leaves of altered crops, with rare classes drawn more often than their area would have it."""
        length = self.sampling.codebook.bins * len(self.tree.windows)
        leaves = min(VARIED_BYTES // length, REPEATS * self.labelled_leaves, self.steps * BATCH)
        area = np.mean([min(site.window.area, self.side**2) for site in self.survey.sites])
        # A crop of a few strokes holds few labels, so their count decides too.
        wanted = REPEATS * self.survey.crops_to_cover(self.side)
        crops = max(min(wanted, MAX_CROPS, VARIED_AREA / area / math.ceil(self.sampling.codebook.bands / 4)), MIN_CROPS)
        sampling = self.sampling._replace(variants=VARIANTS, quota=max(math.ceil(leaves / crops), 64))
        places = self.survey.scattered(math.ceil(crops / VARIANTS), self.side, sampling.step, BALANCE, self.rng)
        return self._draw(sampling, places, "Sampling")

    def plain(self, fold: int | None = None, part: float = 1) -> Forest | None:
        """Leaves of the images as they are, in proportion to area: of one fold, or of all."""
        area = int(PLAIN_AREA * part)
        places, pixels = self.survey.tiled(self.side, fold, area, self.rng)
        share = PLAIN_LEAVES * part * self.tree.leaf**2 / max(pixels, 1)
        forest = self._draw(self.sampling._replace(share=share, fold=fold), places, "") if places else None
        return forest if forest and len(forest.targets) else None

    def _draw(self, sampling: Sampling, places: Sequence[Place], what: str) -> Forest:
        tasks = ceil_div(len(places), CROPS_A_TASK)
        seeds = self.rng.integers(1 << 62, size=tasks).tolist()
        if any(site.example.image.info.striped and site.window.area > WIDE for site, _ in places):
            places = sorted(places, key=lambda place: (place[0].first_fold, place[1].y0))
        groups = [list(places[start : start + CROPS_A_TASK]) for start in range(0, len(places), CROPS_A_TASK)]
        job = Job([partial(sample, group, seed) for group, seed in zip(groups, seeds, strict=True)])
        return join(raise_errors(self.executor.run([job], sampling, what)[0]))
