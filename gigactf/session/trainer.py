"""The preview's classifiers: members of the committee with which full training starts, on rows kept for each mark."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from threadpoolctl import threadpool_limits

from gigactf.annotations.base import Annotation, Example
from gigactf.annotations.placing import simple_parts
from gigactf.annotations.shapes import Canvas
from gigactf.grid import Window
from gigactf.session.marks import Mark
from gigactf.session.observer import Observer
from gigactf.smemm.nn.fixed_point import FixedPointLayers
from gigactf.smemm.tree import TOP
from gigactf.training.augment import Style
from gigactf.training.committee import Marked, Surroundings, fit_member, mean_probabilities
from gigactf.training.course import COLOUR, SPECTRAL_COLOUR
from gigactf.training.crops import Variation, marked_labels
from gigactf.training.folds import ByImage
from gigactf.training.survey import Site

MEMBERS = 2  # more would be late
ROWS, ROWS_A_MARK = 30_000, (4, 1500)  # to learn from at each coarsening; and the fewest and most that a mark gives
ROWS_A_CROP, VARIANTS = 300, 3
CROP = 16  # leaves


class Lesson(NamedTuple):
    """A mark to learn from."""

    stem: str
    mark: Mark
    position: int  # of its class, from 1


class Classifier:
    def __init__(self, marked: Marked, classes: int) -> None:
        rows, self._classes = np.arange(len(marked.marks)), classes
        self._members = [FixedPointLayers(fit_member(rows, classes, seed, marked)) for seed in range(MEMBERS)]
        self._taught = np.bincount(marked.marks, minlength=classes + 1)[1:, None] > 0

    def votes(self, seen: Surroundings) -> np.ndarray:
        """The mean of the members' probabilities, by class and label. A class without marks gets none."""
        return mean_probabilities(self._members, seen, self._classes) * self._taught


class Trainer:
    """Only marks that it has not met are read. One fit runs at a time."""

    def __init__(self, observer: Observer) -> None:
        self.observer, self.turn = observer, threading.RLock()
        self._rows: dict[int, dict[tuple[str, str], Marked | None]] = {}  # by coarsening, then stem and mark

    def fit(self, lessons: Sequence[Lesson], classes: int, coarsening: int) -> Classifier | None:
        """None unless two classes have marks on valid pixels."""
        quota = int(np.clip(ROWS // max(len(lessons), 1), *ROWS_A_MARK))
        with self.turn, threadpool_limits(1):  # threads only slow such small products down
            known, kept, parts = self._rows.get(coarsening, {}), {}, []
            for stem, mark, position in lessons:
                key = stem, mark.key
                rows = known[key] if key in known else self._sample(stem, mark, coarsening, quota)
                if rows is not None and len(rows.marks) > 2 * quota:  # from when there were fewer marks
                    rows = Marked(*(array[:quota].copy() for array in rows))
                kept[key] = rows
                if rows is not None:
                    parts.append([array[:quota] for array in rows._replace(marks=np.full_like(rows.marks, position))])
            self._rows[coarsening] = kept
            if not parts:
                return None
            marked = Marked(*map(np.concatenate, zip(*parts, strict=True)))
            return Classifier(marked, classes) if np.ptp(marked.marks) else None

    def _sample(self, stem: str, mark: Mark, coarsening: int, quota: int) -> Marked | None:
        """Rows in a random order, from crops that are recoloured as in full training."""
        observer, tree, image = self.observer, self.observer.tree, self.observer.images[stem]
        scale, side = observer.scales[stem] * coarsening, CROP * tree.leaf
        shape = mark.shape & shapely.box(0, 0, *image.shape[::-1])
        if shape.is_empty:
            return None
        rng = np.random.default_rng(np.frombuffer(shape.wkb, np.uint8).sum())  # a new name or id changes no row
        site = Site(Example(image, _OneMark(shape, image.shape)), scale, 0, ByImage(0))
        crops = min(math.ceil(quota / ROWS_A_CROP), 1 + int(2 * shape.length / (side * scale)))
        corners = np.maximum(_spots(shape, crops, rng) / scale - side / 2, 0) // tree.leaf * tree.leaf
        windows = [Window(y, x, y + side, x + side).clip(site.window) for x, y in corners.astype(int).tolist()]
        style = Style(tree.side(TOP), 0, SPECTRAL_COLOUR if observer.spectral else COLOUR, None)
        variation = Variation(observer.reading, side, VARIANTS, style)
        places = [(site, window) for window in windows]
        parts = marked_labels(places, int(rng.integers(1 << 62)), variation, textures=not observer.spectral)
        order = rng.permutation(sum(len(part.marks) for part in parts))[:quota]
        return Marked(*(np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True))) if len(order) else None


class _OneMark(Annotation):
    name = "a mark"

    def __init__(self, shape: Any, image_shape: tuple[int, int]) -> None:
        parts, _ = simple_parts(np.array([shape], object))
        self._canvas = Canvas(parts, np.ones(len(parts), int), image_shape)

    def raster(self, window: Window, scale: float = 1.0, brush: float = 1.0) -> np.ndarray:
        """A mark that is thinner than the labels of a far view takes those that it touches."""
        marks = self._canvas.paint(window, scale, brush, self._canvas.codes)
        return marks if marks.any() else self._canvas.paint(window, scale, brush, self._canvas.codes, touched=True)

    def census(self) -> np.ndarray:
        return self._canvas.count()


def _spots(shape: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """The x and y of random points in a shape; on its outline, where it is too thin to be hit."""
    points = rng.uniform(shape.bounds[:2], shape.bounds[2:], (100 * count, 2))
    inside = points[shapely.contains_xy(shape, *points.T)]
    return np.concatenate([inside, rng.permutation(shapely.get_coordinates(shape))])[:count]
