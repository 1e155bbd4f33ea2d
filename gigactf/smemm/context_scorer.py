"""The default scorer: it runs each stage of the context network when the descent reaches it, and only there."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gigactf.archive import Arrays
from gigactf.compiled import kernel
from gigactf.smemm.automaton import Automaton
from gigactf.smemm.context_network import CellView, ContextNetwork, States, Subtrees, layer_shapes, rows_below
from gigactf.smemm.nn.fixed_point import ONE, FixedPointLayers
from gigactf.smemm.nn.layers import Tensor, Weights
from gigactf.smemm.nodes import ancestors, positions
from gigactf.smemm.scorer import Scorer, Walk
from gigactf.smemm.tree import COARSE, OVERVIEW, TOP, ContextTree, Tree

# A node's doubt is the probability of its second class, and P(active) is doubt / (doubt + CERTAIN).
CERTAIN = 0.0005
BORDER = 2.5  # a leaf whose best logit leads by more has one label throughout


@dataclass(frozen=True, eq=False)
class ContextScorer(Scorer):
    kind = "context"

    tree: ContextTree
    classes: int
    weights: Weights
    overlap: bool = True  # whether nodes see their neighbours

    @classmethod
    def from_arrays(cls, arrays: Arrays, tree: Tree, bins: int, bands: int, classes: int) -> Self:
        tree = ContextTree.of(tree.leaf)
        wanted: dict[str, tuple[int, ...]] = {}
        for name, (inputs, outputs, role) in layer_shapes(tree, bins, bands, classes).items():
            wanted |= {f"{name}.weights": (inputs, outputs), f"{name}.bias": (outputs,)}
            if role in ("histograms", "pixels"):
                wanted |= {f"{name}.centre": (inputs,), f"{name}.gain": (inputs,)}
        if any(arrays[name].shape != shape or not np.isfinite(arrays[name]).all() for name, shape in wanted.items()):
            raise ValueError("the weights do not fit the network")
        return cls(tree, classes, {name: arrays[name] for name in wanted}, bool(arrays["overlap"]))

    def arrays(self) -> Arrays:
        return {**self.weights, "overlap": np.array(self.overlap)}

    def walk(self, view: CellView, automaton: Automaton, exhaustive: bool) -> Walk:
        return _ContextWalk(self, ContextNetwork(self._layers, view), automaton, exhaustive)

    @cached_property
    def _layers(self) -> FixedPointLayers:
        return FixedPointLayers(self.weights)


def gate_for(doubt: float) -> float:
    """The gate that stops nodes with less doubt."""
    return doubt / (doubt + CERTAIN)


def top_doubts(roots: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """For each root, the mean of `doubts` over the roots that share its top node, of which absent ones have none."""
    _, tops = np.unique((roots >> 1) @ (1 << 32, 1), return_inverse=True)
    return np.bincount(tops, doubts)[tops] / 4


class _ContextWalk(Walk):
    def __init__(self, scorer: ContextScorer, network: ContextNetwork, automaton: Automaton, exhaustive: bool) -> None:
        self.scorer, self.network, self.automaton, self.exhaustive = scorer, network, automaton, exhaustive

    def logits(self, height: int, nodes: np.ndarray, undecided: np.ndarray) -> np.ndarray:
        step = (self._leaves, self._height_1, self._height_2, self._height_3, self._top)[height]
        return self._states(*step(nodes, undecided))

    def refine(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        side, classes = self.scorer.tree.labels_per_leaf, self.scorer.classes
        if side == 1:
            return None
        leaves = leaves[_on_border(self._leaf_logits, self._leaf_rows, leaves, classes, BORDER * ONE)]
        logits = self.network.labels(self.network.layers.take(self._leaf_states, self._leaf_rows[leaves]))
        return leaves, _best_classes(logits.values, side * side, classes)

    def _states(self, logits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return _with_active_state(logits, rows, self.scorer.classes, 1 / ONE, -np.log(CERTAIN))

    # Each of these returns the logits of the classes, and the rows of them that the nodes have.

    def _top(self, nodes: np.ndarray, undecided: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._tops = nodes
        self._coarse = self.network.coarse(nodes, np.full(4 * len(nodes), self.scorer.overlap))
        return self.network.head("coarse", TOP, self._coarse[TOP]).values, np.arange(len(nodes))

    def _height_3(self, nodes: np.ndarray, undecided: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.network.head("coarse", COARSE, self._coarse[COARSE]).values, positions(nodes, self._tops, 1)

    def _height_2(self, nodes: np.ndarray, undecided: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._roots, visible = ancestors(nodes, undecided, 1)
        coarse = self.network.layers.take(self._coarse[COARSE], positions(self._roots, self._tops, 1))
        self._overview = self.network.overview(Subtrees(self._roots, visible & self.scorer.overlap), coarse)
        return self.network.head("overview", 2, self._overview[2]).values, positions(nodes, self._roots, 1)

    def _height_1(self, nodes: np.ndarray, undecided: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        network, rows = self.network, positions(nodes, self._roots, 2)
        self._parents = self._overview[OVERVIEW]
        logits = network.head("overview", OVERVIEW, self._parents).values
        self._detail: States = {}
        self._detail_rows = np.full(len(self._roots), -1)  # of each root that has gone through the detail stage
        if 0 not in self.scorer.tree.observed:
            return logits, rows
        owners = rows[undecided] >> 4
        doubts = (
            np.bincount(owners, doubts_of(self._states(logits, rows[undecided]), self.scorer.classes), len(self._roots))
            / 16
        )
        wanted = top_doubts(self._roots, doubts) >= self.automaton.resolution_gate
        wanted &= np.bincount(owners, minlength=len(self._roots)) > 0
        chosen = np.flatnonzero(wanted | self.exhaustive)
        if len(chosen):
            subtrees = Subtrees(self._roots[chosen], wanted[chosen] & self.scorer.overlap)
            self._detail = network.detail(subtrees, self._overview, chosen)
            self._detail_rows[wanted] = np.flatnonzero(wanted[chosen])
            better = network.layers.take(self._detail[OVERVIEW], rows_below(self._detail_rows[wanted], 2))
            replaced = rows_below(np.flatnonzero(wanted), 2)
            self._parents = network.layers.put(self._parents, replaced, better)
            logits = network.layers.put(Tensor(logits), replaced, network.head("detail", OVERVIEW, better)).values
        return logits, rows

    def _leaves(self, nodes: np.ndarray, undecided: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        layers, detail = self.network.layers, None
        parents, visible = ancestors(nodes, undecided, 1)
        rows = positions(parents, self._roots, 2)
        if self._detail:
            roots = self._detail_rows[rows >> 4]
            known = np.flatnonzero(roots >= 0)
            states = layers.take(self._detail[0], rows_below(16 * roots[known] + rows[known] % 16, 1))
            detail = rows_below(known, 1), states
        visible &= self.scorer.overlap
        self._leaf_states = self.network.leaves(parents, visible, layers.take(self._parents, rows), detail)
        self._leaf_logits = self.network.head("leaves", 0, self._leaf_states).values
        self._leaf_rows = positions(nodes, parents, 1)
        return self._leaf_logits, self._leaf_rows


@kernel
def _two_best(logits: np.ndarray, row: int, classes: int) -> tuple[np.float32, np.float32]:
    best = second = np.float32(-1e30)
    for k in range(classes):
        value = np.float32(logits[row, k])
        second, best = max(second, min(best, value)), max(best, value)
    return best, second


@kernel
def _with_active_state(logits: np.ndarray, rows: np.ndarray, classes: int, unit: float, offset: float) -> np.ndarray:
    states = np.empty((len(rows), classes + 1), np.float32)
    for node in range(len(rows)):
        for k in range(classes):
            states[node, k] = np.float32(logits[rows[node], k]) * np.float32(unit)
        states[node, classes] = _two_best(states, node, classes)[1] + np.float32(offset)
    return states


@kernel
def _on_border(logits: np.ndarray, rows: np.ndarray, leaves: np.ndarray, classes: int, margin: float) -> np.ndarray:
    close = np.empty(len(leaves), np.bool_)
    for i in range(len(leaves)):
        best, second = _two_best(logits, rows[leaves[i]], classes)
        close[i] = best - second <= margin
    return close


@kernel
def doubts_of(logits: np.ndarray, classes: int) -> np.ndarray:
    """The probability of each row's second class."""
    doubts = np.empty(len(logits))
    for node in range(len(logits)):
        (best, second), total = _two_best(logits, node, classes), np.float32(0)
        for k in range(classes):
            total += np.exp(logits[node, k] - best)
        doubts[node] = np.exp(second - best) / total
    return doubts


@kernel
def _best_classes(logits: np.ndarray, labels: int, classes: int) -> np.ndarray:
    """The first of equals, for each label."""
    best = np.full((len(logits), labels), -(1 << 30), np.int32)
    source, target = logits.reshape(-1), best.reshape(-1)
    for leaf in range(len(logits)):
        for k in range(classes):
            start, to = np.uint64(leaf * logits.shape[1] + k * labels), np.uint64(leaf * labels)
            # The class rides in the lowest byte, so that one maximum finds both. A fixed count of labels vectorises.
            if labels == 16:
                for i in range(np.uint64(16)):
                    target[to + i] = max(target[to + i], np.int32(256 * source[start + i] + 255 - k))
            else:
                for i in range(np.uint64(labels)):
                    target[to + i] = max(target[to + i], np.int32(256 * source[start + i] + 255 - k))
    for i in range(len(target)):
        target[i] = 255 - (target[i] & 255)
    return best
