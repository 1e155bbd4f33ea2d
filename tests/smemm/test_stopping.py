from dataclasses import replace

import numpy as np
import pytest

from gigactf.grid import Window
from gigactf.smemm.automaton import verdicts
from gigactf.smemm.descent import descend
from gigactf.smemm.trust import Trust
from tests.smemm.forests import random_network

TRUST = Trust(np.array([[0.0, 1], [0, 1]]), np.zeros((1, 4), np.uint8), np.array([[4, 1 << 30]]), np.array([0]))


@pytest.mark.parametrize("seed", range(40))
def test_stopping_short_changes_no_label(seed):
    """Weights run from nearly equal, where ties are rife, to saturated."""
    rng = np.random.default_rng(seed)
    heights, classes, spread = rng.integers(2, 7), rng.integers(2, 6), (1e-7, 0.3, 1, 3, 30)[seed % 5]
    network = random_network(rng, heights, 4, classes, seed % 2 * 6, rng.choice([0, 0.1, 0.25]), spread)
    network = replace(network, gate=np.maximum(network.gate, seed % 3 * 0.02))
    leaves = Window(0, 0, *rng.integers(1, 70, 2).tolist())
    valid = rng.random(leaves.shape) < (1, 0.99, 0.3)[seed % 3]
    features = rng.integers(0, 256, (heights, *leaves.shape, 4)).astype(np.uint8)

    def observe(height, nodes):
        squares = [valid[y << height : y + 1 << height, x << height : x + 1 << height] for y, x in nodes.tolist()]
        return features[height][tuple(nodes.T)], np.array([(s.sum(), (~s).sum()) for s in squares])

    short, full = (descend(network, TRUST, leaves, heights, observe, exhaustive) for exhaustive in (False, True))
    assert (short.planes[0] == full.planes[0]).all()
    assert ((full.planes[0] > 0) == valid).all()
    assert short.nodes <= full.nodes >= valid.sum()


def test_the_stop_is_strict_and_a_tie_goes_to_the_first_class():
    alpha = np.array([[0.5, 0.25, 0.25], [0.5 + 1e-6, 0.25, 0.25 - 1e-6], [0.5, 0.5, 0], [0.2, 0.7, 0.1]])
    labels, _, final = verdicts(alpha)
    assert labels.tolist() == [0, 0, 0, 1]
    assert final.tolist() == [False, True, True, True]
