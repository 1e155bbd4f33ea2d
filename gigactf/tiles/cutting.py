"""The tiles to train on, cut from images by their labels. No pixel of an image is read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gigactf.annotations import CENSUS_SIDE, Annotation, Dataset, Example
from gigactf.errors import LabelError
from gigactf.features.input_spec import InputSpec
from gigactf.features.matching import match_dataset
from gigactf.features.pyramid import scaled_shape
from gigactf.grid import Window
from gigactf.parts.batches import batches
from gigactf.parts.model import MAX_ROWS
from gigactf.pipeline.executor import Executor
from gigactf.tiles.examples import Examples
from gigactf.tiles.grid import Grid
from gigactf.tiles.reading import Clip, scale_of

SIDES = (256, 128, 64, 32)  # tried in turn
ENOUGH = 30  # tiles of each class, for a side to be chosen
PURITY = 0.8  # the share of a tile's labelled pixels that its class must have
PROBES = 16  # points a side at which a tile's labels are read
SURPLUS = 3  # tiles looked at for each one wanted


class Site(NamedTuple):
    example: Example
    scale: float
    census: np.ndarray

    def grid(self, tile: int) -> Grid:
        return Grid(scaled_shape(self.example.image.shape, self.scale), tile, tile)


Place = tuple[int, int, int]  # a site, and a row and a column of its grid


def from_dataset(
    dataset: Dataset, tile: int | None, pixel_size: float | None, seed: int, executor: Executor
) -> Examples:
    """Without `tile`, the largest side that leaves every class enough tiles."""
    spec, example = InputSpec.for_training([each.image for each in dataset.examples], pixel_size)
    dataset = match_dataset(dataset, spec, example)
    images = [each.image for each in dataset.examples]
    scales = [scale_of(spec, image, example, assume=False) for image in images]
    sites = [Site(each, scale, each.labels.census()) for each, scale in zip(dataset.examples, scales, strict=True)]
    tried = {}
    for side in [tile] if tile else SIDES:
        tried[side] = _choose(sites, side, len(dataset.classes), np.random.default_rng(seed), executor)
        if min(map(len, tried[side])) >= min(ENOUGH, _quota(len(dataset.classes))):
            break
    side = max(tried, key=lambda side: min(map(len, tried[side])))
    clips, labels = [], []
    for position, places in enumerate(tried[side]):
        if not places:
            raise LabelError(
                f"{sites[0].example.labels.name}: no tile of {side} px is mostly {dataset.classes[position].name!r}; "
                "label more of it, or choose a smaller --tile"
            )
        clips += [Clip(images[site], sites[site].grid(side).window(row, column)) for site, row, column in places]
        labels += [position] * len(places)
    return Examples(clips, labels, dataset.classes, side, spec, {}, list(dataset.notes))


def _quota(classes: int) -> int:
    return MAX_ROWS // 2 // classes  # the other half is for their mirror images


def _choose(
    sites: Sequence[Site], tile: int, classes: int, rng: np.random.Generator, executor: Executor
) -> list[list[Place]]:
    """The tiles of each class, in order."""
    quota = _quota(classes)
    places = sorted({place for k in range(classes) for place in _candidates(sites, tile, k + 1, SURPLUS * quota, rng)})
    tasks = [
        (site.example.labels, site.scale, [site.grid(tile).window(*place[1:]) for place in batch])
        for number, site in enumerate(sites)
        for batch in batches([place for place in places if place[0] == number])
    ]
    found = executor.map(partial(_shares, classes), *zip(*tasks, strict=True)) if tasks else []
    shares = np.concatenate([np.empty((0, classes)), *found])
    chosen = []
    for cover in shares.T:
        cover = cover * (cover >= PURITY * shares.sum(axis=1))
        # Against the class's best, not the whole tile, so that points and strokes serve too.
        fitting = np.flatnonzero(cover > cover.max(initial=0) / 2)
        chosen.append([places[k] for k in np.sort(rng.permutation(fitting)[:quota])])
    return chosen


def _candidates(sites: Sequence[Site], tile: int, position: int, count: int, rng: np.random.Generator) -> set[Place]:
    """The tiles under random spots of the squares that hold a class, the fuller squares more often."""
    squares = np.concatenate(
        [np.insert(site.census[site.census[:, 2] == position], 0, number, axis=1) for number, site in enumerate(sites)]
    )
    if not len(squares):
        return set()
    drawn = squares[rng.choice(len(squares), count, p=squares[:, 4] / squares[:, 4].sum())]
    spots = (drawn[:, 1:3] + rng.random((count, 2))) * CENSUS_SIDE
    places = set()
    for number, (y, x) in zip(drawn[:, 0].tolist(), spots.tolist(), strict=True):
        site = sites[number]
        (rows, columns), side = site.grid(tile).shape, tile * site.scale
        places.add((number, min(int(y / side), rows - 1), min(int(x / side), columns - 1)))
    return places


def _shares(classes: int, labels: Annotation, scale: float, windows: Sequence[Window]) -> np.ndarray:
    """The share of each window that each class covers."""
    step = max(max(windows[0].shape) // PROBES, 1)
    marks = (labels.raster(window.reduced(step), scale * step, brush=2) for window in windows)
    return np.array([np.bincount(each.ravel(), minlength=classes + 1)[1:] / each.size for each in marks])
