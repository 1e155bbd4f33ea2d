"""The context network in floats and in whole numbers, against plain NumPy; and its optimiser."""

import numpy as np
import pytest

from gigactf.grid import Window
from gigactf.smemm.context_network import ContextNetwork, Subtrees, rows_below
from gigactf.smemm.context_scorer import _best_classes, doubts_of, top_doubts
from gigactf.smemm.nn import optimiser
from gigactf.smemm.nn.fixed_point import ONE, FixedPointLayers
from gigactf.smemm.nn.layers import Layers, LearningLayers, Tensor
from gigactf.smemm.nodes import children, nodes_in
from gigactf.smemm.tree import ContextTree
from tests import naive
from tests.smemm.samples import random_cells, random_weights


class PlainLayers(Layers):
    """In float64, where finite differences are exact enough."""

    def __init__(self, weights):
        self.weights = weights

    def embed(self, name, features, relu=True):
        inputs = (features.astype(float) - self.weights[f"{name}.centre"]) * self.weights[f"{name}.gain"]
        return self.dense(name, Tensor(inputs), relu=relu)

    def dense(self, name, x, add=None, relu=True, table=None):
        inputs = x.values if table is None else (x.values[table] * (table >= 0)[..., None]).reshape(len(table), -1)
        out = inputs @ self.weights[f"{name}.weights"] + self.weights[f"{name}.bias"] + (add.values if add else 0)
        return Tensor(np.maximum(out, 0) if relu else out)

    def reshape(self, x, width):
        return Tensor(x.values.reshape(-1, width))

    def take(self, x, rows):
        return Tensor(x.values[rows])

    def put(self, x, rows, new, add=False):
        values = x.values.copy()
        values[rows] = add * values[rows] + new.values
        return Tensor(values)


def every_head(layers, cells):
    """All stages, each on a part of what the one before had."""
    network, tops, rows = ContextNetwork(layers, cells), nodes_in(Window(0, 0, 1, 2)), np.array([0, 1, 3, 4, 6])
    coarse, subtrees = network.coarse(tops, np.ones(8, bool)), Subtrees(children(tops)[rows], np.ones(5, bool))
    overview = network.overview(subtrees, layers.take(coarse[3], rows))
    heads = [network.head("coarse", h, coarse[h]) for h in (4, 3)]
    heads += [network.head("overview", h, overview[h]) for h in (2, 1)]
    parents, detail, chosen = overview[1], None, np.array([1, 3])
    if 0 in cells.tree.observed:
        states = network.detail(Subtrees(subtrees.roots[chosen], np.ones(2, bool)), overview, chosen)
        heads.append(network.head("detail", 1, states[1]))
        parents, detail = layers.put(parents, rows_below(chosen, 2), states[1]), (rows_below(chosen, 3), states[0])
    leaves = network.leaves(subtrees.nodes[1], np.ones(80, bool), parents, detail)
    heads.append(network.head("leaves", 0, leaves))
    if cells.tree.labels_per_leaf > 1:
        heads.append(network.labels(layers.take(leaves, np.arange(0, 320, 3))))
    return heads


def problem(leaf):
    rng, tree = np.random.default_rng(leaf), ContextTree.of(leaf)
    return rng, random_weights(rng, tree, 3), random_cells(rng, tree, (2, 4))


@pytest.mark.parametrize("leaf", [1, 4, 16])
def test_floats_and_whole_numbers_give_the_plain_logits(leaf):
    _, weights, cells = problem(leaf)
    heads = (every_head(kind(weights), cells) for kind in (PlainLayers, LearningLayers, FixedPointLayers))
    for plain, floats, whole in zip(*heads, strict=True):
        assert plain.values.std() > 0.3
        np.testing.assert_allclose(floats.values, plain.values, atol=1e-4)
        errors = whole.values / ONE - plain.values
        assert np.abs(errors).max() < 0.08 and abs(errors.mean()) < 0.002


