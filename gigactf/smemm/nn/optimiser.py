"""Muon (Jordan et al., 2024) for the hidden matrices, and Adam for biases and output layers.

Muon steps equally far along every direction of a matrix's momentum. A network so trained needs no normalising layers.
"""

from collections.abc import Collection, Sequence

import numpy as np

from gigactf.compiled import brief_kernel
from gigactf.smemm.nn.layers import Weights
from gigactf.smemm.nn.products import COLUMNS, orthogonalise, transposed

MOMENTUM = 0.9
SECOND_MOMENT_DECAY = 0.99
ADAM_RATE = 0.5  # in units of the learning rate
EPSILON = 1e-12


class Optimiser:
    """Changes `weights` in place: those named in `hidden` by Muon, and those in `others` by Adam."""

    def __init__(self, weights: Weights, hidden: Collection[str], others: Collection[str], weight_decay: float) -> None:
        self.weights, self.weight_decay = weights, weight_decay
        self._momenta = {name: np.zeros_like(weights[name]) for name in hidden}
        self._moments = {name: np.zeros((2, weights[name].size), np.float32) for name in others}
        self._steps: dict[str, int] = {}

    def update(self, name: str, gradients: Sequence[np.ndarray], rate: float) -> None:
        """Step against the sum of `gradients`. Threads may update different names at once."""
        weights, gradient = self.weights[name], sum(gradients[1:], gradients[0])
        if name in self._moments:
            self._steps[name] = steps = self._steps.get(name, 0) + 1
            size = rate * ADAM_RATE * (1 - SECOND_MOMENT_DECAY**steps) ** 0.5 / (1 - MOMENTUM**steps)
            _adam(weights.reshape(-1), gradient.reshape(-1), self._moments[name], size)
            return
        ahead = _nesterov(self._momenta[name], gradient)
        if len(ahead) < ahead.shape[1] and len(ahead) % COLUMNS == 0:  # the same result from a smaller Gram matrix
            direction = transposed(orthogonalise(transposed(ahead, 1)), 1)
        else:
            direction = orthogonalise(ahead)
        _descend(weights, direction, rate, self.weight_decay)


@brief_kernel
def _nesterov(momentum: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    ahead = np.empty_like(momentum)
    kept, new, out = momentum.reshape(-1), gradient.reshape(-1), ahead.reshape(-1)
    for i in range(len(kept)):
        value = np.float32(MOMENTUM) * kept[i] + new[i]
        kept[i] = value if abs(value) > np.float32(EPSILON) else np.float32(0)  # denormal numbers are slow
        out[i] = np.float32(MOMENTUM) * kept[i] + new[i]
    return ahead


@brief_kernel
def _descend(weights: np.ndarray, direction: np.ndarray, rate: float, weight_decay: float) -> None:
    values, steps = weights.reshape(-1), direction.reshape(-1)
    kept, size = np.float32(1 - rate * weight_decay), np.float32(rate)
    for i in range(len(values)):
        value = kept * values[i] - size * steps[i]
        values[i] = value if abs(value) > np.float32(EPSILON) else np.float32(0)


@brief_kernel
def _adam(weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, size: float) -> None:
    mean, square = moments[0], moments[1]
    for i in range(len(weights)):
        mean[i] += np.float32(1 - MOMENTUM) * (gradient[i] - mean[i])
        square[i] += np.float32(1 - SECOND_MOMENT_DECAY) * (gradient[i] ** 2 + np.float32(EPSILON**2) - square[i])
        weights[i] -= np.float32(size) * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))
