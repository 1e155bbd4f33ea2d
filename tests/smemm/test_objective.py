import numpy as np
import pytest

from gigactf.smemm.automaton import Automaton
from gigactf.training.conjugate import Solver
from gigactf.training.objective import Batch, loss_and_gradient, scale_penalty
from gigactf.training.paper import validate
from tests import naive
from tests.smemm.samples import random_leaves, random_scorer

HEIGHTS, LENGTH, CLASSES = 3, 5, 3


def problem(seed):
    rng = np.random.default_rng(seed)
    scorer, leaves = random_scorer(rng, HEIGHTS, LENGTH, CLASSES, 0), random_leaves(rng, HEIGHTS, LENGTH, CLASSES)
    weights = {name: getattr(scorer, name).astype(float) for name in ("head", "head_bias")}
    inputs = [(features / 255) ** 2 for features in leaves.features]
    return scorer, leaves, weights, Batch(inputs, leaves.parents, leaves.targets, rng.random(len(leaves.targets)))


def check_gradient(function, weights):
    gradient = function()[1]
    for name, array in weights.items():
        for place in np.ndindex(array.shape):
            array[place] += 1e-6
            above = function()[0]
            array[place] -= 2e-6
            below = function()[0]
            array[place] += 1e-6
            assert gradient[name][place] == pytest.approx((above - below) / 2e-6, abs=1e-5), (name, place)


@pytest.mark.parametrize("epsilon", [0.0, 0.1, 0.25])
def test_the_loss_is_the_partial_divergence_of_each_leafs_own_path(epsilon):
    (scorer, leaves, weights, batch), automaton = problem(0), Automaton.ungated(HEIGHTS - 1, epsilon)
    expected, right = 0, []
    for leaf, (target, weight) in enumerate(zip(leaves.targets, batch.weights, strict=True)):
        path = [naive.logits(scorer, h, leaves.features[h][leaf >> 2 * h]) for h in range(HEIGHTS)]
        alpha = naive.confidences(path[::-1], epsilon * 4.0 ** -np.arange(HEIGHTS)[::-1])
        assert alpha.sum() == pytest.approx(1)
        expected += weight * np.sum(target * np.log(np.maximum(target / alpha, 1)))
        right.append(target[alpha.argmax()])
    assert loss_and_gradient(weights, batch, automaton)[0] == pytest.approx(expected)
    assert validate(scorer, automaton, leaves).right.tolist() == right


@pytest.mark.parametrize("epsilon", [0.0, 0.25])
@pytest.mark.parametrize("seed", range(2))
def test_the_gradient_equals_finite_differences(seed, epsilon):
    _, _, weights, batch = problem(seed)
    check_gradient(lambda: loss_and_gradient(weights, batch, Automaton.ungated(HEIGHTS - 1, epsilon)), weights)


def test_the_regulariser_is_equation_8():
    weights = problem(0)[2]
    squares = (weights["head"] ** 2).sum((1, 2)) + (weights["head_bias"] ** 2).sum(1)
    assert scale_penalty(weights, 0.3)[0] == pytest.approx(0.3 * np.linalg.norm(squares))
    check_gradient(lambda: scale_penalty(weights, 0.3), weights)
    assert not scale_penalty({"head": np.zeros((2, 3))}, 1)[1]["head"].any()


def test_conjugate_gradient_improves_on_a_start_that_all_heights_share():
    solver = Solver(problem(0)[1], Automaton.ungated(HEIGHTS - 1, 0.1))
    start = solver.shared_start(1e-3)
    assert (start == start[0]).all()

    def loss(weights):
        named = {"head": weights[:, :-1], "head_bias": weights[:, -1]}
        return loss_and_gradient(named, solver.batch, solver.automaton)[0]

    assert loss(solver.solve(start, 1e-3, 30)) < loss(start) < loss(start * 0)


@pytest.mark.parametrize("hidden", [0, 5, 128])
def test_scores_equal_a_matrix_product_and_do_not_depend_on_the_batch(hidden):
    rng = np.random.default_rng(hidden)
    scorer, features = random_scorer(rng, 2, 77, 40, hidden), rng.integers(0, 256, (23, 77)).astype(np.uint8)
    logits = scorer.score(1, features)
    assert logits == pytest.approx(naive.logits(scorer, 1, features), abs=2e-3)
    for part in (np.s_[:1], np.s_[3:10], np.s_[22:]):
        assert (scorer.score(1, features[part]) == logits[part]).all()
