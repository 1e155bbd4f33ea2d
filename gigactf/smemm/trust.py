"""How far a label can be believed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gigactf.compiled import kernel
from gigactf.features.clusters import k_means

CURVE_POINTS = 24
PROTOTYPES = 96
SLACK = 1.5  # in squared distance, beyond all but the oddest training nodes


@dataclass(frozen=True, eq=False)
class Trust:
    curve: np.ndarray  # 2 x points: a label's lead, and how often such labels were right on held-out data
    prototypes: np.ndarray  # typical features of the top nodes in training
    reach: np.ndarray  # rows of a number of leading bins, and the squared distance over them that is still familiar
    fewest: np.ndarray  # one number: a node with fewer pixels is too noisy to judge

    @classmethod
    def fit(
        cls, leads: np.ndarray, right: np.ndarray, labelled: np.ndarray, tops: np.ndarray, pixels: int, colours: int
    ) -> Trust:
        """From each held-out leaf's lead and its right and labelled shares, and top nodes of `pixels` pixels.

        The first `colours` bins are judged alone too, since ink leaves the texture under it as it was.
        """
        groups = np.array_split(np.argsort(leads, kind="stable"), min(CURVE_POINTS, len(leads) // 30 + 1))
        points = np.array([(leads[g].mean(), right[g].sum() / labelled[g].sum()) for g in groups]).T
        rising = (np.maximum.accumulate(points[1]) + np.minimum.accumulate(points[1, ::-1])[::-1]) / 2
        tops = np.ascontiguousarray(tops[:: len(tops) // 8000 + 1])
        prototypes = k_means(tops.astype(np.float32), np.ones(len(tops)), min(PROTOTYPES, len(tops) // 8 + 1), 8)
        prototypes = np.rint(prototypes).astype(np.uint8)
        # A node's smallest share tells about how many pixels it has. Slivers would widen the reach many times.
        sizes = (255 / np.where(tops > 0, tops, 255).min(1)) ** 2
        sound = tops[sizes >= min(pixels // 2, np.median(sizes))]
        reach = [(n, SLACK * np.quantile(_distances(sound, prototypes, n), 0.99)) for n in (colours, tops.shape[1])]
        return cls(np.array([points[0], rising]), prototypes, np.array(reach, np.int64), np.array([pixels // 2]))

    def percent(self, best: np.ndarray, active: np.ndarray) -> np.ndarray:
        """The chance that each label is right, from 1 to 100. 0 is kept for the unfamiliar."""
        return np.maximum(np.interp(lead(best, active), *self.curve) * 100 + 0.5, 1).astype(np.uint8)

    def familiar(self, features: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Which top nodes resemble something in training. Slivers are too noisy to tell, and pass."""
        near = [_distances(features, self.prototypes, bins) <= reach for bins, reach in self.reach.tolist()]
        return np.all(near, 0) | (pixels < self.fewest[0])


def lead(best: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The best class's share of the confidence given out so far."""
    return best / np.maximum(1 - active, 1e-12)


@kernel
def _distances(features: np.ndarray, prototypes: np.ndarray, bins: int) -> np.ndarray:
    """The squared distance of each row's first `bins` features to the nearest prototype."""
    distances = np.full(len(features), 1 << 30, np.int64)
    for node in range(len(features)):
        for prototype in range(len(prototypes)):
            total = np.int32(0)
            for i in range(min(bins, prototypes.shape[1])):
                gap = np.subtract(np.int32(features[node, i]), np.int32(prototypes[prototype, i]))
                total = np.add(total, np.multiply(gap, gap))
            distances[node] = min(distances[node], total)
    return distances
