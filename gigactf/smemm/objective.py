"""The training loss of both presets and its analytic gradient, by dynamic programming over the tree."""

from typing import NamedTuple

import numpy as np

from gigactf.compiled import kernel
from gigactf.smemm.automaton import FLOOR, advance, all_active, partial_divergence, retreat

Weights = dict[str, np.ndarray]

LEAF_GATE = 2.0
BARRIER = 0.003  # on -log(1 - P(active)), within `foresight`: at P(active) = 1 no price would have a gradient


def end_gates(heights: int) -> np.ndarray:
    """Gates that end the tree at the leaves and nowhere else."""
    return LEAF_GATE * np.eye(1, heights)[0]


class Batch(NamedTuple):
    inputs: list[np.ndarray]  # by height, as floats
    parents: list[np.ndarray]
    targets: np.ndarray
    weights: np.ndarray  # of each leaf


def loss_and_gradient(
    model: Weights, batch: Batch, bias: np.ndarray, prices: np.ndarray, foresight: float = 0.0
) -> tuple[float, Weights]:
    """The partial KL divergence of the leaves, plus `prices[h]` for each unit of active mass that reaches height h.

    `foresight` weighs the cross-entropy of each node's own classes against its leaves, which makes any height
    fit to end the tree. `model` holds the arrays of a `Network` by name; without "first" it is the linear model.
    """
    top, classes = len(batch.inputs) - 1, batch.targets.shape[1]
    has_hidden = "first" in model
    seen, logits, softmax, alpha = {}, {}, {}, {top + 1: all_active(classes)}
    for h in range(top, -1, -1):
        seen[h] = batch.inputs[h]
        if has_hidden:
            hidden = seen[h] @ model["first"][h]
            hidden += model["first_bias"][h]
            seen[h] = np.maximum(hidden, 0, out=hidden)
        logits[h] = seen[h] @ model["head"][h] + model["head_bias"][h]
        alpha[h], softmax[h] = advance(logits[h], batch.parents[h], alpha[h + 1], bias[h], 0.0 if h else LEAF_GATE)

    loss, upward = partial_divergence(alpha[0], batch.targets, batch.weights)
    gradient = {name: np.empty(array.shape, array.dtype) for name, array in model.items()}
    mass, wanted = batch.weights, batch.targets * batch.weights[:, None]
    for h in range(top + 1):
        parents, at_logits = batch.parents[h], np.empty(softmax[h].shape, seen[h].dtype)
        upward = retreat(upward, softmax[h], parents, alpha[h + 1], bias[h], at_logits)
        if h and foresight:
            wanted = _sum_by(wanted, batch.parents[h - 1], len(parents))
            own = advance(logits[h], parents * 0, alpha[top + 1], 0.0, LEAF_GATE)[1][:, :classes]
            amounts, ending = wanted.sum(1), softmax[h][:, :classes].sum(1)
            loss -= foresight * (np.sum(wanted * np.log(own + FLOOR)) + BARRIER * amounts @ np.log(ending))
            push = BARRIER * amounts * softmax[h][:, classes]
            at_logits[:, :classes] += foresight * (own * (amounts - push)[:, None] - wanted)
            at_logits[:, classes] += foresight * push
        if h < top and any(prices):
            mass = np.bincount(parents, mass)
            loss += prices[h] * mass @ alpha[h + 1][:, classes]
            upward[:, classes] += prices[h] * mass
        ones = np.ones(len(parents), at_logits.dtype)
        gradient["head"][h], gradient["head_bias"][h] = seen[h].T @ at_logits, ones @ at_logits
        if has_hidden:
            at_hidden = at_logits @ model["head"][h].T
            at_hidden *= seen[h] > 0
            gradient["first"][h], gradient["first_bias"][h] = batch.inputs[h].T @ at_hidden, ones @ at_hidden
    return float(loss), gradient


@kernel
def _sum_by(values: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, values.shape[1]), values.dtype)
    for row in range(len(values)):
        source, target = values[row], sums[owners[row]]
        for j in range(len(source)):
            target[j] += source[j]
    return sums


def scale_penalty(model: Weights, strength: float) -> tuple[float, Weights]:
    """Equation 8's strength * sqrt(sum of q**2), with q the squared weights of a height, and its gradient."""
    squares = sum((array**2).reshape(len(array), -1).sum(1) for array in model.values())
    norm = float(np.sqrt(np.sum(np.square(squares))))
    factor = 2 * strength * np.asarray(squares) / (norm or 1)
    return strength * norm, {name: (array.T * factor).T for name, array in model.items()}
