"""Learning one layer: spatial maps, best-first growth of compositions, and merging of duplicates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gigactf.compiled import kernel
from gigactf.grid import ceil_div
from gigactf.parts import planes
from gigactf.parts.batches import Map, batches
from gigactf.parts.layer import Composition, Layer, outline, shape_of
from gigactf.parts.planes import Planes
from gigactf.parts.settings import Settings

VOTERS = 1000  # instances that vote in a spatial map, over all images
MAX_OVERLAP = 0.25  # the share of a new subpart's edges that may lie on the composition
SIGNIFICANCE = 3.0  # standard deviations by which a maximum exceeds chance
MIN_VOTES = 4
MIN_VOTERS = 8  # of each image
SAME_COVER = 0.7  # intersection over union at which two parts are one
SURPLUS = 1.5  # compositions grown for each one kept
MIN_CLEARANCE = 2  # pixels: closer edges come from the same spot of the image


class Votes(NamedTuple):
    maps: np.ndarray  # composition x dy x dx x part
    chance: np.ndarray  # composition x part: the votes a cell would get if parts lay anywhere in their image
    instances: np.ndarray
    voters: np.ndarray


@kernel
def _overlap(taken: np.ndarray, edges: np.ndarray, owners: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(steps)):
        for column in range(len(steps)):
            for k in range(len(edges)):
                y, x = edges[k, 0] + steps[row], edges[k, 1] + steps[column]
                if 0 <= y < taken.shape[0] and 0 <= x < taken.shape[1]:
                    out[row, column, owners[k]] += taken[y, x]


def overlaps(
    centres: Sequence[np.ndarray], others: Sequence[np.ndarray], steps: np.ndarray, clearance: int
) -> np.ndarray:
    """`[i, row, column, j]`: the share of outline j, moved by those `steps`, within `clearance` pixels of outline i."""
    sizes = [len(other) for other in others]
    edges, owners = np.concatenate(others)[:, 1:], np.repeat(np.arange(len(others)), sizes)
    out = np.zeros((len(centres), len(steps), len(steps), len(others)), np.float32)
    for centre, counts in zip(centres, out, strict=True):
        reach = np.abs(centre[:, 1:]).max() + clearance
        taken = np.zeros((2 * reach + 1, 2 * reach + 1), np.uint8)
        for y, x in (centre[:, 1:] + reach - clearance).tolist():
            taken[y : y + 2 * clearance + 1, x : x + 2 * clearance + 1] = 1
        _overlap(taken, edges + reach, owners, steps, counts)
    return out / np.array(sizes, np.float32)


def is_maximum(maps: np.ndarray) -> np.ndarray:
    """Whether no neighbour in a spatial map has more votes."""
    padded = np.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0)))
    rows = np.maximum(np.maximum(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
    return maps == np.maximum(np.maximum(rows[:, :, :-2], rows[:, :, 1:-1]), rows[:, :, 2:])


def distinct(shared: np.ndarray, order: Iterable[int]) -> list[int]:
    """The first in `order` of each cluster of parts that cover the same cells, given how many each pair shares."""
    areas = np.diag(shared)
    is_merged = areas == 0
    kept = []
    for part in order:
        if not is_merged[part]:
            kept.append(part)
            is_merged |= shared[part] >= SAME_COVER * (areas[part] + areas - shared[part])
    return kept


@dataclass(frozen=True)
class Growth:
    """How learned layer `level` (0 is L2) grows from the parts below it, which have the given outlines."""

    settings: Settings
    level: int
    outlines: Sequence[np.ndarray]

    def learn(self, images: Sequence[Planes], size: int, map: Map = map) -> list[Composition]:
        """At most `size` compositions, best first, from the instances of the parts below in each image."""
        tasks, samples = batches(images), max(ceil_div(VOTERS, len(images)), MIN_VOTERS)
        rounds = self.settings.subparts[self.level] - 1
        grown: list[Composition] = []
        best: list[Composition] = [((part, 0, 0),) for part in range(len(self.outlines))]
        for done in range(rounds):
            if not best:
                break
            votes = Votes(*total(map(partial(self.votes, Layer.of(best), samples), tasks)))
            best = self.extend(best, votes, ceil_div(round(SURPLUS * size) - len(grown), rounds - done))
            grown += best
        if not grown:
            return []
        (shared,) = total(map(partial(self.shared_cells, Layer.of(grown)), tasks))
        order = np.argsort(-np.diag(shared) * [len(parts) for parts in grown], kind="stable")
        return [grown[part] for part in distinct(shared, order)[:size]]

    def votes(self, layer: Layer, samples: int, images: Sequence[Planes]) -> Votes:
        """The spatial maps around each composition."""
        side, kinds = 2 * self.settings.radii[self.level] + 1, len(self.outlines)
        maps, chance = np.zeros((len(layer), side, side, kinds), np.int32), np.zeros((len(layer), kinds))
        instances, voters = np.zeros((2, len(layer)), np.int64)
        for below in images:
            found = layer.detect(below, self.settings.tolerance)
            found = planes.unshared(found, below, layer.subparts, self.settings.tolerance)
            planes.vote(found, below, samples, maps)
            counts = found.counts()
            chance += np.outer(counts, below.counts() / (below.layout.height * below.layout.width))
            instances += counts
            voters += np.minimum(counts, samples)
        return Votes(maps, chance, instances, voters)

    def maxima(self, parents: Sequence[Composition], votes: Votes) -> Iterator[tuple[int, ...]]:
        """Parent, part, dy and dx of the significant maxima that keep clear of their parent, the highest first."""
        radius, cell = self.settings.radii[self.level], self.settings.cell(self.level)
        steps = np.rint(np.arange(-radius, radius + 1) * cell).astype(np.int64)
        shapes = [outline(parent, self.outlines, cell) for parent in parents]
        maps = votes.maps * (overlaps(shapes, self.outlines, steps, max(round(cell), MIN_CLEARANCE)) <= MAX_OVERLAP)
        parent, row, column, part = np.nonzero(is_maximum(maps) & (maps > 0))
        heights = maps[parent, row, column, part]
        sampled = votes.voters[parent] / votes.instances[parent]
        seen, expected = heights * sampled, votes.chance[parent, part] * sampled
        is_significant = (seen >= MIN_VOTES) & (seen - expected > SIGNIFICANCE * np.sqrt(expected))
        table = np.stack([parent, part, row - radius, column - radius], axis=1)[is_significant]
        return (tuple(entry.tolist()) for entry in table[np.argsort(-heights[is_significant], kind="stable")])

    def extend(self, parents: Sequence[Composition], votes: Votes, count: int) -> list[Composition]:
        """The best `count` compositions with one more subpart."""
        # Without a quota, the children of the commonest parent would crowd out all other shapes.
        quota = [ceil_div(count, len(parents))] * len(parents)
        children: dict[frozenset, Composition] = {}
        for parent, part, dy, dx in self.maxima(parents, votes):
            if len(children) == count:
                break
            if quota[parent]:
                child = (*parents[parent], (part, dy, dx))
                if children.setdefault(shape_of(child), child) is child:
                    quota[parent] -= 1
        return list(children.values())

    def shared_cells(self, layer: Layer, images: Sequence[Planes]) -> tuple[np.ndarray]:
        """The cells that each pair of compositions both cover."""
        shared = np.zeros((len(layer), len(layer)), np.int64)
        for below in images:
            covered = planes.cover(layer.detect(below, self.settings.tolerance), layer.subparts)
            if not self.level:  # single pixels are too fine to show that two parts lie on one contour
                covered = planes.undersample(covered, self.settings.undersampling)
            shared += planes.common(covered, covered)
        return (shared,)


def total(results: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """The sum of each array over the tasks, in their order."""
    return [np.sum(terms, axis=0) for terms in zip(*results, strict=True)]
