"""The paper's optimiser: conjugate gradient on all leaves at once, for the linear model."""

from __future__ import annotations

import numpy as np

from gigactf.smemm.automaton import Automaton
from gigactf.smemm.window_scorer import WindowScorer
from gigactf.training.leaves import LeafSet
from gigactf.training.objective import Batch, Weights, loss_and_gradient, scale_penalty

SHARED_STEPS = 25
RIDGE = 1e-3


class Solver:
    """Weights are heights x (features, then the intercept) x states."""

    def __init__(self, leaves: LeafSet, automaton: Automaton) -> None:
        inputs = [np.square(features * np.float32(1 / 255)) for features in leaves.features]
        self.batch = Batch(inputs, leaves.parents, leaves.targets, np.ones(len(leaves.targets)))
        self.automaton = automaton

    def shared_start(self, strength: float) -> np.ndarray:
        """One set of weights for all heights."""
        heights, length, states = self.automaton.top + 1, self.batch.inputs[0].shape[1], self.batch.targets.shape[1] + 1
        return np.repeat(self.solve(np.zeros((1, length + 1, states)), strength, SHARED_STEPS), heights, 0)

    def solve(self, start: np.ndarray, strength: float, steps: int) -> np.ndarray:
        """Minimise equation 8 with lambda `strength`. A `start` of one height is shared by all."""
        from scipy.optimize import minimize

        heights, count, basis = self.automaton.top + 1, len(self.batch.targets), self._basis()

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = np.broadcast_to(start + basis @ flat.reshape(start.shape), (heights, *start.shape[1:]))
            loss, data = loss_and_gradient(_named(weights), self.batch, self.automaton)
            penalty, prior = scale_penalty({"all": weights}, strength)
            gradient = np.concatenate([data["head"], data["head_bias"][:, None]], 1) + prior["all"]
            gradient = gradient.sum(0, keepdims=True) if len(start) < heights else gradient
            return (loss + penalty) / count, (basis.T @ gradient).ravel() / count

        found = minimize(objective, np.zeros(start.size), jac=True, method="CG", options={"maxiter": steps})
        return start + basis @ found.x.reshape(start.shape)

    def _basis(self) -> np.ndarray:
        """Directions along which the features are uncorrelated. The minimum is the same, and found far sooner."""
        sample = np.concatenate([x[:: len(x) // 4000 + 1] for x in self.batch.inputs], dtype=np.float64)
        sample = np.column_stack([sample, np.ones(len(sample))])
        values, vectors = np.linalg.eigh(sample.T @ sample / len(sample))
        return vectors / np.sqrt(values + RIDGE)


def scorer_of(weights: np.ndarray) -> WindowScorer:
    return WindowScorer.linear(**_named(weights))


def _named(weights: np.ndarray) -> Weights:
    return {"head": weights[:, :-1].astype(np.float32), "head_bias": weights[:, -1].astype(np.float32)}
