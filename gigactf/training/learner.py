"""Fit the context network to samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from gigactf.grid import Window
from gigactf.index.cells import Cells
from gigactf.smemm.context_network import ContextNetwork, Subtrees, layer_shapes, rows_below
from gigactf.smemm.context_scorer import BORDER, ContextScorer, doubts_of
from gigactf.smemm.nn.layers import LearningLayers, Tensor, Weights
from gigactf.smemm.nn.optimiser import Optimiser
from gigactf.smemm.nn.products import aligned
from gigactf.smemm.nodes import children, nodes_in
from gigactf.smemm.tree import COARSE, OVERVIEW, TOP
from gigactf.training.crops import Sample
from gigactf.training.losses import label_errors, node_errors
from gigactf.training.sheets import make_sheet

SHEETS = 2  # in a step, each on a thread of its own; their number must not follow the machine's cores
SHEET_NODES = 64  # of height 3
LEARNING_RATE = 0.02
WEIGHT_DECAY, DECAY_STEPS = 0.4, 700  # a longer run decays as much in all, or it would forget what it had time to learn
WARM_UP = 20  # steps
DROPOUT = 0.2  # the share of the bins that a sheet goes without
LOSS_WEIGHTS = (0.5, 0.2, 0.05, 0.05, 0.02)  # of each height's own cross-entropy, beside 1 for the labels'
DETAIL = 0.65  # the share of a sheet that is read at full resolution
HEIGHTS = {"coarse": COARSE, "overview": OVERVIEW, "detail": 0, "leaves": 0}  # that each stage observes


class Learner:
    """Holds the weights, so that training can pause for validation and go on with more labels."""

    def __init__(self, samples: Sequence[Sample], classes: int, overlap: bool, seed: int) -> None:
        self.tree, self.classes, self.overlap = samples[0].cells.tree, classes, overlap
        self._rng = np.random.default_rng(seed)
        self.weights, hidden, others = _initial_weights(samples, classes, self._rng)
        self._optimiser = Optimiser(self.weights, hidden, others, WEIGHT_DECAY)

    def scorer(self) -> ContextScorer:
        weights = {name: array.copy() for name, array in self.weights.items()}
        return ContextScorer(self.tree, self.classes, weights, self.overlap)

    def learn(
        self, samples: Sequence[Sample], steps: int, balance: float, threads: int, report: Callable[[], None]
    ) -> None:
        """Take `steps` at a rate that rises and falls to 0. A mark weighs its class's frequency to minus `balance`."""
        counts = np.array([np.bincount(sample.marks.ravel(), minlength=self.classes + 1)[1:] for sample in samples])
        size = np.mean([sample.cells.shape[0] * sample.cells.shape[1] for sample in samples])
        per_sheet = round(min(SHEET_NODES / size, len(samples) / SHEETS + 1))
        class_weights = np.maximum(counts.sum(0), counts.sum() * 1e-4) ** -balance
        class_weights /= per_sheet * SHEETS * counts.mean(0) @ class_weights
        gradient = partial(self._gradient, samples, per_sheet, np.array([0, *class_weights], np.float32))
        self._optimiser.weight_decay = WEIGHT_DECAY * min(DECAY_STEPS / steps, 1)
        by_size = sorted(self.weights, key=lambda name: self.weights[name].size)
        shares = [by_size[first::SHEETS] for first in range(SHEETS)]
        with ThreadPoolExecutor(SHEETS - 1) as helpers:

            def in_parallel(function: Callable[[Any], Any], arguments: Sequence[Any]) -> list[Any]:
                rest = (helpers.map if threads > 1 else map)(function, arguments[1:])
                return [function(arguments[0]), *rest]

            for step in range(steps):
                parts = in_parallel(gradient, self._rng.integers(1 << 62, size=SHEETS).tolist())
                rate = LEARNING_RATE * min((step + 1) / WARM_UP, 1 - step / steps)
                in_parallel(partial(self._update, parts, rate), shares)
                report()

    def _update(self, parts: Sequence[Weights], rate: float, names: Sequence[str]) -> None:
        for name in names:
            if gradients := [part[name] for part in parts if name in part]:
                self._optimiser.update(name, gradients, rate)

    def _gradient(self, samples: Sequence[Sample], count: int, weights: np.ndarray, seed: int) -> Weights:
        rng = np.random.default_rng(seed)
        sheet, marks = make_sheet([samples[i] for i in rng.integers(len(samples), size=count)], rng)
        layers = LearningLayers({**self.weights, **_disturbed_inputs(self.weights, rng)})
        _Pass(ContextNetwork(layers, sheet), sheet, marks, weights, self.overlap, rng).run()
        return layers.backward()


