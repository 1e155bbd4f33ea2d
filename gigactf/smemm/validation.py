"""A network's verdicts on held-out leaves."""

import numpy as np

from gigactf.smemm.automaton import advance, all_active, verdicts
from gigactf.smemm.forest import Forest
from gigactf.smemm.network import Network
from gigactf.smemm.trust import lead


class Trial:
    """Each leaf's label and lead, as `descend` would decide them, and the shares of it that are labelled and right."""

    def __init__(self, network: Network, forest: Forest) -> None:
        alpha, decided = all_active(network.classes), np.zeros(1, bool)
        self.labels, self.leads = np.zeros(1, np.uint8), np.zeros(1)
        for height in range(len(forest.parents) - 1, -1, -1):
            parents, logits = forest.parents[height], network.score(height, forest.features[height])
            alpha, _ = advance(logits, parents, alpha, network.bias[height], network.gate[height])
            self.labels, best, final = verdicts(alpha)
            self.leads = np.where(decided[parents], self.leads[parents], lead(best, alpha[:, -1]))
            decided = decided[parents] | final
        self.labelled = forest.targets.sum(1)
        self.right = forest.targets[np.arange(len(self.labels)), self.labels]
        self.accuracy = float(self.right.sum() / self.labelled.sum())
        self.confusion = np.stack([np.bincount(self.labels, shares, network.classes) for shares in forest.targets.T])
