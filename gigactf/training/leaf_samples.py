"""The task that reads labelled crops for the paper's model, and returns some of their leaves."""

from __future__ import annotations

import math

import numpy as np

from gigactf.compiled import kernel
from gigactf.grid import Window
from gigactf.index.integral import Integrals
from gigactf.training.augment import Crop
from gigactf.training.crops import Reading, read_crop
from gigactf.training.leaves import LeafSet, distinct, join
from gigactf.training.survey import Place

RUN = 4  # neighbouring leaves are drawn together, since they share their ancestors


def sample_leaves(
    places: list[Place], seed: int, reading: Reading, *, classes: int, share: float, fold: int | None
) -> list[LeafSet]:
    """A `share` of the labelled leaves: of one fold, or of all."""
    rng = np.random.default_rng(seed)
    return [join([_choose(read_crop(*place, reading), reading, classes, share, fold, rng) for place in places])]


def _choose(
    crop: Crop, reading: Reading, classes: int, share: float, fold: int | None, rng: np.random.Generator
) -> LeafSet:
    """Choose labelled leaves of a crop, and describe them and their ancestors as labelling would."""
    tree, codebook = reading
    shares, folds = _leaf_shares(np.ascontiguousarray(crop.marks), tree.leaf // crop.step, classes)
    rows, columns = np.nonzero(folds >= 0 if fold is None else folds == fold)
    keys = _interleave(rows) << 1 | _interleave(columns)
    chosen = np.argsort(keys)
    runs = math.ceil(share * len(keys) / RUN)
    if runs < len(keys) // RUN:
        starts = rng.choice(len(keys) // RUN, runs, replace=False)
        chosen = chosen[(np.sort(starts)[:, None] * RUN + np.arange(RUN)).ravel()]
    rows, columns, keys = rows[chosen], columns[chosen], keys[chosen]

    def counts(reduction: int, row: int, column: int) -> np.ndarray:
        chunk = Window.tile(row, column, tree.patch(1), tree.patch(1))
        return codebook.cell_counts(crop.raster.crop(chunk.slices), tree.cell(1))

    integrals = Integrals(tree, codebook.groups, crop.raster.data.shape[:2], counts)
    nodes, features, parents = np.stack([rows, columns], 1), [], []
    for height in range(tree.top + 1):
        features.append(integrals.observe(height, nodes)[0])
        keys, positions = distinct(keys >> 2 if height < tree.top else keys * 0)
        parents.append(positions)
        nodes = nodes[np.searchsorted(positions, np.arange(len(keys)))] >> 1
    return LeafSet(features, parents, shares[rows, columns], folds[rows, columns])


def _interleave(values: np.ndarray) -> np.ndarray:
    """Spread 16 bits over 32, so that sorting by two such values merged gives tree order."""
    for shift, mask in ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        values = (values | values << shift) & mask
    return values


@kernel
def _leaf_shares(marks: np.ndarray, side: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each leaf's share of each label, and the fold of its last labelled mark, or -1."""
    height, width = marks.shape
    shares = np.zeros((-(-height // side), -(-width // side), classes), np.float32)
    folds = np.full(shares.shape[:2], -1, np.int8)
    for row in range(shares.shape[0]):
        for column in range(shares.shape[1]):
            bottom, right = min((row + 1) * side, height), min((column + 1) * side, width)
            each = 1 / ((bottom - row * side) * (right - column * side))
            for y in range(row * side, bottom):
                for x in range(column * side, right):
                    if marks[y, x] & 255:
                        shares[row, column, (marks[y, x] & 255) - 1] += each
                        folds[row, column] = marks[y, x] >> 8
    return shares, folds
