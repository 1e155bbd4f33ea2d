"""Regions that resemble nothing in training, by their distance from the nearest of some prototypes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gigactf.compiled import kernel
from gigactf.features.clusters import k_means
from gigactf.smemm.nodes import children
from gigactf.smemm.tree import COARSE, OVERVIEW

PROTOTYPES = 96
SLACK = 1.5  # in squared distance, beyond all but the oddest training nodes
MEAN_SLACK, LEAST_REACH = 7.0, 0.1  # the same for band values, of which a few marks show only part of the spread
FLOOR = 0.02  # no direction of the band values counts as narrower than this share of the widest, in variance
UNSEEN = 0.15  # a coarse node is looked into if this share of its pixels has colours that nothing marked has


class Novelty(NamedTuple):
    """What a detector finds at one height."""

    suspect: np.ndarray | None = None  # the nodes that it must see the children of
    height: int = 0
    unfamiliar: np.ndarray | None = None  # nodes of that height


@dataclass(frozen=True, eq=False)
class NoveltyDetector(ABC):
    """Its fields are arrays, as a model file holds them."""

    @abstractmethod
    def judge(self, view: Any, height: int, nodes: np.ndarray, top: int) -> Novelty:
        """Of nodes that have just been scored."""

    @abstractmethod
    def check(self, bins: int, bands: int) -> bool:
        """Whether the arrays fit a codebook."""


@dataclass(frozen=True, eq=False)
class TopNovelty(NoveltyDetector):
    """For the window scorer: it judges top nodes by their histograms."""

    prototypes: np.ndarray
    reach: np.ndarray  # rows of a number of leading bins, and the squared distance over them that is still familiar
    fewest: np.ndarray  # one number: a node with fewer pixels is too noisy to judge

    @classmethod
    def fit(cls, histograms: np.ndarray, pixels: int, colours: int) -> TopNovelty:
        """From nodes of `pixels` pixels.

        The first `colours` bins are judged alone too, since ink leaves the texture under it as it was.
        """
        nodes = np.ascontiguousarray(histograms[:: len(histograms) // 8000 + 1])
        prototypes = np.rint(_prototypes(nodes)).astype(np.uint8)
        # A node's smallest share tells about how many pixels it has. Slivers would widen the reach many times.
        sizes = (255 / np.where(nodes > 0, nodes, 255).min(1)) ** 2
        sound = nodes[sizes >= min(pixels // 2, np.median(sizes))]
        reach = [(n, SLACK * np.quantile(_distances(sound, prototypes, n, 0), 0.99)) for n in (colours, nodes.shape[1])]
        return cls(prototypes, np.array(reach, np.int64), np.array([pixels // 2]))

    def judge(self, view: Any, height: int, nodes: np.ndarray, top: int) -> Novelty:
        if height < top:
            return Novelty()
        odd = self.is_odd(view.histograms(height, nodes), view.coverage(height, nodes)[:, 0])
        return Novelty(None, height, nodes[odd])

    def is_odd(self, histograms: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Slivers are too noisy to tell, and pass."""
        far = [_distances(histograms, self.prototypes, bins, reach) > reach for bins, reach in self.reach.tolist()]
        return (far[0] | far[1]) & (pixels >= self.fewest[0])

    def check(self, bins: int, bands: int) -> bool:
        return (self.prototypes[:1].shape, self.reach.shape, self.fewest.shape) == ((1, bins), (2, 2), (1,))


