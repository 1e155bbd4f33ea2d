"""Coarse-to-fine inference over one section."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gigactf.compiled import kernel
from gigactf.grid import Window
from gigactf.smemm.automaton import Automaton, advance, all_active, verdicts
from gigactf.smemm.calibration import Calibration, lead
from gigactf.smemm.nodes import children_within, nodes_in
from gigactf.smemm.novelty import Novelty, NoveltyDetector
from gigactf.smemm.probabilities import class_percents, paint_percents
from gigactf.smemm.scorer import Scorer, View, Walk
from gigactf.smemm.tree import Tree

PERCENTS = 101  # the values of a confidence


class Decisions(NamedTuple):
    labels: np.ndarray  # uint8: the class's position + 1; 0 is no-data
    confidence: np.ndarray  # uint8, by leaf
    height: np.ndarray  # uint8, by leaf: where it was decided, plus 1; 0 is no-data
    nodes: np.ndarray  # how many were evaluated at each height, without the halo's
    gaps: np.ndarray | None  # by class and confidence, the pixels of the model's grid under its labels that lack data
    probabilities: np.ndarray | None = None  # uint8 percent, by leaf and class


class Descent(NamedTuple):
    """Subdivides only nodes whose label could change, or all if `exhaustive`.

    A node that is partly no-data is subdivided too, until the outline of the data is known to the label.
    """

    tree: Tree
    classes: int
    scorer: Scorer
    automaton: Automaton
    calibration: Calibration
    novelty: NoveltyDetector | None = None
    exhaustive: bool = False
    probabilities: bool = False

    def run(self, view: View, wanted: Window, walked: Callable[[int], Window], kept: Window | None = None) -> Decisions:
        """Label a window of the view's leaves. `walked` gives the leaves to visit at a height, halo and all.

        If only a window of the labels is `kept`, the gaps are those under it.
        """
        tree, automaton, walk = self.tree, self.automaton, self.scorer.walk(view, self.automaton, self.exhaustive)
        planes, evaluated = np.zeros((3, *wanted.shape), np.uint8), np.zeros(tree.top + 1, np.int64)
        nodes = nodes_in(walked(tree.top).reduced(1 << tree.top))
        parents, alpha = np.zeros(len(nodes), np.int64), all_active(self.classes)
        whole, undecided = np.zeros(len(nodes), bool), np.ones(len(nodes), bool)
        settled, unfamiliar = whole, np.zeros(wanted.shape, bool)
        probabilities = np.zeros((*wanted.shape, self.classes), np.uint8) if self.probabilities else None
        for height in range(tree.top, -1, -1):
            logits, pixels = walk.logits(height, nodes, undecided), view.coverage(height, nodes)
            found = Novelty() if self.novelty is None else self.novelty.judge(view, height, nodes, tree.top)
            if height > automaton.top:
                alpha = alpha[parents]
            else:
                alpha, _ = advance(logits, parents, alpha, automaton.bias[height], automaton.gate[height])
            labels, best, final = verdicts(alpha)
            # A coarse level's word on validity is final, in both modes, so that they agree where levels do not.
            present = whole | (pixels[:, 0] > 0)
            whole = whole | (pixels[:, 1] == 0)
            # A node whose label is final may still have to show the outline of the data, or of something unfamiliar.
            done = present & (settled | final) & whole
            if found.suspect is not None:
                done &= ~(found.suspect & undecided)
            stop = present if height == 0 else done & (not self.exhaustive)
            percent = self.calibration.percent(lead(best, alpha[:, -1]))
            seen = _paint(planes, wanted.y0, wanted.x0, height, nodes, present, stop, labels, percent)
            evaluated[height] = seen * (height <= automaton.top)
            if probabilities is not None:
                percents = class_percents(alpha[stop, :-1], labels[stop], percent[stop])
                paint_percents(probabilities, wanted, height, nodes[stop], percents)
            if found.unfamiliar is not None:
                _flag(unfamiliar, wanted.y0, wanted.x0, found.height, found.unfamiliar)
            if height == 0:
                planes[1] *= ~unfamiliar
                unsettled, partial = present & ~settled, present & ~whole
                fine, gaps = self._refine(view, walk, wanted, kept, planes, nodes, unsettled, partial)
                break
            split = np.flatnonzero(present & ~stop)
            nodes, parents = children_within(nodes.take(split, 0), *walked(height - 1).reduced(1 << height - 1))
            if not len(nodes):
                planes[1] *= ~unfamiliar
                fine, gaps = enlarge(planes[0], tree.labels_per_leaf), None
                break
            parents = split[parents]
            settled, whole, undecided = (settled | final)[parents], whole[parents], (undecided & ~done)[parents]
        return Decisions(fine, planes[1], planes[2], evaluated, gaps, probabilities)

    def _refine(
        self,
        view: View,
        walk: Walk,
        wanted: Window,
        kept: Window | None,
        planes: np.ndarray,
        leaves: np.ndarray,
        unsettled: np.ndarray,
        partial: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The labels, with the borders between classes and the outline of the data drawn in; and the gaps."""
        side, by_leaf, confidence, gaps = self.tree.labels_per_leaf, planes[0], planes[1], None
        labels, places = enlarge(by_leaf, side), leaves - wanted[:2]
        inside = _inside(places, *wanted.shape)
        if (refined := walk.refine(np.flatnonzero(inside & unsettled))) is not None:
            _paint_labels(labels, side, places.take(refined[0], 0), refined[1])
        if len(cut := np.flatnonzero(inside & partial)):
            covered, lacking = view.cover(leaves[cut])
            squares = labels.reshape(len(by_leaf), side, -1, side)
            key = places[cut, 0], slice(None), places[cut, 1]
            squares[key] *= covered.reshape(-1, side, side)
            if kept is not None:
                labels[: kept.y0] = labels[kept.y1 :] = labels[:, : kept.x0] = labels[:, kept.x1 :] = 0
            bins = squares[key].astype(np.int64) * PERCENTS + confidence[places[cut, 0], places[cut, 1], None, None]
            gaps = np.bincount(bins.ravel(), lacking.ravel(), (self.classes + 1) * PERCENTS).reshape(-1, PERCENTS)[1:]
        return labels, gaps


