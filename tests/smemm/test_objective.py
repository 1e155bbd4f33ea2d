import numpy as np
import pytest

from gigactf.smemm.conjugate import Solver
from gigactf.smemm.objective import Batch, loss_and_gradient, scale_penalty
from gigactf.smemm.validation import Trial
from tests import naive
from tests.smemm.forests import random_forest, random_network

HEIGHTS, LENGTH, CLASSES = 3, 5, 3


def problem(seed, hidden, epsilon):
    rng = np.random.default_rng(seed)
    network = random_network(rng, HEIGHTS, LENGTH, CLASSES, hidden, epsilon)
    forest = random_forest(rng, HEIGHTS, LENGTH, CLASSES)
    names = ("first", "first_bias", "head", "head_bias")[0 if hidden else 2 :]
    weights = {name: getattr(network, name).astype(float) for name in names}
    inputs = [(features / 255) ** (1 if hidden else 2) for features in forest.features]
    return network, forest, weights, Batch(inputs, forest.parents, forest.targets, rng.random(len(forest.targets)))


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


@pytest.mark.parametrize(("hidden", "epsilon"), [(0, 0.0), (0, 0.25), (4, 0.0), (4, 0.1)])
def test_the_loss_is_the_partial_divergence_of_each_leafs_own_path(hidden, epsilon):
    network, forest, weights, batch = problem(0, hidden, epsilon)
    expected, labels = 0, []
    for leaf, (target, weight) in enumerate(zip(forest.targets, batch.weights, strict=True)):
        path = [naive.logits(network, h, forest.features[h][leaf >> 2 * h]) for h in range(HEIGHTS)]
        alpha = naive.confidences(path[::-1], network.bias[::-1])
        assert alpha.sum() == pytest.approx(1)
        expected += weight * np.sum(target * np.log(np.maximum(target / alpha, 1)))
        labels.append(alpha.argmax())
    assert loss_and_gradient(weights, batch, network.bias, np.zeros(HEIGHTS))[0] == pytest.approx(expected)
    assert Trial(network, forest).labels.tolist() == labels


@pytest.mark.parametrize(
    ("hidden", "epsilon", "price", "foresight"), [(0, 0.0, 0, 0), (0, 0.25, 0, 0), (4, 0.1, 0.7, 0.3)]
)
@pytest.mark.parametrize("seed", range(2))
def test_the_gradient_equals_finite_differences(seed, hidden, epsilon, price, foresight):
    network, _, weights, batch = problem(seed, hidden, epsilon)
    prices = price * np.array([1, 0.5, 0.2])
    check_gradient(lambda: loss_and_gradient(weights, batch, network.bias, prices, foresight), weights)


def test_the_regulariser_is_equation_8():
    weights = problem(0, 0, 0)[2]
    squares = (weights["head"] ** 2).sum((1, 2)) + (weights["head_bias"] ** 2).sum(1)
    assert scale_penalty(weights, 0.3)[0] == pytest.approx(0.3 * np.linalg.norm(squares))
    check_gradient(lambda: scale_penalty(weights, 0.3), weights)
    assert not scale_penalty({"head": np.zeros((2, 3))}, 1)[1]["head"].any()


def test_conjugate_gradient_improves_on_a_start_that_all_heights_share():
    network, forest, _, _ = problem(0, 0, 0.1)
    solver = Solver(forest, network.bias)
    start = solver.shared_start(1e-3)
    assert (start == start[0]).all()

    def loss(weights):
        named = {"head": weights[:, :-1], "head_bias": weights[:, -1]}
        return loss_and_gradient(named, solver.batch, network.bias, np.zeros(HEIGHTS))[0]

    assert loss(solver.solve(start, 1e-3, 30)) < loss(start) < loss(start * 0)


@pytest.mark.parametrize("hidden", [0, 5, 128])
def test_scores_equal_a_matrix_product_and_do_not_depend_on_the_batch(hidden):
    rng = np.random.default_rng(hidden)
    network, features = random_network(rng, 2, 77, 40, hidden), rng.integers(0, 256, (23, 77)).astype(np.uint8)
    logits = network.score(1, features)
    assert logits == pytest.approx(naive.logits(network, 1, features), abs=2e-3)
    for part in (np.s_[:1], np.s_[3:10], np.s_[22:]):
        assert (network.score(1, features[part]) == logits[part]).all()
