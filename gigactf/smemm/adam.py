"""The default preset's optimiser: Adam on small batches, for a model with a hidden layer."""

from collections.abc import Callable

import numpy as np

from gigactf.smemm.forest import RUN, Forest
from gigactf.smemm.network import Network
from gigactf.smemm.objective import Batch, Weights, end_gates, loss_and_gradient

HIDDEN = 128
BATCH = 512  # leaves
GAIN = 4.0  # brings centred features to a spread at which plain initial weights suit
RATE = 0.008
DECAY = 0.05
NOISE = 4.0  # added to features of 0 to 255
FORESIGHT = 0.3
RAMP = 0.5  # the share of the steps over which a new price comes in
GATE = 0.02  # without it, a near tie would be followed to the leaves for next to no mass
BALANCE = 0.2  # a leaf weighs its class's frequency to minus this power


class Learner:
    """Holds the weights, so that training can pause for validation and go on with more leaves."""

    def __init__(self, forest: Forest, bias: np.ndarray, costs: np.ndarray, seed: int) -> None:
        self.forest, self.bias, self.costs, self.price = forest, bias, costs, 0.0
        self.rng = np.random.default_rng(seed)
        heights, length, states = len(bias), forest.features[0].shape[1], forest.targets.shape[1] + 1
        self.means = np.array([f[:: len(f) // 5000 + 1].mean(0) for f in forest.features], np.float32)

        def normal(spread: float, *shape: int) -> np.ndarray:
            return self.rng.normal(0, spread, shape).astype(np.float32)

        self.weights: Weights = {
            "first": normal(length**-0.5, length, HIDDEN),  # one for all heights
            "first_bias": normal(0, heights, HIDDEN),
            "head": normal(0.3 * HIDDEN**-0.5, heights, HIDDEN, states),
            "head_bias": normal(0, heights, states),
        }
        # Start with most of the mass reaching the leaves, or the fine heights would never learn.
        self.weights["head_bias"][:, -1] = np.log(states) + 1
        self.moments = {name: np.zeros((2, *array.shape), np.float32) for name, array in self.weights.items()}
        self.steps = 0
        self.noise = normal(NOISE, 2 * BATCH * length)  # drawing it anew would take longer than a step

    def learn(self, leaves: np.ndarray, steps: int, price: float, report: Callable[[], None]) -> None:
        """Take `steps` on these leaves of the forest, at a rate that rises to RATE and falls to 0."""
        class_weights = np.maximum(self.forest.targets[leaves].sum(0), 1) ** -BALANCE
        # The full price at once would close the way to the fine heights before they have learnt anything.
        prices = np.interp(np.arange(steps), [0, RAMP * steps], [self.price, price])
        self.price = price
        for step in range(steps):
            starts = self.rng.integers(0, len(leaves) // RUN + 1, BATCH // RUN) * RUN
            part = self.forest.take(leaves[np.unique((starts[:, None] + np.arange(RUN)) % len(leaves))])
            inputs = []
            for features in part.features:
                start = self.rng.integers(len(self.noise) - features.size)
                inputs.append(features + self.noise[start : start + features.size].reshape(features.shape))
            # A leaf that is partly labelled weighs less, but its labels are taken to hold for all of it.
            targets, weights = part.targets / part.targets.sum(1, keepdims=True), part.targets @ class_weights
            batch = Batch(inputs, part.parents, targets, weights / weights.sum())
            _, gradient = loss_and_gradient(self._unfolded(), batch, self.bias, prices[step] * self.costs, FORESIGHT)
            self._update(gradient, RATE * min((step + 1) / 50, 1 - step / steps))
            report()

    def network(self) -> Network:
        model = self._unfolded()
        model["first"] = model["first"] * 255
        gate = np.maximum(end_gates(len(self.bias)), GATE)
        return Network(**{name: array.copy() for name, array in model.items()}, bias=self.bias, gate=gate)

    def _unfolded(self) -> Weights:
        """The weights for each height's raw features: centring and gain are folded in, to spare a pass over them."""
        first = self.weights["first"] * np.float32(GAIN / 255)
        bias = self.weights["first_bias"] - self.means @ first
        return self.weights | {"first": np.broadcast_to(first, (len(bias), *first.shape)), "first_bias": bias}

    def _update(self, gradient: Weights, rate: float) -> None:
        gradient["first"] = (gradient["first"].sum(0) - self.means.T @ gradient["first_bias"]) * np.float32(GAIN / 255)
        self.steps += 1
        size = rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for name, weights in self.weights.items():
            mean, square = self.moments[name]
            mean += 0.1 * (gradient[name] - mean)
            square += 0.01 * (gradient[name] ** 2 + 1e-20 - square)
            if not name.endswith("bias"):
                weights *= 1 - rate * DECAY
            weights -= size * mean / (np.sqrt(square) + 1e-8)
