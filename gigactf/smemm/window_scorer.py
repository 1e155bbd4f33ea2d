"""The scorer that describes a node by the histograms of windows around it: the paper's, and that of format 1."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from gigactf.archive import Arrays
from gigactf.smemm.automaton import Automaton
from gigactf.smemm.nn.products import COLUMNS, aligned, embed, multiply
from gigactf.smemm.scorer import Scorer, View, Walk
from gigactf.smemm.tree import Tree


@dataclass(frozen=True, eq=False)
class WindowScorer(Scorer):
    """The first axis of each array is the height.

    With a hidden layer, `hidden = relu(x @ first + first_bias)` and `logits = hidden @ head + head_bias`, where x
    holds square roots of shares. The paper's model has a hidden layer of width 0, and then
    `logits = x @ head + head_bias`, where x holds the shares themselves.
    """

    kind = "windows"

    first: np.ndarray
    first_bias: np.ndarray
    head: np.ndarray
    head_bias: np.ndarray

    @classmethod
    def linear(cls, head: np.ndarray, head_bias: np.ndarray) -> Self:
        heights, length, _ = head.shape
        return cls(np.zeros((heights, length, 0), np.float32), np.zeros((heights, 0), np.float32), head, head_bias)

    @classmethod
    def from_arrays(cls, arrays: Arrays, tree: Tree, bins: int, bands: int, classes: int) -> Self:
        scorer = cls(*(arrays[field.name] for field in fields(cls)))
        heights, length, width = tree.top + 1, bins * len(tree.windows), scorer.first.shape[2]
        shapes = (length, width), (width,), (width or length, classes + 1), (classes + 1,)
        if [array.shape for array in scorer.arrays().values()] != [(heights, *shape) for shape in shapes]:
            raise ValueError("the weights do not fit the tree")
        return scorer

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def walk(self, view: View, automaton: Automaton, exhaustive: bool) -> Walk:
        return _WindowWalk(self, view)

    def score(self, height: int, features: np.ndarray) -> np.ndarray:
        """The logits of nodes with these histograms."""
        first, first_bias, head, head_bias = (array[height] for array in self._padded)
        if self.first.shape[2]:
            gain = np.full(features.shape[1], 1 / 255, np.float32)
            inputs = embed(features, np.zeros_like(gain), gain, first, first_bias, True)
        else:
            inputs = np.square(features * np.float32(1 / 255))
        return np.ascontiguousarray(multiply(inputs, None, head, head_bias, None, False)[:, : self.head.shape[2]])

    @cached_property
    def _padded(self) -> tuple[np.ndarray, ...]:
        def pad(array: np.ndarray) -> np.ndarray:
            return aligned(np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % COLUMNS)]))

        head = np.pad(self.head, [(0, 0), (0, -self.first.shape[2] % COLUMNS), (0, 0)])
        return tuple(pad(a) for a in (self.first, self.first_bias, head, self.head_bias))


@dataclass
class _WindowWalk(Walk):
    scorer: WindowScorer
    view: View

    def logits(self, height: int, nodes: np.ndarray, undecided: np.ndarray) -> np.ndarray:
        return self.scorer.score(height, self.view.histograms(height, nodes))
