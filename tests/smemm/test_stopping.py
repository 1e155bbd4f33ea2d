from types import SimpleNamespace

import numpy as np
import pytest

from gigactf.grid import Window
from gigactf.smemm.automaton import Automaton, verdicts
from gigactf.smemm.calibration import Calibration
from gigactf.smemm.context_scorer import ContextScorer, gate_for
from gigactf.smemm.descent import Descent
from gigactf.smemm.novelty import Novelty
from gigactf.smemm.tree import TOP, ContextTree, Tree
from tests.smemm.samples import random_cells, random_scorer, random_weights


def both_descents(tree, classes, scorer, automaton, view, leaves, novelty=None):
    return (
        Descent(tree, classes, scorer, automaton, Calibration.identity(), novelty, exhaustive).run(
            view, leaves, lambda _: leaves
        )
        for exhaustive in (False, True)
    )


@pytest.mark.parametrize("seed", range(40))
def test_stopping_short_changes_no_label(seed):
    """Weights run from nearly equal, where ties are rife, to saturated."""
    rng = np.random.default_rng(seed)
    heights, classes, spread = int(rng.integers(2, 7)), rng.integers(2, 6), (1e-7, 0.3, 1, 3, 30)[seed % 5]
    automaton = Automaton.ungated(heights - 1, rng.choice([0, 0.1, 0.25]))
    automaton = automaton._replace(gate=np.maximum(automaton.gate, seed % 3 * 0.02))
    scorer = random_scorer(rng, heights, 4, classes, seed % 2 * 6, spread)
    leaves = Window(0, 0, *rng.integers(1, 70, 2).tolist())
    valid = rng.random(leaves.shape) < (1, 0.99, 0.3)[seed % 3]
    features = rng.integers(0, 256, (heights, *leaves.shape, 4)).astype(np.uint8)

    def coverage(height, nodes):
        squares = [valid[y << height : y + 1 << height, x << height : x + 1 << height] for y, x in nodes.tolist()]
        return np.array([(s.sum(), (~s).sum()) for s in squares])

    view = SimpleNamespace(histograms=lambda height, nodes: features[height][tuple(nodes.T)], coverage=coverage)
    short, full = both_descents(Tree(1, (1,) * heights, (1,)), classes, scorer, automaton, view, leaves)
    assert (short.labels == full.labels).all()
    assert ((full.labels > 0) == valid).all()
    assert short.nodes.sum() <= full.nodes.sum() >= valid.sum()


@pytest.mark.parametrize("seed", range(60))
def test_stopping_short_changes_no_label_where_nodes_see_each_other(seed):
    """With random weights every label hangs on its neighbours, so any that a decided node reached would change."""
    rng, tree = np.random.default_rng(seed), ContextTree.of((16, 8, 4, 16, 1)[seed % 5])
    classes, top = int(rng.integers(2, 6)), TOP if seed % 4 else int(rng.integers(TOP))
    scorer = ContextScorer(tree, classes, random_weights(rng, tree, classes, rng.choice([0.01, 1, 3, 6])), seed % 7 > 0)
    bias, gate, _ = Automaton.ungated(top, rng.choice([0, 0, 0.1]))
    gate = np.maximum(gate, gate_for(10 ** rng.uniform(-4, -1, top + 1)))
    automaton = Automaton(bias, gate, rng.choice([0, 0.003, 0.02, 0.1]))
    valid = np.ones((4 * tree.side(3), 6 * tree.side(3)), bool)
    for y, x in rng.integers(0, valid.shape, (seed % 3 * 4, 2)):
        valid[y : y + rng.integers(1, 20 * tree.leaf), x : x + rng.integers(1, 20 * tree.leaf)] = False
    cells, leaves = random_cells(rng, tree, (4, 6), valid), Window(0, 0, 32, 48)
    # Suspects go on though their labels are final.
    suspects = SimpleNamespace(judge=lambda _, height, nodes, top: Novelty(nodes @ (1, 2) % 3 == height - 3))
    short, full = both_descents(tree, classes, scorer, automaton, cells, leaves, suspects if seed % 2 else None)
    assert (short.labels == full.labels).all()
    covered = valid.reshape(len(full.labels), tree.label_side, -1, tree.label_side).any((1, 3))
    assert ((full.labels > 0) == covered).all()
    assert (short.nodes <= full.nodes).all()
    for decisions in (short, full):
        gaps = 0 if decisions.gaps is None else decisions.gaps.sum()
        assert covered.sum() * tree.label_side**2 - gaps == pytest.approx(valid.sum())


def test_the_stop_is_strict_and_a_tie_goes_to_the_first_class():
    alpha = np.array([[0.5, 0.25, 0.25], [0.5 + 1e-6, 0.25, 0.25 - 1e-6], [0.5, 0.5, 0], [0.2, 0.7, 0.1]])
    labels, _, final = verdicts(alpha)
    assert labels.tolist() == [0, 0, 0, 1]
    assert final.tolist() == [False, True, True, True]
