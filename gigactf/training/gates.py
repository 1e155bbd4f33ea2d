"""Set each effort's gates, by how far stopping short departs from the model's own full descent. It needs no labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gigactf.grid import Window
from gigactf.index.cells import Cells
from gigactf.smemm.automaton import Automaton
from gigactf.smemm.calibration import Calibration
from gigactf.smemm.context_scorer import ContextScorer, doubts_of, gate_for
from gigactf.smemm.descent import Decisions, Descent
from gigactf.smemm.nodes import children, nodes_in
from gigactf.smemm.tree import COARSE, OVERVIEW, TOP

FEWEST = 200  # leaves: a rarer class weighs no more in the mean over classes
LEAST_SAVING = 0.1  # a gate that spares fewer of the doubtful top nodes is judged on too few, and gains too little
NEVER = 1.0  # no node has so much doubt
# What a leaf's area takes at each step, in nanoseconds, reading and counting included.
COARSE_COST, OVERVIEW_COST, DETAIL_COST, LEAF_COST = 15, 250, 1700, 250


class Allowance(NamedTuple):
    """Accuracy that may be given up, as the full descent's own probabilities expect it, in points a class."""

    resolution: float  # by not reading full resolution
    stopping: float  # by stopping at any one height
    most_doubt: tuple[float, ...]  # at heights 1 to 4, whatever it saves: small regions weigh next to nothing in points


ALLOWANCES = {
    "fast": Allowance(3.0, 0.15, (0.2, 0.1, 0.02, 0.01)),
    "balanced": Allowance(0.25, 0.02, (0.05, 0.02, 0.005, 0.003)),
    "thorough": Allowance(0.01, 0.003, (0.005, 0.003, 0.002, 0.001)),
}


class _Trace(NamedTuple):
    """Every node of some samples, by height, in tree order."""

    doubts: list[np.ndarray]
    labels: list[np.ndarray]
    probabilities: np.ndarray  # of the leaves' classes
    covered: np.ndarray  # which leaves have data


def descend(scorer: ContextScorer, automaton: Automaton, cells: Cells) -> Decisions:
    """Label a whole sample. Its confidences are the leads, in percent."""
    leaves = Window.of(cells.shape).times(1 << COARSE)
    descent = Descent(scorer.tree, scorer.classes, scorer, automaton, Calibration.identity())
    return descent.run(cells, leaves, lambda _: leaves)


def fit_gates(
    scorer: ContextScorer, samples: Sequence[Cells], counted: np.ndarray, ungated: Automaton
) -> dict[str, Automaton]:
    """`counted` says which classes matter."""
    full, overview = (_trace(scorer, samples, gate) for gate in (0.0, NEVER))
    best = full.labels[0]
    sizes = np.bincount(best, full.covered, scorer.classes)
    weights = (counted / np.maximum(sizes, FEWEST))[best] * full.covered
    weights *= 100 / max(weights.sum(), 1e-9)
    leaves = np.arange(len(best))

    def regret(labels: np.ndarray, height: int = 0) -> np.ndarray:
        """For each leaf, the points that it is expected to lose with its ancestor's label."""
        return weights * (full.probabilities[leaves, best] - full.probabilities[leaves, labels.repeat(4**height)])

    top_doubts = _sum_by_node(overview.doubts[OVERVIEW] * _any_by_node(full.covered, OVERVIEW), TOP - OVERVIEW)
    top_doubts /= 4 ** (TOP - OVERVIEW)
    automata = {}
    for effort, allowance in ALLOWANCES.items():
        losses = _sum_by_node(regret(overview.labels[0]), TOP)
        resolution_gate = _highest_gate(top_doubts, losses, allowance.resolution, NEVER)
        doubtful = top_doubts[top_doubts >= allowance.most_doubt[-1]]
        if np.sum(doubtful < resolution_gate) < LEAST_SAVING * len(doubtful):
            resolution_gate = min(resolution_gate, allowance.most_doubt[-1])
        opened, gate = top_doubts >= resolution_gate, ungated.gate.copy()

        def as_run(height: int, *either: np.ndarray, opened: np.ndarray = opened) -> np.ndarray:
            return np.where(opened.repeat(4 ** (TOP - height)), *either)

        going_on = regret(as_run(0, best, overview.labels[0]))
        for height in range(1, ungated.top + 1):
            labels = as_run(height, full.labels[height], overview.labels[height])
            doubts = as_run(height, full.doubts[height], overview.doubts[height])
            losses = _sum_by_node(regret(labels, height) - going_on, height)
            gate[height] = gate_for(_highest_gate(doubts, losses, allowance.stopping, allowance.most_doubt[height - 1]))
        automata[effort] = Automaton(ungated.bias, gate, resolution_gate)
    return automata


