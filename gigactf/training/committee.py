"""Small classifiers of single labels, trained on the marks, whose votes label the rest of the training images.

Users mark the middles of regions, from which the tree would learn that every large node is pure. These classifiers see
only a label's near surroundings, so they find the borders, and they disagree where the marks leave the answer open.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gigactf.compiled import kernel
from gigactf.index.cells import Cells
from gigactf.pipeline.executor import Executor, Job, raise_errors
from gigactf.smemm.nn.fixed_point import ONE, FixedPointLayers
from gigactf.smemm.nn.layers import Layers, LearningLayers, Tensor, Weights
from gigactf.smemm.nn.optimiser import Optimiser
from gigactf.smemm.nn.products import aligned, padded_width
from gigactf.smemm.tree import OVERVIEW
from gigactf.training.losses import node_errors, softmax

MEMBERS, FOLD_SHARE = 5, 0.6
TREES, FOREST_ROWS = 30, 10_000
FOREST_SHARES = (16, 48), (0.4, 0.9)  # of the vote, by the count of bands
WIDTH = 32
STEPS, BATCH = 300, 512
LEARNING_RATE, WEIGHT_DECAY = 0.02, 0.3
PIXEL_WINDOWS = (1, 3, 7)  # in labels
CELL_WINDOWS = (1, 3)  # in cells
ROWS_A_SAMPLE = 160
NOISE = 0.3  # each step offsets the bins by so much of their spread
BALANCE = 0.5  # from 0, where classes are drawn by area, to 1, where they are drawn equally often


class Surroundings(NamedTuple):
    """What the classifiers see of each label in a list."""

    pixels: np.ndarray  # its bands, and their means around it
    cells: np.ndarray  # histograms of the cells around it: a row for each cell
    cell_of: np.ndarray  # each label's row there


def surroundings(cells: Cells, textures: bool) -> Surroundings:
    """Of all of a sample's labels, row by row. Without `textures` the band values are all that is seen."""
    rows, columns, _ = cells.image.shape
    covered = np.asarray(cells.image.any(2))
    pixels = np.dstack([window_means(cells.image, covered, side // 2, 1) for side in PIXEL_WINDOWS])
    finest = cells.tree.observed[0]
    side = cells.tree.labels_per_leaf << finest
    cell_of = (np.arange(rows)[:, None] // side * (columns // side) + np.arange(columns) // side).ravel()
    grids = [np.zeros((rows // side, columns // side, 2), np.uint8)]
    if textures:
        histograms, amounts = cells.grids(finest)
        grids = [window_means(histograms, amounts[..., 0] > 0, width // 2, 2) for width in CELL_WINDOWS]
        if finest < OVERVIEW:
            histograms, amounts = cells.grids(OVERVIEW)
            grids.append(window_means(histograms, amounts[..., 0] > 0, 1, 2).repeat(2, 0).repeat(2, 1))
    return Surroundings(
        pixels.reshape(rows * columns, -1), np.dstack(grids).reshape(len(cell_of) // side**2, -1), cell_of
    )


class Marked(NamedTuple):
    """Some marked labels, with a row for each in all arrays."""

    pixels: np.ndarray
    cells: np.ndarray
    marks: np.ndarray
    folds: np.ndarray


def draw_marked(cells: Cells, marks: np.ndarray, folds: np.ndarray, textures: bool, rng: np.random.Generator) -> Marked:
    seen, chosen = surroundings(cells, textures), np.flatnonzero(marks)
    chosen = rng.permutation(chosen)[:ROWS_A_SAMPLE]
    return Marked(seen.pixels[chosen], seen.cells[seen.cell_of[chosen]], marks.ravel()[chosen], folds.ravel()[chosen])


def fit_member(rows: np.ndarray, classes: int, seed: int, marked: Marked) -> Weights:
    """One classifier, from these rows."""
    rng = np.random.default_rng(seed)
    weights: dict[str, np.ndarray] = {}
    shapes = {"pixels": marked.pixels.shape[1], "cells": marked.cells.shape[1]}
    shapes |= {"join": WIDTH, "mix": WIDTH, "head": WIDTH}
    for name, inputs in shapes.items():
        outputs = padded_width(classes) if name == "head" else WIDTH
        weights[f"{name}.weights"] = aligned(
            rng.normal(0, inputs**-0.5 * (0.1 if name == "head" else 1), (inputs, outputs))
        )
        weights[f"{name}.bias"] = aligned(np.zeros(outputs))
    hidden = [name for name in weights if name.endswith("weights") and not name.startswith("head")]
    optimiser = Optimiser(weights, hidden, [name for name in weights if name not in hidden], WEIGHT_DECAY)
    for name, values in (("pixels", marked.pixels), ("cells", marked.cells)):
        some = values[:: len(values) // 4000 + 1].astype(np.float32)
        weights[f"{name}.centre"] = some.mean(0)
        # Rare bins vary little, and would be mostly noise at the spread of the others.
        weights[f"{name}.gain"] = (some.var(0) + some.var(0).mean() * (name == "cells") + 1) ** -0.5
    chances = np.bincount(marked.marks[rows]).astype(float)[marked.marks[rows]] ** -BALANCE
    batches = rng.choice(rows, (STEPS, BATCH), p=chances / chances.sum())
    places = np.stack([np.arange(BATCH), np.zeros(BATCH, np.int64)], 1)
    each = np.full(classes + 1, 1 / BATCH, np.float32)
    for step, batch in enumerate(batches):
        shift = NOISE * rng.standard_normal(marked.cells.shape[1], np.float32) / weights["cells.gain"]
        layers = LearningLayers(weights | {"cells.centre": weights["cells.centre"] + shift})
        logits = _logits(layers, marked.pixels.take(batch, 0), marked.cells.take(batch, 0), None)
        logits.gradient = node_errors(logits.values, places, 1, marked.marks[batch, None], each)
        for name, gradient in layers.backward().items():
            optimiser.update(name, [gradient], LEARNING_RATE * min((step + 1) / 10, 1 - step / STEPS))
    return weights


class Committee:
    """Each member learns from some of the folds, so that they differ as the marks might have."""

    def __init__(self, members: Sequence[Weights], classes: int, textures: bool, forest: Any = None) -> None:
        self._forest = forest
        self._members, self.classes, self.textures = [FixedPointLayers(member) for member in members], classes, textures

    @classmethod
    def fit(cls, marked: Marked, classes: int, textures: bool, seed: int, executor: Executor) -> Committee:
        folds = np.unique(marked.folds)
        tasks = []
        for member in range(MEMBERS):
            own = np.isin(marked.folds, np.roll(folds, -member)[: math.ceil(FOLD_SHARE * len(folds))])
            # A member that had never seen a class would vote against it everywhere.
            own |= ~np.isin(marked.marks, marked.marks[own])
            tasks.append(partial(fit_member, np.flatnonzero(own), classes, MEMBERS * seed + member))
        if textures:
            return cls(raise_errors(executor.run([Job(tasks)], marked)[0]), classes, textures)
        forest, *members = raise_errors(executor.run([Job([partial(_fit_forest, seed), *tasks])], marked)[0])
        return cls(members, classes, textures, forest)

    def votes(self, cells: Cells) -> np.ndarray:
        """The mean of the members' probabilities, by class, label row and label column."""
        seen = surroundings(cells, self.textures)
        total = mean_probabilities(self._members, seen, self.classes).reshape(self.classes, *cells.image.shape[:2])
        if self._forest is not None:
            share = np.interp(cells.layout.bands, *FOREST_SHARES)
            total *= 1 - share
            shares = self._forest.predict_proba(_own_bands(seen.pixels)).T.reshape(-1, *total.shape[1:])
            total[self._forest.classes_ - 1] += share * shares
        return total


def mean_probabilities(members: Sequence[Layers], seen: Surroundings, classes: int) -> np.ndarray:
    """By class and label, of members in fixed point."""
    total = np.zeros((classes, len(seen.pixels)), np.float32)
    for member in members:
        logits = np.ascontiguousarray(_logits(member, *seen).values[:, :classes].T, np.float32) / ONE
        total += softmax(logits.reshape(1, -1), *logits.shape).reshape(total.shape)
    return total / len(members)


def _fit_forest(seed: int, marked: Marked) -> Any:
    """Among many bands it finds the few that matter, and it bears wrong marks better than the networks do."""
    from sklearn.ensemble import ExtraTreesClassifier

    rows = np.random.default_rng(seed).permutation(len(marked.marks))[:FOREST_ROWS]
    forest = ExtraTreesClassifier(TREES, min_samples_leaf=2, random_state=seed)
    return forest.fit(_own_bands(marked.pixels[rows]), marked.marks[rows])


def _own_bands(pixels: np.ndarray) -> np.ndarray:
    """Without the means around them, by which a forest would learn each shape by heart."""
    return pixels[:, : pixels.shape[1] // len(PIXEL_WINDOWS)]


def _logits(layers: Layers, pixels: np.ndarray, cells: np.ndarray, cell_of: np.ndarray | None) -> Tensor:
    around = layers.embed("cells", cells, relu=False)
    states = layers.dense(
        "join", layers.embed("pixels", pixels), around if cell_of is None else layers.take(around, cell_of)
    )
    return layers.dense("head", layers.dense("mix", states, add=states), relu=False)


@kernel
def window_means(grid: np.ndarray, covered: np.ndarray, reach: int, power: int) -> np.ndarray:
    """The mean over the covered places within `reach` of each; with `power` 2, the root of the mean square."""
    rows, columns, depth = grid.shape
    out, values = np.empty_like(grid), grid.reshape(rows, columns * depth)
    tall, counts = np.empty(columns * depth, np.float32), np.empty(columns, np.float32)
    total = np.empty(depth, np.float32)
    for y in range(rows):
        tall[:], counts[:] = 0, 0
        for v in range(max(y - reach, 0), min(y + reach + 1, rows)):
            for i in range(len(tall)):
                value = np.float32(values[v, i])
                tall[i] += value * value if power == 2 else value
            for x in range(columns):
                counts[x] += covered[v, x]
        for x in range(columns):
            total[:], count = 0, np.float32(0)
            for u in range(max(x - reach, 0), min(x + reach + 1, columns)):
                count += counts[u]
                for i in range(np.uint64(depth)):
                    total[i] += tall[np.uint64(u * depth) + i]
            scale, target = np.float32(1) / max(count, np.float32(1)), out[y, x]
            for i in range(depth):
                target[i] = np.int32((np.sqrt(total[i] * scale) if power == 2 else total[i] * scale) + np.float32(0.5))
    return out
