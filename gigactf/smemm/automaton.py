"""How confidence flows from the active state to the classes, when that flow may be cut short, and its loss.

Equation numbers are those of Barron and Malik (2010).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gigactf.compiled import kernel

MARGIN = 1e-9  # far above the rounding error of the sums below, so that no later step can reverse a stop
FLOOR = 1e-12
LEAF_GATE = 2.0
EFFORTS = ("fast", "balanced", "thorough")


class Automaton(NamedTuple):
    """When the descent goes on, apart from how nodes are scored. A model has one for each effort."""

    bias: np.ndarray  # by height, up to the one at which inference starts: the paper's efficiency bias, beta
    gate: np.ndarray  # by height: a smaller P(active) is shared out among the classes
    resolution_gate: float = 0.0  # a top node with less doubt in it, on average, is not read at full resolution

    @classmethod
    def ungated(cls, top: int, epsilon: float = 0.0) -> Automaton:
        """One that only the leaves and equation 14 end. `epsilon` is that of equation 10."""
        return cls(epsilon * 4.0 ** -np.arange(top + 1), LEAF_GATE * np.eye(1, top + 1)[0])

    @property
    def top(self) -> int:
        return len(self.gate) - 1

    def ending_at(self, height: int) -> Automaton:
        gate = np.where(np.arange(len(self.gate)) == height, LEAF_GATE, self.gate)
        return Automaton(self.bias, gate, self.resolution_gate)


@kernel
def advance(
    logits: np.ndarray, parents: np.ndarray, above: np.ndarray, bias: float, gate: float
) -> tuple[np.ndarray, np.ndarray]:
    """One height of equations 3, 4 and 9: each node's confidences, and its softmax.

    `above` holds the parents' confidences. A softmax whose active state gets less than `gate` is taken over the
    classes alone, so a gate above 1 makes a leaf.
    """
    count, states = logits.shape
    classes = states - 1
    alpha, softmax = np.empty((count, states)), np.empty((count, states))
    for node in range(count):
        peak = logits[node, 0]
        for k in range(1, classes):
            peak = max(peak, logits[node, k])
        total = 0.0
        for k in range(classes):
            softmax[node, k] = np.exp(logits[node, k] - peak)
            total += softmax[node, k]
        stay = np.exp(min(np.float64(logits[node, classes] - peak), 100.0))
        if stay < gate * (total + stay):
            stay = 0.0
        softmax[node, classes] = stay
        parent, scale = parents[node], 1 / (total + stay)
        active = above[parent, classes]
        for k in range(states):
            softmax[node, k] *= scale
            alpha[node, k] = above[parent, k] + active * ((1 - bias) * softmax[node, k] + bias / classes)
        alpha[node, classes] = active * (1 - bias) * softmax[node, classes]
    return alpha, softmax


@kernel
def verdicts(alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's best class (the first of equals), its confidence, and whether equation 14 makes it final."""
    count, classes = len(alpha), alpha.shape[1] - 1
    labels, confidence, final = np.empty(count, np.uint8), np.empty(count), np.empty(count, np.bool_)
    for node in range(count):
        label, best, second = 0, alpha[node, 0], 0.0
        for k in range(1, classes):
            if alpha[node, k] > best:
                label, best, second = k, alpha[node, k], best
            else:
                second = max(second, alpha[node, k])
        active = alpha[node, classes]
        labels[node], confidence[node] = label, best
        final[node] = active == 0 or best > second + active + MARGIN
    return labels, confidence, final


@kernel
def partial_divergence(alpha: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Equation 7, summed over leaves with weights, and its gradient in their confidences."""
    loss, gradient = 0.0, np.zeros(alpha.shape)
    for leaf in range(len(alpha)):
        for k in range(targets.shape[1]):
            share, predicted = targets[leaf, k], alpha[leaf, k] + FLOOR
            if predicted < share:
                loss += weights[leaf] * share * np.log(share / predicted)
                gradient[leaf, k] = -weights[leaf] * share / predicted
    return loss, gradient


@kernel
def advance_backward(
    gradient: np.ndarray, softmax: np.ndarray, parents: np.ndarray, above: np.ndarray, bias: float, out: np.ndarray
) -> np.ndarray:
    """`advance` backwards: write the gradient in the logits to `out`, and return that in the parents' confidences."""
    classes = softmax.shape[1] - 1
    upward = np.zeros(above.shape)
    for node in range(len(softmax)):
        parent = parents[node]
        mean, spread = gradient[node, classes] * softmax[node, classes], 0.0
        for k in range(classes):
            mean += gradient[node, k] * softmax[node, k]
            spread += gradient[node, k]
            upward[parent, k] += gradient[node, k]
        upward[parent, classes] += (1 - bias) * mean + bias * spread / classes
        mass = above[parent, classes] * (1 - bias)
        for k in range(classes + 1):
            out[node, k] = mass * softmax[node, k] * (gradient[node, k] - mean)
    return upward


def all_active(classes: int) -> np.ndarray:
    """The confidences above the top height: equation 2."""
    return np.eye(1, classes + 1, classes)
