"""Labelled leaves with their ancestors: what a model is trained and validated on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RUN = 4  # neighbouring leaves are drawn together, since they share their ancestors


class Forest(NamedTuple):
    """Lists run by height, leaves first. Leaves are in tree order, so neighbours in the list share ancestors."""

    features: list[np.ndarray]  # nodes x features of uint8: 255 x the square root of each share
    parents: list[np.ndarray]  # positions in the height above; 0 at the top
    targets: np.ndarray  # leaves x classes: the share of each leaf that bears each label
    folds: np.ndarray  # the validation fold of each leaf

    def take(self, leaves: np.ndarray) -> Forest:
        """The forest of these leaves, which are in increasing order."""
        features, parents, nodes = [], [], leaves
        for all_features, all_parents in zip(self.features, self.parents, strict=True):
            features.append(all_features.take(nodes, 0))
            nodes, positions = distinct(all_parents[nodes])
            parents.append(positions)
        return Forest(features, parents, self.targets[leaves], self.folds[leaves])

    def ancestors(self) -> list[np.ndarray]:
        """For each height, the node above each leaf."""
        nodes = [np.arange(len(self.targets))]
        for parents in self.parents[:-1]:
            nodes.append(parents[nodes[-1]])
        return nodes


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, for values that are already sorted."""
    new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=new[1:])
    return values[new], np.cumsum(new) - 1


def join(forests: Sequence[Forest]) -> Forest:
    """One forest of many. Their features are released on the way, so that memory does not double."""
    top = len(forests[0].features) - 1
    features, parents = [], []
    for height in range(top + 1):
        starts = np.cumsum([0] + [len(f.parents[height + 1]) if height < top else 0 for f in forests[:-1]])
        parents.append(np.concatenate([f.parents[height] + start for f, start in zip(forests, starts, strict=True)]))
        features.append(np.concatenate([f.features[height] for f in forests]))
        for forest in forests:
            forest.features[height] = features[-1][:0]
    return Forest(
        features, parents, np.concatenate([f.targets for f in forests]), np.concatenate([f.folds for f in forests])
    )
