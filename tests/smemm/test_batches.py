"""The kernels that lay out a training batch, and compare logits with its marks."""

import numpy as np
import pytest

from gigactf.grid import Window
from gigactf.index.cells import Cells, Layout
from gigactf.smemm.nodes import nodes_in
from gigactf.smemm.tree import COARSE, ContextTree
from gigactf.training.crops import Sample
from gigactf.training.losses import POINTS, label_errors, node_errors
from gigactf.training.sheets import make_sheet
from tests import naive

WEIGHTS = np.float32([0, 1, 0.5, 2])


def marked(side, spread):
    rng, nodes = np.random.default_rng(side), nodes_in(Window(0, 0, 3, 5))[::-2].copy()
    marks = rng.integers(0, 4, (3 * side, 5 * side), np.uint8)
    squares = [marks[Window.tile(y, x, side, side).slices] for y, x in nodes]
    return rng.normal(0, spread, (len(nodes), 64)).astype(np.float32), nodes, marks, squares


def slope(logits, mark):
    """Of the weighted cross-entropy."""
    return WEIGHTS[mark] * (naive.softmax(logits) - np.eye(4)[mark, 1:])


@pytest.mark.parametrize("side", [1, 2, 4, 8, 64])
@pytest.mark.parametrize("spread", [1, 30])
def test_a_nodes_error_is_the_slope_of_the_cross_entropy_of_its_marks(side, spread):
    logits, nodes, marks, squares = marked(side, spread)
    errors, step = node_errors(logits, nodes, side, marks, WEIGHTS), max(side // POINTS, 1)
    for own, square, found in zip(logits, squares, errors, strict=True):
        points = square[step // 2 :: step, step // 2 :: step].ravel()
        assert found[:3] / side**2 == pytest.approx(np.mean([slope(own[:3], m) for m in points], 0), abs=2e-3)
    assert not errors[:, 3:].any()


@pytest.mark.parametrize("side", [1, 2, 4])
@pytest.mark.parametrize("spread", [1, 30])
def test_a_labels_error_is_the_slope_of_the_cross_entropy_of_its_mark(side, spread):
    logits, leaves, marks, squares = marked(side, spread)
    errors, used = label_errors(logits, leaves, side, marks, WEIGHTS), 3 * side**2
    for own, square, found in zip(logits[:, :used], squares, errors[:, :used], strict=True):
        expected = [slope(own[i :: side**2], mark) for i, mark in enumerate(square.ravel())]
        assert pytest.approx(np.array(expected), abs=2e-3) == found.reshape(3, -1).T
    assert not errors[:, used:].any()


def maxima(marks, rows):
    side = len(marks) // rows
    return marks.reshape(rows, side, -1, side).max((1, 3))


def telling_sample(rng, tree, shape, dtype=np.uint8):
    """All that is observed of it can be worked out from its marks, however it is turned."""
    cells = Cells(tree, Layout(5, 5, 3, dtype), shape)
    ramp = np.add.outer(2 * np.arange(len(cells.image)), np.arange(cells.image.shape[1]) // 2)
    marks = (1 + ramp + rng.integers(0, 9, ramp.shape)).astype(np.uint8)
    cells.image[:] = marks[..., None] * dtype([1, 2, 3])
    for height in tree.observed:
        for grid in cells.grids(height):
            grid[:] = maxima(marks, len(grid))[..., None] * np.arange(1, grid.shape[2] + 1, dtype=grid.dtype)
    return Sample(cells, marks, marks % 5)


@pytest.mark.parametrize(("leaf", "dtype"), [(1, np.uint8), (4, np.uint16), (16, np.uint8)])
@pytest.mark.parametrize("count", [1, 5, 40])
def test_marks_stay_on_their_pixels_and_cells_under_every_turn(leaf, dtype, count):
    rng, tree = np.random.default_rng(count), ContextTree.of(leaf)
    samples = [telling_sample(rng, tree, tuple(rng.integers(1, 4, 2).tolist()), dtype) for _ in range(count)]
    sheet, marks = make_sheet(samples, np.random.default_rng(0))
    assert sorted(marks[marks > 0]) == sorted(np.concatenate([sample.marks.ravel() for sample in samples]))
    assert (sheet.image == marks[..., None] * dtype([1, 2, 3])).all()
    for grid in (*(sheet.grids(height).histograms for height in tree.observed), sheet.grids(COARSE).amounts):
        assert (grid == maxima(marks, len(grid))[..., None] * np.arange(1, grid.shape[2] + 1, dtype=grid.dtype)).all()


def test_all_eight_turns_occur():
    rng = np.random.default_rng(0)
    sample = telling_sample(rng, ContextTree.of(1), (1, 1))
    found = {make_sheet([sample], rng)[1][:8, :8].tobytes() for _ in range(80)}
    assert found == {np.rot90(marks, k).tobytes() for marks in (sample.marks, sample.marks.T) for k in range(4)}
