"""What the labels are like, and where in the images to look: for training and for validation."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from gigactf.annotations.base import CENSUS_SIDE, Example
from gigactf.features.pyramid import scaled_shape
from gigactf.grid import Window, ceil_div
from gigactf.training.folds import ByBlock, ByImage, Folding, fold_by_shape
from gigactf.training.remembered import RememberedSource, TileCache

LEAVES = (16, 8, 4, 2, 1)
PURITY = 0.93  # the accuracy that the best possible labels must reach
FILL = 0.6  # how much of a label that is marked must be marked, on average
ENOUGH_LEAVES, ENOUGH_LABELLED = 2500, 400
SMALL = 1 << 20  # pixels
# Labels are sparse if they cover less than this around them, or if so little of their outline is a border of classes.
DENSE, BORDERS = 0.6, 0.05


class Site(NamedTuple):
    """One labelled image on the model's grid."""

    example: Example
    scale: float  # image pixels per pixel of the grid
    number: int
    folding: Folding

    @property
    def window(self) -> Window:
        return Window.of(scaled_shape(self.example.image.shape, self.scale))


Place = tuple[Site, Window]


class Survey:
    """The labelled squares of all images, each listed once for every class in it. Sizes are on the model's grid."""

    def __init__(self, examples: Sequence[Example], scales: Sequence[float], folds: int) -> None:
        cache = TileCache()
        examples = [Example(RememberedSource(image, n, cache), labels) for n, (image, labels) in enumerate(examples)]
        censuses = [example.labels.census() for example in examples]
        self.folds, self.owner = folds, np.repeat(np.arange(len(censuses)), [len(census) for census in censuses])
        table, each = np.concatenate(censuses), np.asarray(scales)[self.owner]
        self.square, self.side = table[:, :2], CENSUS_SIDE / each
        self.label, self.pixels = table[:, 2] - 1, table[:, 3] / each**2
        self.sites = [Site(*own, n, ByImage(n % folds)) for n, own in enumerate(zip(examples, scales, strict=True))]
        self.unit, labelled = self._choose_unit(), [site for site in self.sites if len(censuses[site.number])]
        foldings: Sequence[Folding] = [site.folding for site in labelled]
        if self.unit == "shapes":
            foldings = fold_by_shape([site.example for site in labelled], folds)
        elif self.unit == "blocks":
            foldings = [ByBlock.of(site.example, site.number, folds) for site in labelled]
        for site, folding in zip(labelled, foldings, strict=True):
            self.sites[site.number] = site._replace(folding=folding)

    def coarser(self, factor: int) -> Survey:
        survey = copy.copy(self)
        survey.side, survey.pixels = self.side / factor, self.pixels / factor**2
        survey.sites = [site._replace(scale=site.scale * factor) for site in self.sites]
        return survey

    @property
    def corner(self) -> np.ndarray:
        return self.square * self.side[:, None]

    @property
    def extent(self) -> float:
        """The pixels in the boxes around each image's labels. Unlike an image's area, no margin of glass changes it."""
        total, corner = 0.0, self.corner
        for site in self.sites:
            if len(corners := corner[self.owner == site.number]):
                far = np.minimum(corners.max(0) + CENSUS_SIDE / site.scale, site.window.shape)
                total += float(np.prod(far - corners.min(0)))
        return total

    @cached_property
    def sparse(self) -> bool:
        """Whether the labels are marks inside regions, and not a map that shows where regions meet."""
        covered = sum(map(np.count_nonzero, self._some_marks)) / sum(marks.size for marks in self._some_marks)
        borders = outline = 0
        for marks in self._some_marks:
            for first, second in ((marks[1:], marks[:-1]), (marks[:, 1:], marks[:, :-1])):
                outline += int(np.sum(first != second))
                borders += int(np.sum((first != second) & (first > 0) & (second > 0)))
        return covered < DENSE or borders < BORDERS * outline

    def choose_leaf(self, labels_per_leaf: int) -> int:
        """The largest leaf that the labels' detail and extent allow."""
        extent = self.extent
        for leaf in LEAVES[:-1]:
            side = max(leaf // labels_per_leaf, 1)
            counts = np.concatenate([_count_by_square(marks, side, self.label.max() + 1) for marks in self._some_marks])
            labelled = counts.sum(1)
            # Below 4 px, purity follows noise in a mask more than its regions.
            pure = counts.max(1).sum() >= PURITY * labelled.sum() or leaf <= 4
            full = labelled @ labelled >= FILL * side**2 * labelled.sum()
            # A few small polygons close together need every pixel as an example.
            plenty = extent > SMALL or self.pixels.sum() >= ENOUGH_LABELLED * leaf**2
            if pure and full and plenty and extent >= ENOUGH_LEAVES * leaf**2:
                return leaf
        return LEAVES[-1]

    def scattered(
        self, count: int, side: int, align: int, balance: float, rng: np.random.Generator, spread: float = 0
    ) -> list[Place]:
        """Windows around random labelled spots, or up to `spread` sides away.

        With `balance` 1 classes are drawn equally often, with 0 by area.
        """
        chances = self.pixels / np.bincount(self.label, self.pixels)[self.label] ** balance
        # Evenly spaced draws, so that no image or class is left out by luck.
        order = np.lexsort((self.owner, self.label))
        edges = np.cumsum(chances[order])
        squares = order[np.searchsorted(edges, (np.arange(count) + rng.random()) / count * edges[-1])]
        places = []
        for square in rng.permutation(squares):
            site, (y, x) = self.sites[self.owner[square]], self._labelled_spot(square, side, rng)
            start = (y, x) + side * rng.uniform(-0.9 - spread, spread - 0.1, 2)
            y, x = (np.clip(start, 0, np.maximum(np.array(site.window.shape) - side, 0)) // align * align).astype(int)
            places.append((site, Window(int(y), int(x), int(y) + side, int(x) + side).clip(site.window)))
        return places

    def anywhere(self, count: int, side: int, rng: np.random.Generator) -> list[Place]:
        """Distinct random windows of a fixed grid, labelled or not."""
        grids = [site.window.reduced(side) for site in self.sites]
        starts, places = np.cumsum([0] + [grid.area for grid in grids]), []
        for number in rng.choice(starts[-1], min(starts[-1], count), replace=False).tolist():
            which = int(np.searchsorted(starts, number, "right")) - 1
            row, column = divmod(number - int(starts[which]), grids[which].x1)
            places.append((self.sites[which], Window.tile(row, column, side, side).clip(self.sites[which].window)))
        return places

    def tiled(self, side: int, fold: int | None, area: int, rng: np.random.Generator) -> tuple[list[Place], float]:
        """Random windows of a fixed grid, up to `area` pixels in all, and about how many are labels of the fold."""
        amounts: dict[tuple[int, int, int], float] = {}
        corner, by_class = self.corner, defaultdict(set)
        for site in self.sites:
            mine = np.flatnonzero(self.owner == site.number)
            if fold is not None:
                mine = mine[site.folding.holds(self.square[mine], fold)]
            for (y, x), extent, amount, label in zip(
                corner[mine], self.side[mine], self.pixels[mine], self.label[mine], strict=True
            ):
                square = Window(int(y), int(x), int(y + extent), int(x + extent)).clip(site.window)
                tiles = list(square.tiles(side, side))
                for row, column in tiles:
                    amounts[site.number, row, column] = amounts.get((site.number, row, column), 0) + amount / len(tiles)
                    by_class[label].add((site.number, row, column))
        listed, places, pixels = list(amounts), list[Place](), 0.0
        keys = [listed[position] for position in rng.permutation(len(listed))]
        # A rare class would be left out by luck, so some windows of each are taken beyond the area.
        needed = {key for own in by_class.values() for key in islice((key for key in keys if key in own), 3)}
        for number, row, column in keys:
            if (area > 0 and len(places) < 400) or (number, row, column) in needed:
                site = self.sites[number]
                places.append((site, Window.tile(row, column, side, side).clip(site.window)))
                pixels, area = pixels + amounts[number, row, column], area - places[-1][1].area
        return places, pixels

    def _choose_unit(self) -> str:
        """What is held out together: whole images if each class is in several, else shapes, else blocks of a mask."""
        pairs = np.unique(np.column_stack([self.label, self.owner % self.folds]), axis=0)
        enough = len(self.sites) >= self.folds
        if enough and np.unique(pairs[:, 0], return_counts=True)[1].min() > 1:
            return "images"
        if self.sparse or any(site.example.labels.drawn for site in self.sites):
            return "shapes"
        return "images" if enough else "blocks"

    @cached_property
    def _some_marks(self) -> list[np.ndarray]:
        """Of census squares, drawn by their labelled area."""
        chosen = np.random.default_rng(0).choice(len(self.pixels), 64, p=self.pixels / self.pixels.sum())
        marks, corner = [], self.corner
        for square in chosen:
            site, (y, x) = self.sites[self.owner[square]], corner[square].astype(int).tolist()
            side = min(ceil_div(int(self.side[square]), LEAVES[0]) * LEAVES[0], CENSUS_SIDE)
            # A wide brush: points and strokes do not tell how large their regions are.
            window = Window(y, x, y + side, x + side).clip(site.window)
            marks.append(site.example.labels.raster(window, site.scale, 2 * LEAVES[0]))
        return marks

    def _labelled_spot(self, square: int, side: int, rng: np.random.Generator) -> np.ndarray:
        """A random place in a census square. If a window of `side` could miss its class there, one on that class."""
        site, extent = self.sites[self.owner[square]], self.side[square]
        corner = self.square[square] * extent
        if side < extent:
            y, x = corner.astype(int).tolist()
            window = Window(y, x, y + int(extent), x + int(extent)).clip(site.window)
            spots = np.argwhere(site.example.labels.raster(window, site.scale) == self.label[square] + 1)
            if len(spots):
                return corner + spots[rng.integers(len(spots))]
        return corner + rng.uniform(0, np.minimum(extent, np.array(site.window.shape) - corner))


def _count_by_square(marks: np.ndarray, side: int, classes: int) -> np.ndarray:
    """The count of each class, in those squares that have any."""
    rows, columns = np.nonzero(marks)
    squares, keys = np.unique(rows // side * marks.shape[1] + columns // side, return_inverse=True)
    return np.bincount(keys * classes + marks[rows, columns] - 1, minlength=len(squares) * classes).reshape(-1, classes)
