"""The tasks that read labelled crops, and observe them as labelling would."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gigactf.features import Codebook, Pyramid, Raster
from gigactf.features.raster import EMPTY, shrink
from gigactf.grid import Window
from gigactf.index.cells import Cells
from gigactf.smemm.tree import COARSE, OVERVIEW, ContextTree, Tree
from gigactf.training.augment import Crop, as_stored, vary
from gigactf.training.survey import Place, Site


class Reading(NamedTuple):
    """What all tasks share."""

    tree: Tree
    codebook: Codebook


class Sample(NamedTuple):
    cells: Cells
    marks: np.ndarray  # for each label, the true class's position + 1, or 0
    folds: np.ndarray  # and its validation fold


def read_crop(site: Site, window: Window, reading: Reading) -> Crop:
    """`window` is on the model's grid, and starts on a multiple of a quarter leaf."""
    step = max(reading.tree.leaf // 4, 1)
    raster = Pyramid(site.example.image, reading.codebook.tone, site.scale).read(1, window)
    return Crop(raster, _read_marks(site, window, raster, reading.tree.leaf, 1), step)


def _read_marks(site: Site, window: Window, raster: Raster, leaf: int, detail: int) -> np.ndarray:
    """`detail` x `detail` marks for each quarter leaf, as `Crop` holds them."""
    step = max(leaf // 4, 1)
    points = window.reduced(step).times(detail)
    marks = site.example.labels.raster(points, site.scale * step / detail, leaf / step * detail).astype(np.uint16)
    if raster.cover is not None:
        marks *= (raster.cover[::step, ::step] != EMPTY).repeat(detail, 0).repeat(detail, 1)
    rows, columns = np.ogrid[points.slices]
    return marks | site.fold_at(rows * step // detail, columns * step // detail).astype(np.uint16) << 8


def varied_samples(places: list[Place], seed: int, reading: Reading, *, side: int, variants: int) -> list[Sample]:
    """Altered copies of each place, of at most `side` pixels."""
    rng, node = np.random.default_rng(seed), reading.tree.side(reading.tree.top)
    crops = [read_crop(site, window, reading) for site, window in places]
    return [observe(vary(crop, crops, side, node, rng), reading, rng) for crop in crops for _ in range(variants)]


def plain_samples(places: list[Place], seed: int, reading: Reading, *, detail: int = 1) -> list[Sample]:
    """The places as they are, with `detail` x `detail` marks for each label."""
    samples = []
    for site, window in places:
        crop = read_crop(site, window, reading)
        if detail > 1:
            crop = crop._replace(marks=_read_marks(site, window, crop.raster, reading.tree.leaf, detail))
        samples.append(observe(crop, reading, None, detail))
    return samples


def observe(crop: Crop, reading: Reading, rng: np.random.Generator | None, detail: int = 1) -> Sample:
    """With `rng`, the overviews are as some file might store them, and the sample may end inside a top node."""
    tree, codebook = reading
    assert isinstance(tree, ContextTree)
    nodes = Window.of(crop.raster.data.shape).reduced(tree.side(COARSE))
    cells = Cells(tree, codebook.bins, codebook.bands, (nodes if rng else nodes.reduced(2).times(2)).shape)
    averaged, reduced = crop.raster, 1
    for height in tree.observed:
        reduction = tree.reductions[height]
        averaged, reduced = shrink(averaged, reduction // reduced), reduction
        raster = as_stored(crop.raster, reduction, averaged, rng) if rng and reduction > 1 else averaged
        counts = codebook.cell_counts(raster, tree.cell(reduction))
        cells.put_counts(height, Window.of(counts.shape), counts, codebook.groups[0])
        if height == OVERVIEW:
            cells.put_pixels(Window.of(raster.data.shape), raster)
    marks, folds = np.zeros((2, *Window.of(cells.image.shape).times(detail).shape), np.uint8)
    inside = Window.of(crop.marks.shape).slices
    marks[inside], folds[inside] = crop.marks & 255, crop.marks >> 8
    return Sample(cells, marks, folds)