def agreement(labels: Sequence[np.ndarray], full: Sequence[np.ndarray], counted: np.ndarray) -> float:
    """The percentage of each counted class's labels in the full descent that are the same, as a mean over classes."""
    sizes, same = np.zeros((2, len(counted) + 1))
    for given, reference in zip(labels, full, strict=True):
        sizes += np.bincount(reference.ravel(), minlength=len(sizes))
        same += np.bincount(reference[given == reference], minlength=len(sizes))
    present = counted & (sizes[1:] > 0)
    return 100 * float(np.mean(same[1:][present] / sizes[1:][present])) if present.any() else 100.0


def labels_and_work(scorer: ContextScorer, automaton: Automaton, cells: Cells) -> tuple[np.ndarray, float, float]:
    """A sample's labels, the work that they took, and that of an exhaustive descent."""
    cells.observed.clear()
    decisions = descend(scorer, automaton, cells)
    leaves, detailed = int(np.count_nonzero(decisions.height)), 0 in scorer.tree.observed
    work = COARSE_COST * leaves + LEAF_COST * decisions.nodes[0]
    work += OVERVIEW_COST * min(4 * cells.observed[OVERVIEW], leaves) + DETAIL_COST * min(cells.observed[0], leaves)
    return decisions.labels, work, leaves * (COARSE_COST + OVERVIEW_COST + LEAF_COST + DETAIL_COST * detailed)


def _highest_gate(doubts: np.ndarray, losses: np.ndarray, allowed: float, most: float) -> float:
    """The doubt under which nodes lose no more than is allowed in all."""
    order = np.argsort(doubts, kind="stable")
    over = np.flatnonzero(np.cumsum(losses[order]) > allowed)
    return min(float(doubts[order[over[0]]]), most) if len(over) else most


def _sum_by_node(values: np.ndarray, levels: int) -> np.ndarray:
    return values.reshape(-1, 4**levels).sum(1)


def _any_by_node(values: np.ndarray, levels: int) -> np.ndarray:
    return _sum_by_node(values, levels) > 0


def _trace(scorer: ContextScorer, samples: Sequence[Cells], resolution_gate: float) -> _Trace:
    logits: list[list[np.ndarray]] = [[] for _ in range(TOP + 1)]
    covered, automaton = [], Automaton.ungated(TOP)._replace(resolution_gate=resolution_gate)
    for cells in samples:
        walk, nodes = scorer.walk(cells, automaton, False), {TOP: nodes_in(Window.of(cells.shape).reduced(2))}
        for height in range(TOP - 1, -1, -1):
            nodes[height] = children(nodes[height + 1])
        present = np.ones(len(nodes[TOP]), bool)
        for height in range(TOP, -1, -1):
            logits[height].append(walk.logits(height, nodes[height], present))
            if height:
                present = (cells.coverage(height, nodes[height])[:, 0] > 0).repeat(4)
        covered.append(present)
    whole = [np.concatenate(parts) for parts in logits]
    leaves = whole[0][:, :-1]
    powers = np.exp(leaves - leaves.max(1, keepdims=True))
    return _Trace(
        [doubts_of(own, scorer.classes) for own in whole],
        [own[:, :-1].argmax(1) for own in whole],
        powers / powers.sum(1, keepdims=True),
        np.concatenate(covered),
    )
