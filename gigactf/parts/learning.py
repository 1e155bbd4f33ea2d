"""Learning a hierarchy: L2 from all classes together, the higher layers class by class."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from gigactf.errors import LabelError
from gigactf.grid import ceil_div
from gigactf.parts.batches import Deferred, Map
from gigactf.parts.edges import responses
from gigactf.parts.growth import Growth
from gigactf.parts.hierarchy import Hierarchy
from gigactf.parts.layer import Composition, Layer, edge_outlines, outline
from gigactf.parts.planes import Planes, undersample
from gigactf.parts.settings import Settings

MAX_VOCABULARY = 96  # spatial maps grow with its square


def learn_hierarchy(
    images: Iterable[np.ndarray],
    labels: ArrayLike | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    map: Map = map,
) -> Hierarchy:
    """Learn from uint8 grey images, which may be `Deferred`. Without labels they are one class.

    `map(function, tasks)` returns results in order; both arguments pickle, and the hierarchy does not depend on it.
    """
    settings, greys = settings or Settings(), Deferred.of(images)
    classes = sample(len(greys), labels, settings.max_images, seed)
    tasks = greys.take(np.concatenate(classes)).batches()
    peaks = [peak for batch in map(_peak_energies, tasks) for peak in batch if peak]
    base = Hierarchy(settings, float(np.median(peaks)) if peaks else 1.0)
    edges = [found for batch in map(partial(_edges, base), tasks) for found in batch]
    second = Growth(settings, 0, edge_outlines(settings.directions)).learn(edges, settings.parts[0], map)
    base = replace(base, layers=(Layer.of(second),))
    if len(settings.parts) == 1:
        return base

    ends = np.cumsum([len(members) for members in classes])
    by_class = [edges[end - len(members) : end] for members, end in zip(classes, ends, strict=True)]
    # Classes that all built on the commonest parts would all learn the same straight lines.
    counts = np.array(list(map(partial(_count_second, base), by_class))) + 1
    shares = counts / counts.sum(axis=1, keepdims=True)
    typical = np.argsort(-shares / shares.mean(axis=0), axis=1, kind="stable").tolist()
    branches = list(map(partial(_learn_class, base, len(classes)), list(zip(typical, by_class, strict=True))))
    return replace(base, layers=base.layers + _pool(branches, typical))


def sample(count: int, labels: ArrayLike | None, limit: int, seed: int) -> list[np.ndarray]:
    """The members of each class in order, the largest classes thinned at random to leave about `limit` in all."""
    labels = np.zeros(count) if labels is None else np.asarray(labels)
    if not count or labels.shape != (count,):
        raise LabelError(f"learning needs some images and a label for each, not {count} and {labels.size}")
    rng = np.random.default_rng(seed)
    classes = [rng.permutation(np.flatnonzero(labels == name)) for name in np.unique(labels)]
    sizes = np.array([len(members) for members in classes])
    most = bisect_right(range(1, count + 1), limit, key=lambda size: np.minimum(sizes, size).sum())
    return [np.sort(members[: max(most, 1)]) for members in classes]


def _peak_energies(images: Iterable[np.ndarray]) -> list[float]:
    return [float(responses(grey)[2].max()) for grey in images]


def _edges(base: Hierarchy, images: Iterable[np.ndarray]) -> list[Planes]:
    return [base.edges(grey) for grey in images]


def _count_second(base: Hierarchy, images: Sequence[Planes]) -> np.ndarray:
    return np.sum([base.layers[0].detect(edges, base.settings.tolerance).counts() for edges in images], axis=0)


def _learn_class(base: Hierarchy, classes: int, task: tuple[list[int], list[Planes]]) -> list[list[Composition]]:
    """One class's share of each layer above L2, from its order of the L2 parts and the edges of its images."""
    settings, (typical, images) = base.settings, task
    vocabulary = min(ceil_div(2 * settings.parts[1], 3 * classes), MAX_VOCABULARY)
    best, outlines = Layer(base.layers[0].subparts[typical]).compositions(), base.outlines()[0]
    branch = []
    for level in range(1, len(settings.parts)):
        below = Layer.of(best[:vocabulary])
        images = [undersample(below.detect(image, settings.tolerance), settings.undersampling) for image in images]
        outlines = [outline(parts, outlines, settings.cell(level - 1)) for parts in below.compositions()]
        best = Growth(settings, level, outlines).learn(images, ceil_div(settings.parts[level], classes))
        branch.append(best)
    return branch


def _pool(branches: Sequence[list[list[Composition]]], typical: list[list[int]]) -> tuple[Layer, ...]:
    """Join the classes' layers, with one copy of a part that several of them learned."""
    numbers = list(typical)  # of each class's parts in the pooled layer below
    layers = []
    for shares in zip(*branches, strict=True):
        pooled: dict[Composition, int] = {}
        for k, share in enumerate(shares):
            renamed = [[(numbers[k][part], dy, dx) for part, dy, dx in parts] for parts in share]
            numbers[k] = [pooled.setdefault((centre, *sorted(rest)), len(pooled)) for centre, *rest in renamed]
        layers.append(Layer.of(list(pooled)))
    return tuple(layers)