@kernel
def enlarge(plane: np.ndarray, factor: int) -> np.ndarray:
    """Each value of a uint8 plane as a square of 1, 2 or 4."""
    rows, columns = plane.shape
    out = np.empty((rows * factor, columns * factor), np.uint8)
    for y in range(rows):
        source, first = plane[y], out[factor * y]
        if factor == 4:
            words = first.view(np.uint32)
            for x in range(columns):
                words[x] = np.uint32(source[x]) * np.uint32(0x01010101)
        else:
            for x in range(len(first)):
                first[x] = source[x >> factor - 1]
        for row in range(factor * y + 1, factor * (y + 1)):
            target = out[row]
            for x in range(len(first)):
                target[x] = first[x]
    return out


@kernel
def _paint(
    planes: np.ndarray,
    y0: int,
    x0: int,
    height: int,
    nodes: np.ndarray,
    present: np.ndarray,
    stop: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
) -> int:
    """Paint the nodes that stop into planes whose corner is leaf (y0, x0), and count those present on them."""
    count = 0
    for node in range(len(nodes)):
        top, left = (nodes[node, 0] << height) - y0, (nodes[node, 1] << height) - x0
        bottom, right = min(top + (1 << height), planes.shape[1]), min(left + (1 << height), planes.shape[2])
        top, left = max(top, 0), max(left, 0)
        if top < bottom and left < right:
            count += present[node]
            if stop[node]:
                for y in range(np.uint64(top), np.uint64(bottom)):
                    for x in range(np.uint64(left), np.uint64(right)):
                        planes[0, y, x], planes[1, y, x], planes[2, y, x] = (
                            labels[node] + 1,
                            confidence[node],
                            height + 1,
                        )
    return count


@kernel
def _flag(plane: np.ndarray, y0: int, x0: int, height: int, nodes: np.ndarray) -> None:
    for node in range(len(nodes)):
        top, left = (nodes[node, 0] << height) - y0, (nodes[node, 1] << height) - x0
        plane[max(top, 0) : max(top + (1 << height), 0), max(left, 0) : max(left + (1 << height), 0)] = True


@kernel
def _inside(places: np.ndarray, rows: int, columns: int) -> np.ndarray:
    inside = np.empty(len(places), np.bool_)
    for i in range(len(places)):
        inside[i] = 0 <= places[i, 0] < rows and 0 <= places[i, 1] < columns
    return inside


@kernel
def _paint_labels(labels: np.ndarray, side: int, leaves: np.ndarray, classes: np.ndarray) -> None:
    for leaf in range(len(leaves)):
        top, left = np.uint64(leaves[leaf, 0] * side), np.uint64(leaves[leaf, 1] * side)
        for y in range(side):
            for x in range(side):
                labels[top + np.uint64(y), left + np.uint64(x)] = classes[leaf, y * side + x] + 1
