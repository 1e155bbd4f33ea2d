"""The tasks that read labelled crops, and observe them as labelling would."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gigactf.features import Codebook, Pyramid, Raster
from gigactf.features.pyramid import PATCH
from gigactf.features.raster import EMPTY, shrink
from gigactf.grid import Window
from gigactf.index.cells import Cells, Layout
from gigactf.smemm.tree import COARSE, OVERVIEW, ContextTree, Tree
from gigactf.training.augment import Crop, Style, as_stored, vary
from gigactf.training.committee import Committee, Marked, draw_marked
from gigactf.training.survey import Place, Site


class Reading(NamedTuple):
    """What all tasks share."""

    tree: Tree
    codebook: Codebook


class Variation(NamedTuple):
    """How crops become samples to learn from."""

    reading: Reading
    side: int  # the most pixels of each that are kept
    variants: int
    style: Style
    held_out: int | None = None  # the fold whose marks are dropped
    committee: Committee | None = None  # labels all that is not marked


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
    centres = (((np.arange(s.start, s.stop) + 0.5) * site.scale * step / detail).astype(int) for s in points.slices)
    return marks | site.folding.at(*centres).astype(np.uint16) << 8


def varied_samples(places: list[Place], seed: int, variation: Variation) -> list[Sample]:
    """Altered copies of each place."""
    rng, (reading, side, variants, style, held_out, committee) = np.random.default_rng(seed), variation
    crops = [read_crop(site, window, reading) for site, window in places]
    if held_out is not None:
        crops = [crop._replace(marks=crop.marks * (crop.marks >> 8 != held_out)) for crop in crops]
    if committee is not None:
        crops = [_fill(crop, committee, reading, rng) for crop in crops]
    crops = [crop for crop in crops if (crop.marks & 255).any()]
    return [observe(vary(crop, crops, side, style, rng), reading, rng) for crop in crops for _ in range(variants)]


def marked_labels(places: list[Place], seed: int, variation: Variation, *, textures: bool) -> list[Marked]:
    """Some marks of altered copies of each place, as a committee sees them."""
    rng = np.random.default_rng(seed)
    return [draw_marked(*sample, textures, rng) for sample in varied_samples(places, seed, variation)]


def _fill(crop: Crop, committee: Committee, reading: Reading, rng: np.random.Generator) -> Crop:
    """Each label that is not marked is drawn by the committee's votes, so a model that learns them learns its doubt."""
    rows, columns = crop.marks.shape
    votes = committee.votes(observe(crop, reading, None).cells)[:, :rows, :columns]
    drawn = 1 + (votes[:-1].cumsum(0) < rng.random((rows, columns), np.float32)).sum(0, dtype=np.uint16)
    if crop.raster.cover is not None:
        drawn *= crop.raster.cover[:: crop.step, :: crop.step] != EMPTY
    return crop._replace(marks=np.where(crop.marks & 255, crop.marks, drawn))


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
    cells = Cells(tree, Layout.of(codebook), (nodes if rng else nodes.reduced(2).times(2)).shape)
    averaged, reduced = crop.raster, 1
    for height in sorted({OVERVIEW, *tree.observed}):
        reduction = tree.reductions[height]
        averaged, reduced = shrink(averaged, reduction // reduced), reduction
        raster = as_stored(crop.raster, reduction, averaged, rng) if rng and reduction > 1 else averaged
        if height in tree.observed:
            # Without a rim, labelling codes each chunk alone, and its edges must be no surprise.
            cell, whole = tree.cell(reduction), Window.of(raster.data.shape)
            for piece in [whole] if tree.rim(reduction) else whole.split(PATCH, PATCH):
                cells.put_counts(height, piece.reduced(cell), codebook.cell_counts(raster.crop(piece.slices), cell))
        if height == OVERVIEW:
            cells.put_pixels(Window.of(raster.data.shape), raster)
    marks, folds = np.zeros((2, *Window.of(cells.image.shape).times(detail).shape), np.uint8)
    inside = Window.of(crop.marks.shape).slices
    marks[inside], folds[inside] = crop.marks & 255, crop.marks >> 8
    return Sample(cells, marks, folds)
