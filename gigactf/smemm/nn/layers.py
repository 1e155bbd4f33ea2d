"""What a network is made of, and layers that remember what they did, to run it backwards for the gradient."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np

from gigactf.compiled import kernel
from gigactf.smemm.nn import products

# By "LAYER.weights" and "LAYER.bias". A layer that reads features also has "LAYER.centre" and "LAYER.gain".
Weights = Mapping[str, np.ndarray]


class Tensor:
    """Rows of values, and in training the gradient of the loss in them."""

    __slots__ = ("gradient", "values")

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.gradient: np.ndarray | None = None

    def add_gradient(self, gradient: np.ndarray) -> None:
        # Never in place: one array may be the gradient of several tensors.
        self.gradient = gradient if self.gradient is None else self.gradient + gradient


class Layers(ABC):
    """Applies layers by their names."""

    @abstractmethod
    def embed(self, name: str, features: np.ndarray, relu: bool = True) -> Tensor:
        """A dense layer on standardised features."""

    @abstractmethod
    def dense(
        self, name: str, x: Tensor, add: Tensor | None = None, relu: bool = True, table: np.ndarray | None = None
    ) -> Tensor:
        """`add` joins before the activation. With a `table` of each row's 3 x 3 neighbours it is a convolution."""

    @abstractmethod
    def reshape(self, x: Tensor, width: int) -> Tensor:
        """The same values, in rows of another width."""

    @abstractmethod
    def take(self, x: Tensor, rows: np.ndarray) -> Tensor:
        """Distinct rows of x."""

    @abstractmethod
    def put(self, x: Tensor, rows: np.ndarray, new: Tensor, add: bool = False) -> Tensor:
        """x with `new` in place of distinct rows, or added to them. x is not to be used again."""

    def residual(self, name: str, x: Tensor, table: np.ndarray) -> Tensor:
        return self.dense(name, x, add=x, table=table)


class LearningLayers(Layers):
    """In floats. `backward` gives the gradient of a loss, once its gradient has been added to the last tensors."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._tape: list[tuple[Tensor, Callable[[np.ndarray], None]]] = []
        self._gradients: dict[str, np.ndarray] = {}

    def embed(self, name: str, features: np.ndarray, relu: bool = True) -> Tensor:
        centre, gain = self.weights[f"{name}.centre"], self.weights[f"{name}.gain"]
        out = products.embed(
            features, centre, gain, self.weights[f"{name}.weights"], self.weights[f"{name}.bias"], relu
        )

        def backward(errors: np.ndarray) -> None:
            errors, self._gradients[f"{name}.bias"] = _through_activation(errors, out, relu)
            self._gradients[f"{name}.weights"] = products.correlate_features(features, centre, gain, errors)

        return self._record(out, backward)

    def dense(
        self, name: str, x: Tensor, add: Tensor | None = None, relu: bool = True, table: np.ndarray | None = None
    ) -> Tensor:
        """The rows of a table must list each other."""
        weights = self.weights[f"{name}.weights"]
        out = products.multiply(
            x.values, table, weights, self.weights[f"{name}.bias"], add.values if add else None, relu
        )

        def backward(errors: np.ndarray) -> None:
            errors, self._gradients[f"{name}.bias"] = _through_activation(errors, out, relu)
            self._gradients[f"{name}.weights"] = products.correlate(x.values, table, errors)
            if add is not None:
                add.add_gradient(errors)
            back = products.transposed(weights, 1 if table is None else table.shape[1])
            x.gradient = products.multiply(errors, table, back, np.zeros(back.shape[1], np.float32), x.gradient, False)

        return self._record(out, backward)

    def reshape(self, x: Tensor, width: int) -> Tensor:
        return self._record(x.values.reshape(-1, width), lambda errors: x.add_gradient(errors.reshape(x.values.shape)))

    def take(self, x: Tensor, rows: np.ndarray) -> Tensor:
        def backward(errors: np.ndarray) -> None:
            gradient = np.zeros_like(x.values)
            gradient[rows] = errors
            x.add_gradient(gradient)

        return self._record(x.values.take(rows, 0), backward)

    def put(self, x: Tensor, rows: np.ndarray, new: Tensor, add: bool = False) -> Tensor:
        def backward(errors: np.ndarray) -> None:
            new.add_gradient(errors.take(rows, 0))
            if not add:
                errors = errors.copy()
                errors[rows] = 0
            x.add_gradient(errors)

        return self._record(_put(x.values, rows, new.values, add), backward)

    def backward(self) -> dict[str, np.ndarray]:
        """The gradient in the weights of each layer that the loss depends on. Each may have been applied once."""
        while self._tape:
            tensor, step = self._tape.pop()
            if tensor.gradient is not None:
                step(tensor.gradient)
        return self._gradients

    def _record(self, values: np.ndarray, backward: Callable[[np.ndarray], None]) -> Tensor:
        tensor = Tensor(values)
        self._tape.append((tensor, backward))
        return tensor


@kernel
def _through_activation(errors: np.ndarray, out: np.ndarray, relu: bool) -> tuple[np.ndarray, np.ndarray]:
    """The gradient before the activation, and its sum over the rows."""
    passed, sums = np.empty_like(errors), np.zeros(errors.shape[1], np.float32)
    source, values, target = errors.reshape(-1), out.reshape(-1), passed.reshape(-1)
    floor = np.float32(0 if relu else -np.inf)
    for i in range(len(source)):
        target[i] = source[i] if values[i] > floor else np.float32(0)
    for row in range(len(passed)):
        for i in range(len(sums)):
            sums[i] += passed[row, i]
    return passed, sums


@kernel
def _put(values: np.ndarray, rows: np.ndarray, new: np.ndarray, add: bool) -> np.ndarray:
    out, kept = values.copy(), np.float32(add)
    for row in range(len(rows)):
        source, target = new[row], out[rows[row]]
        for i in range(len(source)):
            target[i] = kept * target[i] + source[i]
    return out