class _Pass:
    """One descent of a sheet, which leaves the gradient of the loss in each set of logits.

    It stops at random gates, and reads full resolution in a random part, so that one set of weights suits every effort.
    """

    def __init__(
        self,
        network: ContextNetwork,
        sheet: Cells,
        marks: np.ndarray,
        weights: np.ndarray,
        overlap: bool,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.sheet, self.marks, self.weights = network, sheet, marks, weights
        self.overlap, self.rng = overlap, rng

    def run(self) -> None:
        network, layers, tree = self.network, self.network.layers, self.sheet.tree
        tops = nodes_in(Window.of(self.sheet.shape).reduced(2))
        tops = tops[self.sheet.coverage(TOP, tops)[:, 0] > 0]
        nodes = children(tops)
        coarse = network.coarse(tops, np.full(len(nodes), self.overlap))
        self._judge("coarse", TOP, coarse[TOP], tops)
        going = self._going_on(self._judge("coarse", COARSE, coarse[COARSE], nodes), 0.01)
        going = np.flatnonzero(going & (self.sheet.coverage(COARSE, nodes)[:, 0] > 0))
        if not len(going):
            return
        subtrees = Subtrees(nodes[going], np.full(len(going), self.overlap))
        overview = network.overview(subtrees, layers.take(coarse[COARSE], going))
        self._judge("overview", 2, overview[2], subtrees.nodes[2])
        states, parents = overview[OVERVIEW], subtrees.nodes[OVERVIEW]
        logits = self._judge("overview", OVERVIEW, states, parents).copy()

        opened, detail_rows = self._opened(subtrees.roots), np.full(len(parents), -1)
        if len(opened):
            chosen = Subtrees(subtrees.roots[opened], subtrees.visible[opened])
            detail, rows = network.detail(chosen, overview, opened), rows_below(opened, 2)
            logits[rows] = self._judge("detail", OVERVIEW, detail[OVERVIEW], chosen.nodes[OVERVIEW])
            states, detail_rows[rows] = layers.put(states, rows, detail[OVERVIEW]), np.arange(len(rows))

        going = np.flatnonzero(self._going_on(logits, 0.1))
        if not len(going):
            return
        known = np.flatnonzero(detail_rows[going] >= 0)
        extra = None
        if len(known):
            extra = rows_below(known, 1), layers.take(detail[0], rows_below(detail_rows[going[known]], 1))
        states = network.leaves(parents[going], np.full(len(going), self.overlap), layers.take(states, going), extra)
        leaves = children(parents[going])
        logits = self._judge("leaves", 0, states, leaves)
        border = np.flatnonzero(self._doubts(logits) >= np.exp(-BORDER) / 4)
        if tree.labels_per_leaf > 1 and len(border):
            labels = network.labels(layers.take(states, border))
            labels.gradient = label_errors(
                labels.values, leaves[border], tree.labels_per_leaf, self.marks, self.weights
            )

    def _judge(self, stage: str, height: int, states: Tensor, nodes: np.ndarray) -> np.ndarray:
        """Hold the nodes' own logits against the marks, which makes any height fit to end the tree."""
        logits, side = self.network.head(stage, height, states), self.sheet.tree.labels_per_leaf << height
        weights = self.weights * np.float32(LOSS_WEIGHTS[height])
        logits.gradient = node_errors(logits.values, nodes, side, self.marks, weights)
        return logits.values

    def _doubts(self, logits: np.ndarray) -> np.ndarray:
        return doubts_of(logits, len(self.weights) - 1)

    def _going_on(self, logits: np.ndarray, most: float) -> np.ndarray:
        return self._doubts(logits) >= most * 10 ** self.rng.uniform(-3, 0)

    def _opened(self, roots: np.ndarray) -> np.ndarray:
        """The rows of the roots on one side of a random line, with a few top nodes swapped."""
        if 0 not in self.sheet.tree.observed:
            return np.empty(0, np.int64)
        tops = roots >> 1
        along = tops @ self.rng.normal(size=2)
        swapped = (self.rng.random(tops.max(0) + 1) < 0.08)[tops[:, 0], tops[:, 1]]
        return np.flatnonzero((along <= np.sort(along)[int(DETAIL * (len(along) - 1))]) != swapped)


def _disturbed_inputs(weights: Weights, rng: np.random.Generator) -> Weights:
    """For one sheet, some bins are left out, so that no decision rests on a few."""
    disturbed = {}
    for name in (name.removesuffix(".gain") for name in weights if name.endswith("histograms.gain")):
        gain = weights[f"{name}.gain"]
        disturbed[f"{name}.gain"] = gain * (rng.random(len(gain)) >= DROPOUT) / np.float32(1 - DROPOUT)
    return disturbed


def _initial_weights(
    samples: Sequence[Sample], classes: int, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], list[str], list[str]]:
    """The weights, and the names of those for Muon and for Adam."""
    tree, some = samples[0].cells.tree, [sample.cells for sample in samples[:: len(samples) // 200 + 1]]
    bins, bands = some[0].layout.bins, some[0].layout.bands
    weights, hidden, others = {}, list[str](), list[str]()
    for name, (inputs, outputs, role) in layer_shapes(tree, bins, bands, classes).items():
        spread = {"residual": 0.3, "head": 0.1}.get(role, 1.0) * inputs**-0.5
        weights[f"{name}.weights"] = aligned(rng.normal(0, spread, (inputs, outputs)))
        weights[f"{name}.bias"] = aligned(np.zeros(outputs))
        (others if role == "head" else hidden).append(f"{name}.weights")
        others.append(f"{name}.bias")
        if role in ("histograms", "pixels"):
            values = _observed_values(some, role, HEIGHTS[name.split(".")[0]])
            # Rare bins vary little, and would be mostly noise at the spread of the others.
            gain = (values.var(0) + values.var(0).mean() + 1) ** -0.5
            for part, array in (("centre", values.mean(0)), ("gain", gain)):
                weights[f"{name}.{part}"] = aligned(np.resize(array, inputs))
    return weights, hidden, others


def _observed_values(some: Sequence[Cells], role: str, height: int) -> np.ndarray:
    """Rows of bins, or of bands, where there is data."""
    grids = [cells.grids(height).histograms if role == "histograms" else cells.image[::3, ::3] for cells in some]
    rows = np.concatenate([grid.reshape(-1, grid.shape[2])[::3] for grid in grids])
    return rows[rows.any(1) | (not rows.any())].astype(np.float32)
