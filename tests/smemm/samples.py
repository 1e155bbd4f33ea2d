"""Random scorers, and random things for them to look at."""

import numpy as np

from gigactf.features import Raster
from gigactf.features.raster import EMPTY, WHOLE, shrink
from gigactf.grid import Window
from gigactf.index.cells import Cells, Layout
from gigactf.smemm.context_network import layer_shapes
from gigactf.smemm.window_scorer import WindowScorer
from gigactf.training.leaves import LeafSet

BINS, BANDS = 7, 3


def random_scorer(rng, heights, length, classes, hidden, spread=1.0):
    def normal(*shape):
        return rng.normal(0, spread, shape).astype(np.float32)

    layers = normal(heights, length, hidden), normal(heights, hidden)
    return WindowScorer(*layers, normal(heights, hidden or length, classes + 1), normal(heights, classes + 1))


def random_leaves(rng, heights, length, classes):
    """Two complete trees, whose leaves are partly labelled."""
    counts = [2 * 4**level for level in range(heights - 1, -1, -1)]
    features = [rng.integers(0, 256, (count, length)).astype(np.uint8) for count in counts]
    targets = rng.dirichlet(np.full(classes + 1, 0.4), counts[0])[:, :classes].astype(np.float32)
    return LeafSet(features, [np.arange(count) // 4 for count in counts], targets, np.zeros(counts[0], np.int8))


def random_weights(rng, tree, classes, spread=1.0):
    """Of a context network whose states stay near 1, and whose logits are about `spread`."""
    weights = {}
    for name, (inputs, outputs, role) in layer_shapes(tree, BINS, BANDS, classes).items():
        size = {"head": spread, "residual": 0.5}.get(role, 1)
        weights[f"{name}.weights"] = rng.normal(0, size / inputs**0.5, (inputs, outputs))
        weights[f"{name}.bias"] = rng.normal(0, 0.2 * size, outputs)
        if role in ("histograms", "pixels"):
            weights[f"{name}.centre"] = rng.uniform(70, 150, inputs)
            weights[f"{name}.gain"] = rng.uniform(1 / 100, 1 / 50, inputs)
    return {name: array.astype(np.float32) for name, array in weights.items()}


def random_cells(rng, tree, shape, valid=None):
    """`shape` is in nodes of height 3, and `valid` in pixels."""
    cells = Cells(tree, Layout(BINS, BINS, BANDS, np.uint8), shape)
    valid = np.ones([side * tree.side(3) for side in shape], bool) if valid is None else valid
    full = Raster(np.zeros((*valid.shape, BANDS), np.uint8), valid * np.uint8(WHOLE))
    for height in tree.observed:
        cover, cell = shrink(full, tree.reductions[height]).cover, tree.cell(tree.reductions[height])
        histograms, amounts = cells.grids(height)
        histograms[:] = rng.integers(0, 256, histograms.shape)
        for column, counted in enumerate((cover != EMPTY, cover != WHOLE)):
            amounts[..., column] = counted.reshape(len(amounts), cell, -1, cell).sum((1, 3))
    pixels = rng.integers(0, 256, cells.image.shape, np.uint8)
    cells.put_pixels(Window.of(pixels.shape), Raster(pixels, shrink(full, tree.label_side).cover))
    return cells
