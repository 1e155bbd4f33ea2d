"""Random networks, and random leaves for them."""

import numpy as np

from gigactf.smemm.forest import Forest
from gigactf.smemm.network import Network
from gigactf.smemm.objective import end_gates


def random_network(rng, heights, length, classes, hidden, epsilon=0.0, spread=1.0):
    def normal(*shape):
        return rng.normal(0, spread, shape).astype(np.float32)

    layers = normal(heights, length, hidden), normal(heights, hidden)
    heads = normal(heights, hidden or length, classes + 1), normal(heights, classes + 1)
    return Network(*layers, *heads, epsilon * 4.0 ** -np.arange(heights), end_gates(heights))


def random_forest(rng, heights, length, classes):
    """Two complete trees, whose leaves are partly labelled."""
    counts = [2 * 4**level for level in range(heights - 1, -1, -1)]
    features = [rng.integers(0, 256, (count, length)).astype(np.uint8) for count in counts]
    targets = rng.dirichlet(np.full(classes + 1, 0.4), counts[0])[:, :classes].astype(np.float32)
    return Forest(features, [np.arange(count) // 4 for count in counts], targets, np.zeros(counts[0], np.int8))
