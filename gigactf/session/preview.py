"""The labels that one state of the marks leads to, computed where they are looked at."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gigactf.classes import LabelClass
from gigactf.grid import Window
from gigactf.session.observer import BLOCK
from gigactf.session.trainer import Classifier, Lesson, Trainer


class Planes(NamedTuple):
    positions: np.ndarray  # n is `Preview.classes[n - 1]`, and 0 is no label
    confidence: np.ndarray  # the winner's share of the vote, in percent


class Preview:
    """It never changes: a label is the same in every window. Safe to share between threads."""

    def __init__(self, trainer: Trainer, classes: Sequence[LabelClass], lessons: Sequence[Lesson]) -> None:
        self.classes, self.observer = classes, trainer.observer
        self._trainer, self._lessons = trainer, lessons
        self._classifiers: dict[int, Classifier | None] = {}

    def label_scale(self, stem: str, coarsening: int = 1) -> float:
        """The side of a label, in image pixels."""
        return self.observer.label_scale(stem, coarsening)

    def shape(self, stem: str, coarsening: int = 1) -> tuple[int, int]:
        """The rows and columns of labels."""
        return Window.of(self.observer.shape(stem, coarsening)).reduced(self.observer.tree.label_side).shape

    def read(self, stem: str, window: Window, coarsening: int = 1) -> Planes:
        """A window of labels. The first call at each `coarsening` trains; above 1 the labels are rougher."""
        planes, window = np.zeros((2, *Window(*window).shape), np.uint8), Window(*window)
        classifier, every = self._classifier(coarsening), Window.of(self.shape(stem, coarsening))
        if classifier is None:
            return Planes(*planes)
        for place in window.clip(every).tiles(BLOCK, BLOCK):
            seen, valid = self.observer.block(stem, coarsening, *place)
            area = Window.tile(*place, BLOCK, BLOCK).clip(every)
            part = area.clip(window)
            labels = np.arange(area.area).reshape(area.shape)[part.within(area)].ravel()
            votes = classifier.votes(seen._replace(pixels=seen.pixels[labels], cell_of=seen.cell_of[labels]))
            found = np.stack([votes.argmax(0) + 1, np.maximum(np.rint(100 * votes.max(0)), 1)]).reshape(2, *part.shape)
            planes[:, *part.within(window)] = found * valid[part.within(area)]
        return Planes(*planes)

    def _classifier(self, coarsening: int) -> Classifier | None:
        if coarsening not in self._classifiers:
            with self._trainer.turn:
                if coarsening not in self._classifiers:
                    self._classifiers[coarsening] = self._trainer.fit(self._lessons, len(self.classes), coarsening)
        return self._classifiers[coarsening]
