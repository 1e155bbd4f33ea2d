"""Run the tasks that read places of the training images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gigactf.pipeline.executor import Executor, Job, raise_errors
from gigactf.training.crops import Reading
from gigactf.training.survey import Place, Survey

PLACES_A_TASK = 12
WIDE = 1 << 25  # pixels; a larger image in strips is read from the top down
PLAIN_SIDE = 64  # leaves

Found = TypeVar("Found")


class Sampler(NamedTuple):
    survey: Survey
    reading: Reading
    executor: Executor
    rng: np.random.Generator

    @property
    def plain_side(self) -> int:
        """Of the windows that are read as they are, in pixels of the model's grid."""
        tree = self.reading.tree
        return min(max(PLAIN_SIDE * tree.leaf, tree.side(tree.top)), tree.section)

    def draw(
        self, task: Callable[..., list[Found]], places: Sequence[Place], what: str = "", shared: Any = None
    ) -> list[Found]:
        """`task` takes some places, a seed and what is `shared`, by default the reading."""
        if any(site.example.image.info.striped and site.window.area > WIDE for site, _ in places):
            places = sorted(places, key=lambda place: (place[0].number, place[1].y0))
        groups = [list(places[start : start + PLACES_A_TASK]) for start in range(0, len(places), PLACES_A_TASK)]
        seeds = self.rng.integers(1 << 62, size=len(groups)).tolist()
        job = Job([partial(task, group, seed) for group, seed in zip(groups, seeds, strict=True)])
        return [
            found for part in raise_errors(self.executor.run([job], shared or self.reading, what)[0]) for found in part
        ]
