"""Regions that resemble nothing in training."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gigactf.compiled import kernel
from gigactf.features.clusters import k_means

PROTOTYPES = 96
SLACK = 1.5  # in squared distance, beyond all but the oddest training nodes


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    prototypes: np.ndarray  # typical histograms of the top nodes in training
    reach: np.ndarray  # rows of a number of leading bins, and the squared distance over them that is still familiar
    fewest: np.ndarray  # one number: a node with fewer pixels is too noisy to judge

    @classmethod
    def fit(cls, histograms: np.ndarray, pixels: int, colours: int) -> NoveltyDetector:
        """From top nodes of `pixels` pixels.

        The first `colours` bins are judged alone too, since ink leaves the texture under it as it was.
        """
        tops = np.ascontiguousarray(histograms[:: len(histograms) // 8000 + 1])
        prototypes = k_means(tops.astype(np.float32), np.ones(len(tops)), min(PROTOTYPES, len(tops) // 8 + 1), 8)
        prototypes = np.rint(prototypes).astype(np.uint8)
        # A node's smallest share tells about how many pixels it has. Slivers would widen the reach many times.
        sizes = (255 / np.where(tops > 0, tops, 255).min(1)) ** 2
        sound = tops[sizes >= min(pixels // 2, np.median(sizes))]
        reach = [(n, SLACK * np.quantile(_distances(sound, prototypes, n, 0), 0.99)) for n in (colours, tops.shape[1])]
        return cls(prototypes, np.array(reach, np.int64), np.array([pixels // 2]))

    def familiar(self, histograms: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Which top nodes resemble something in training. Slivers are too noisy to tell, and pass."""
        near = [_distances(histograms, self.prototypes, bins, reach) <= reach for bins, reach in self.reach.tolist()]
        return (near[0] & near[1]) | (pixels < self.fewest[0])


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
