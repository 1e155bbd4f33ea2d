"""The task that reads labelled crops and returns their leaves as a forest."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gigactf.compiled import kernel
from gigactf.features import Codebook, Pyramid
from gigactf.features.raster import EMPTY
from gigactf.grid import Window
from gigactf.index.integral import Integrals
from gigactf.smemm.forest import RUN, Forest, distinct, join
from gigactf.smemm.tree import Tree
from gigactf.training.augment import Crop, reductions_of, vary
from gigactf.training.places import Place, Site


class Sampling(NamedTuple):
    tree: Tree
    codebook: Codebook
    classes: int
    step: int  # labels are read at every step-th pixel
    variants: int = 0  # altered copies of each crop; 0 takes it as it is
    share: float = 1  # of a crop's labelled leaves to take,
    quota: int = 1 << 30  # up to this many
    fold: int | None = None  # take only the leaves of this fold


def sample(places: list[Place], seed: int, sampling: Sampling) -> Forest:
    rng = np.random.default_rng(seed)
    crops = [read_crop(site, window, sampling) for site, window in places]
    if not sampling.variants:
        return join([_grow(crop, sampling, rng) for crop in crops])
    node = sampling.tree.side(sampling.tree.top)
    return join(
        [_grow(vary(crop, crops, rng, node), sampling, rng) for crop in crops for _ in range(sampling.variants)]
    )


def read_crop(site: Site, window: Window, sampling: Sampling) -> Crop:
    """`window` is on the model's grid, and starts on a multiple of the sampling step."""
    step = sampling.step
    raster = Pyramid(site.example.image, sampling.codebook.tone, site.scale).read(1, window)
    coarse = window.reduced(step)
    marks = site.example.labels.raster(coarse, site.scale * step, sampling.tree.leaf / step).astype(np.uint16)
    if raster.cover is not None:
        marks *= raster.cover[::step, ::step] != EMPTY
    rows, columns = np.ogrid[coarse.slices]
    marks |= site.fold_at(rows * step, columns * step).astype(np.uint16) << 8
    return Crop(raster, marks, step)


def _grow(crop: Crop, sampling: Sampling, rng: np.random.Generator) -> Forest:
    """Choose labelled leaves of a crop, and describe them and their ancestors as labelling would."""
    tree, codebook = sampling.tree, sampling.codebook
    shares, folds = _leaf_shares(np.ascontiguousarray(crop.marks), tree.leaf // crop.step, sampling.classes)
    rows, columns = np.nonzero(folds >= 0 if sampling.fold is None else folds == sampling.fold)
    keys = _interleave(rows) << 1 | _interleave(columns)
    chosen = np.argsort(keys)
    runs = math.ceil(min(sampling.share * len(keys), sampling.quota) / RUN)
    if runs < len(keys) // RUN:
        starts = rng.choice(len(keys) // RUN, runs, replace=False)
        chosen = chosen[(np.sort(starts)[:, None] * RUN + np.arange(RUN)).ravel()]
    rows, columns, keys = rows[chosen], columns[chosen], keys[chosen]

    levels = reductions_of(crop.raster, set(tree.reductions), rng if sampling.variants else None)

    def counts(reduction: int, row: int, column: int) -> np.ndarray:
        side = tree.patch(reduction)
        return codebook.cell_counts(
            levels[reduction].crop(Window.tile(row, column, side, side).slices), tree.cell(reduction)
        )

    integrals = Integrals(tree, codebook.groups, crop.raster.data.shape[:2], counts)
    nodes, features, parents = np.stack([rows, columns], 1), [], []
    for height in range(tree.top + 1):
        features.append(integrals.observe(height, nodes)[0])
        keys, positions = distinct(keys >> 2 if height < tree.top else keys * 0)
        parents.append(positions)
        nodes = nodes[np.searchsorted(positions, np.arange(len(keys)))] >> 1
    return Forest(features, parents, shares[rows, columns], folds[rows, columns])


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
