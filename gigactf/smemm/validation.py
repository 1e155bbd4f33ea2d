"""A network's verdicts on held-out leaves, and the gates that skip the work which buys least."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gigactf.smemm.automaton import advance, all_active, verdicts
from gigactf.smemm.forest import Forest
from gigactf.smemm.network import Network
from gigactf.smemm.trust import lead


class Verdicts(NamedTuple):
    labels: np.ndarray  # of each leaf
    leads: np.ndarray
    stops: np.ndarray  # the height at which each leaf was decided


class Trial:
    """Scores every node once, so that gates can be tried cheaply."""

    def __init__(self, network: Network, forest: Forest) -> None:
        self.network, self.forest = network, forest
        heights = range(len(forest.parents) - 1, -1, -1)
        self._logits = {height: network.score(height, forest.features[height]) for height in heights}

    def run(self, gates: Sequence[float] | np.ndarray) -> Verdicts:
        """As `descend` would decide."""
        alpha, going = all_active(self.network.classes), np.zeros(1, np.int64)
        labels, leads, stops = np.zeros(1, np.uint8), np.zeros(1), np.zeros(1, np.uint8)
        for height, logits in self._logits.items():
            parents = self.forest.parents[height]
            places = np.full(len(labels), -1)
            places[going] = np.arange(len(going))
            nodes = np.flatnonzero(places[parents] >= 0)
            labels, leads, stops = labels[parents], leads[parents], stops[parents]
            alpha, _ = advance(logits[nodes], places[parents[nodes]], alpha, self.network.bias[height], gates[height])
            labels[nodes], best, final = verdicts(alpha)
            leads[nodes], stops[nodes] = lead(best, alpha[:, -1]), height
            going, alpha = nodes[~final], alpha[~final]
        return Verdicts(labels, leads, stops)

    def right(self, labels: np.ndarray) -> np.ndarray:
        """The share of each leaf that bears the label it was given."""
        return self.forest.targets[np.arange(len(labels)), labels]

    def confusion(self, labels: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(labels, shares, self.network.classes) for shares in self.forest.targets.T])
