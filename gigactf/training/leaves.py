"""Labelled leaves with their ancestors: what the paper's model is trained and validated on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class LeafSet(NamedTuple):
    """Lists run by height, leaves first. Leaves are in tree order, so neighbours in the list share ancestors."""

    features: list[np.ndarray]  # nodes x features of uint8: 255 x the square root of each share
    parents: list[np.ndarray]  # positions in the height above; 0 at the top
    targets: np.ndarray  # leaves x classes: the share of each leaf that bears each label
    folds: np.ndarray  # the validation fold of each leaf

    def take(self, leaves: np.ndarray) -> LeafSet:
        """The set of these leaves, which are in increasing order."""
        features, parents, nodes = [], [], leaves
        for all_features, all_parents in zip(self.features, self.parents, strict=True):
            features.append(all_features.take(nodes, 0))
            nodes, positions = distinct(all_parents[nodes])
            parents.append(positions)
        return LeafSet(features, parents, self.targets[leaves], self.folds[leaves])


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, for values that are already sorted."""
    new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=new[1:])
    return values[new], np.cumsum(new) - 1


def join(sets: Sequence[LeafSet]) -> LeafSet:
    """One set of many. Their features are released on the way, so that memory does not double."""
    top = len(sets[0].features) - 1
    features, parents = [], []
    for height in range(top + 1):
        starts = np.cumsum([0] + [len(f.parents[height + 1]) if height < top else 0 for f in sets[:-1]])
        parents.append(np.concatenate([f.parents[height] + start for f, start in zip(sets, starts, strict=True)]))
        features.append(np.concatenate([f.features[height] for f in sets]))
        for part in sets:
            part.features[height] = features[-1][:0]
    return LeafSet(
        features, parents, np.concatenate([f.targets for f in sets]), np.concatenate([f.folds for f in sets])
    )