@dataclass(frozen=True, eq=False)
class LeafNovelty(NoveltyDetector):
    """For the context scorer: it judges each leaf by its mean band values, against those of leaves that were marked.

    A leaf is no wider than a pen stroke, and a large region is as familiar as its leaves are. Coarse nodes, whose
    pixels are not at hand, are only suspected, by their histograms.
    """

    whitening: np.ndarray  # from band values to a space in which the marked leaves spread alike in all directions
    means: np.ndarray  # prototypes in that space, a column each
    mean_reach: np.ndarray  # one squared distance
    marked_colours: np.ndarray  # which bins of the first group occur in marked leaves
    prototypes: np.ndarray  # these three are as in TopNovelty, for the coarse nodes
    reach: np.ndarray
    fewest: np.ndarray

    @classmethod
    def fit(cls, means: np.ndarray, colours: np.ndarray, coarse: np.ndarray, pixels: int) -> LeafNovelty:
        """From marked leaves' means and their share of each colour, and any coarse nodes, of `pixels` pixels."""
        means = means[:: len(means) // 20000 + 1].astype(np.float32)
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(means.T, ddof=0)))
        whitening = (directions / np.sqrt(variances + FLOOR * variances.max() + 1)).astype(np.float32)
        prototypes = np.ascontiguousarray(_prototypes(means @ whitening).T)
        reach = MEAN_SLACK * np.quantile(_mean_distances(means, whitening, prototypes, 0.0), 0.99) + LEAST_REACH
        top = TopNovelty.fit(coarse, pixels, len(colours))
        return cls(whitening, prototypes, np.array([reach]), colours > 1e-4, top.prototypes, top.reach, top.fewest)

    def judge(self, view: Any, height: int, nodes: np.ndarray, top: int) -> Novelty:
        if height >= COARSE:
            cells = nodes if height == COARSE else children(nodes)
            histograms, coarse = view.histograms(COARSE, cells), TopNovelty(self.prototypes, self.reach, self.fewest)
            unseen = np.square(histograms[:, np.flatnonzero(~self.marked_colours)], dtype=np.int32).sum(1)
            odd = coarse.is_odd(histograms, view.coverage(COARSE, cells)[:, 0]) | (unseen > UNSEEN * 255**2)
            return Novelty(odd.reshape(len(nodes), -1).any(1))
        if height > OVERVIEW:  # all leaves below have their pixels now, wherever the descent stops
            leaves = children(children(nodes))
            means, whole = view.mean_values(leaves)
            far = _mean_distances(means, self.whitening, self.means, self.mean_reach[0])
            return Novelty(None, 0, leaves[(far > self.mean_reach[0]) & whole])
        return Novelty()

    def check(self, bins: int, bands: int) -> bool:
        shapes: Sequence[Any] = self.whitening.shape, self.means[:, :1].shape, self.mean_reach.shape
        fits = shapes == ((bands, bands), (bands, 1), (1,)) and self.marked_colours.shape <= (bins,)
        return fits and TopNovelty(self.prototypes, self.reach, self.fewest).check(bins, bands)


def _prototypes(points: np.ndarray) -> np.ndarray:
    return k_means(points.astype(np.float32), np.ones(len(points)), min(PROTOTYPES, len(points) // 8 + 1), 8)


@kernel
def _mean_distances(means: np.ndarray, whitening: np.ndarray, prototypes: np.ndarray, enough: float) -> np.ndarray:
    """As `_distances`, after whitening. The prototype that served the row before mostly serves again."""
    (bands, count), nearest = prototypes.shape, 0
    distances, point, totals = (
        np.empty(len(means), np.float32),
        np.empty(bands, np.float32),
        np.empty(count, np.float32),
    )
    for row in range(len(means)):
        total = np.float32(0)
        for j in range(bands):
            value = np.float32(0)
            for i in range(bands):
                value += means[row, i] * whitening[i, j]
            point[j] = value
            total += (value - prototypes[j, nearest]) ** 2
        if total > enough:
            totals[:] = 0
            for j in range(bands):
                for k in range(count):
                    totals[k] += (point[j] - prototypes[j, k]) ** 2
            for k in range(count):
                if totals[k] < total:
                    total, nearest = totals[k], k
        distances[row] = total
    return distances


@kernel
def _distances(features: np.ndarray, prototypes: np.ndarray, bins: int, enough: int) -> np.ndarray:
    """The squared distance of each row's first `bins` features to the nearest prototype, or to one within `enough`."""
    distances, prototype = np.full(len(features), 1 << 30, np.int64), 0
    for node in range(len(features)):
        for _ in range(len(prototypes)):  # from the one that served the node before
            total = np.int32(0)
            for i in range(min(bins, prototypes.shape[1])):
                gap = np.subtract(np.int32(features[node, i]), np.int32(prototypes[prototype, i]))
                total = np.add(total, np.multiply(gap, gap))
            distances[node] = min(distances[node], total)
            if total <= enough:
                break
            prototype = prototype + 1 if prototype + 1 < len(prototypes) else 0
    return distances
