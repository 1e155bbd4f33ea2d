"""The paper's training loss and its analytic gradient, by dynamic programming over the tree."""

from typing import NamedTuple

import numpy as np

from gigactf.smemm.automaton import Automaton, advance, advance_backward, all_active, partial_divergence

Weights = dict[str, np.ndarray]


class Batch(NamedTuple):
    inputs: list[np.ndarray]  # by height, as floats
    parents: list[np.ndarray]
    targets: np.ndarray
    weights: np.ndarray  # of each leaf


def loss_and_gradient(model: Weights, batch: Batch, automaton: Automaton) -> tuple[float, Weights]:
    """The partial KL divergence of the leaves, for a linear model with a "head" and a "head_bias" for each height."""
    top, classes, (bias, gate, _) = automaton.top, batch.targets.shape[1], automaton
    softmax, alpha = {}, {top + 1: all_active(classes)}
    for h in range(top, -1, -1):
        logits = batch.inputs[h] @ model["head"][h] + model["head_bias"][h]
        alpha[h], softmax[h] = advance(logits, batch.parents[h], alpha[h + 1], bias[h], gate[h])

    loss, upward = partial_divergence(alpha[0], batch.targets, batch.weights)
    gradient = {name: np.empty(array.shape, array.dtype) for name, array in model.items()}
    for h in range(top + 1):
        at_logits = np.empty(softmax[h].shape, batch.inputs[h].dtype)
        upward = advance_backward(upward, softmax[h], batch.parents[h], alpha[h + 1], bias[h], at_logits)
        gradient["head"][h] = batch.inputs[h].T @ at_logits
        gradient["head_bias"][h] = np.ones(len(at_logits), at_logits.dtype) @ at_logits
    return float(loss), gradient


def scale_penalty(model: Weights, strength: float) -> tuple[float, Weights]:
    """Equation 8's strength * sqrt(sum of q**2), with q the squared weights of a height, and its gradient."""
    squares = sum((array**2).reshape(len(array), -1).sum(1) for array in model.values())
    norm = float(np.sqrt(np.sum(np.square(squares))))
    factor = 2 * strength * np.asarray(squares) / (norm or 1)
    return strength * norm, {name: (array.T * factor).T for name, array in model.items()}