@pytest.mark.parametrize("leaf", [2, 16])
def test_the_gradient_of_every_layer_equals_finite_differences(leaf):
    rng, weights, cells = problem(leaf)
    layers = LearningLayers(weights)
    heads = every_head(layers, cells)
    slopes = [rng.standard_normal(head.values.shape, np.float32) for head in heads]
    for head, slope in zip(heads, slopes, strict=True):
        head.add_gradient(slope.copy())
    gradients = layers.backward()
    assert set(gradients) == {name for name in weights if name.endswith((".weights", ".bias"))}

    def loss(changed):
        found = every_head(PlainLayers(weights | changed), cells)
        return sum((head.values * slope).sum() for head, slope in zip(found, slopes, strict=True))

    start = loss({})
    for name, gradient in gradients.items():
        step = rng.normal(0, 1e-9, gradient.shape)
        error = loss({name: weights[name] + step}) - start - (gradient * step).sum()
        assert abs(error) < 1e-3 * 1e-9 * np.linalg.norm(gradient), name


@pytest.mark.parametrize("size", [1e-3, 1, 20])
def test_whole_numbers_follow_weights_of_any_size_and_saturate(size):
    rng = np.random.default_rng(0)
    weights = {"a.weights": rng.normal(0, size, (32, 32)), "a.bias": rng.normal(0, size, 32)}
    values = rng.integers(0, 6 * ONE, (50, 32), np.int16)
    layers, expected = FixedPointLayers(weights), values / ONE @ weights["a.weights"] + weights["a.bias"]
    found = layers.dense("a", Tensor(values), relu=False)
    np.testing.assert_allclose(found.values / ONE, np.clip(expected, -256, 256), atol=0.01 + size / 100)
    doubled = np.clip(found.values * np.where(np.arange(50) < 9, 2, 1)[:, None], -32767, 32767)
    assert (layers.put(found, np.arange(9), layers.take(found, np.arange(9)), add=True).values == doubled).all()


@pytest.mark.parametrize("shape", [(288, 32), (32, 128), (12, 32)])
def test_the_optimiser_takes_the_steps_of_muon_and_adam(shape):
    rng, momentum, decay = np.random.default_rng(0), optimiser.MOMENTUM, optimiser.SECOND_MOMENT_DECAY
    weights = {name: rng.standard_normal(shape, np.float32) for name in ("hidden", "other")}
    hidden, other = (array.astype(float) for array in weights.values())
    stepper, velocity, mean, square = optimiser.Optimiser(weights, ["hidden"], ["other"], 0.1), 0, 0, 0
    for step, rate in enumerate((0.1, 0.3, 0.05, 0.2), 1):
        parts = rng.standard_normal((2, *shape), np.float32)
        gradient = parts.sum(0, float)
        for name in weights:
            stepper.update(name, list(parts), rate)
        velocity = momentum * velocity + gradient
        hidden = (1 - 0.1 * rate) * hidden - rate * naive.orthogonalised(momentum * velocity + gradient)
        mean, square = momentum * mean + (1 - momentum) * gradient, decay * square + (1 - decay) * gradient**2
        other -= rate * optimiser.ADAM_RATE * mean / (1 - momentum**step) / np.sqrt(square / (1 - decay**step))
        np.testing.assert_allclose(weights["hidden"], hidden, atol=1e-3)
        np.testing.assert_allclose(weights["other"], other, atol=1e-3)


def test_a_gradient_of_zero_moves_nothing():
    weights = {name: np.ones((32, 32), np.float32) for name in ("hidden", "other")}
    stepper = optimiser.Optimiser(weights, ["hidden"], ["other"], 0)
    for name, array in weights.items():
        stepper.update(name, [array * 0], 0.1)
        assert (array == 1).all()


@pytest.mark.parametrize(("labels", "classes"), [(16, 2), (16, 255), (4, 5)])
@pytest.mark.parametrize("largest", [2, 32767])
def test_each_label_gets_the_first_of_its_best_classes(labels, classes, largest):
    logits = np.random.default_rng(0).integers(-largest, largest + 1, (20, labels * classes + 12), np.int16)
    expected = logits[:, :-12].reshape(20, classes, labels).argmax(1)
    assert (_best_classes(logits, labels, classes) == expected).all()


def test_doubt_is_the_chance_of_the_second_class():
    logits = np.random.default_rng(0).integers(-4, 5, (50, 8)).astype(np.float32)
    assert doubts_of(logits, 5) == pytest.approx(np.sort(naive.softmax(logits[:, :5]))[:, -2], rel=1e-5)
    roots = np.array([(0, 0), (1, 1), (0, 2), (2, 0), (3, 1), (1, 0)])
    assert top_doubts(roots, np.array([1.0, 2, 4, 8, 16, 32])).tolist() == [8.75, 8.75, 1, 6, 6, 8.75]
