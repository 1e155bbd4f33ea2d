"""Where in the images to look: for the leaf size, for training and for validation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gigactf.annotations.base import CENSUS_SIDE, Example
from gigactf.features.pyramid import scaled_shape
from gigactf.grid import Window, ceil_div

LEAVES = (16, 8, 4, 2, 1)
PURITY = 0.93  # the accuracy that the best possible labels must reach
FILL = 0.6  # how much of a label that is marked must be marked, on average
ENOUGH_LEAVES, ENOUGH_LABELLED = 2500, 400
SMALL = 1 << 20  # pixels


class Site(NamedTuple):
    """One labelled image on the model's grid."""

    example: Example
    scale: float  # image pixels per pixel of the grid
    first_fold: int = 0
    block: int = 1 << 40  # the side of the squares that go to one validation fold together
    folds: int = 1

    @property
    def window(self) -> Window:
        return Window.of(scaled_shape(self.example.image.shape, self.scale))

    def fold_at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """A knight's move apart, so that with five folds no block touches another of its fold."""
        return (self.first_fold + y // self.block * 2 + x // self.block) % self.folds


Place = tuple[Site, Window]


class Survey:
    """The labelled squares of all images, each listed once for every class in it."""

    def __init__(self, examples: Sequence[Example], scales: Sequence[float], folds: int) -> None:
        censuses = [example.labels.census() for example in examples]
        self.sites = []
        for number, (example, scale, census) in enumerate(zip(examples, scales, censuses, strict=True)):
            site = Site(example, scale, number, folds=folds)
            if len(examples) < folds and len(census):
                extent = min((np.ptp(census[:, :2], axis=0).max() + 1) * CENSUS_SIDE, max(example.image.shape))
                site = site._replace(block=1 << max(int(extent / scale / 8).bit_length() - 1, 2))
            self.sites.append(site)
        self.owner = np.repeat(np.arange(len(censuses)), [len(census) for census in censuses])
        table, each = np.concatenate(censuses), np.asarray(scales)[self.owner]
        self.side = CENSUS_SIDE / each
        self.corner = table[:, :2] * self.side[:, None]
        self.label, self.pixels = table[:, 2] - 1, table[:, 3] / each**2

    @property
    def unit(self) -> str:
        """What is held out together."""
        return "images" if len(self.sites) >= self.sites[0].folds else "blocks"

    def crops_to_cover(self, side: int) -> float:
        """About how many windows of this side the labels are spread over."""
        places = np.column_stack([self.owner, self.corner // side])
        _, first = np.unique(places, axis=0, return_index=True)
        return float(np.maximum(self.side[first] / side, 1) @ np.maximum(self.side[first] / side, 1))

    @property
    def extent(self) -> float:
        """The pixels in the boxes around each image's labels. Unlike an image's area, no margin of glass changes it."""
        total = 0.0
        for number, site in enumerate(self.sites):
            if len(corners := self.corner[self.owner == number]):
                far = np.minimum(corners.max(0) + CENSUS_SIDE / site.scale, site.window.shape)
                total += float(np.prod(far - corners.min(0)))
        return total

    def choose_leaf(self, labels_per_leaf: int) -> int:
        """The largest leaf that the labels' detail and extent allow."""
        chosen = np.random.default_rng(0).choice(len(self.pixels), 64, p=self.pixels / self.pixels.sum())
        marks = []
        for square in chosen:
            site, (y, x) = self.sites[self.owner[square]], self.corner[square].astype(int).tolist()
            side = min(ceil_div(int(self.side[square]), LEAVES[0]) * LEAVES[0], CENSUS_SIDE)
            # A wide brush: points and strokes do not tell how large their regions are.
            marks.append(site.example.labels.raster(Window(y, x, y + side, x + side), site.scale, 2 * LEAVES[0]))
        extent = self.extent
        for leaf in LEAVES[:-1]:
            side = max(leaf // labels_per_leaf, 1)
            counts = np.concatenate([_count_by_square(square, side, self.label.max() + 1) for square in marks])
            labelled = counts.sum(1)
            # Below 4 px, purity follows noise in a mask more than its regions.
            pure = counts.max(1).sum() >= PURITY * labelled.sum() or leaf <= 4
            full = labelled @ labelled >= FILL * side**2 * labelled.sum()
            # A few small polygons close together need every pixel as an example.
            plenty = extent > SMALL or self.pixels.sum() >= ENOUGH_LABELLED * leaf**2
            if pure and full and plenty and extent >= ENOUGH_LEAVES * leaf**2:
                return leaf
        return LEAVES[-1]

    def scattered(self, count: int, side: int, align: int, balance: float, rng: np.random.Generator) -> list[Place]:
        """Windows around random labelled spots. With `balance` 1 classes are drawn equally often, with 0 by area."""
        chances = self.pixels / np.bincount(self.label, self.pixels)[self.label] ** balance
        # Evenly spaced draws, so that no image or class is left out by luck.
        order = np.lexsort((self.owner, self.label))
        edges = np.cumsum(chances[order])
        squares = order[np.searchsorted(edges, (np.arange(count) + rng.random()) / count * edges[-1])]
        places = []
        for square in rng.permutation(squares):
            site, extent = self.sites[self.owner[square]], self.side[square]
            slack = max(side - extent, 0)
            start = self.corner[square] + rng.uniform(-slack, max(extent - side, 0), 2)
            y, x = (np.clip(start, 0, np.maximum(np.array(site.window.shape) - side, 0)) // align * align).astype(int)
            places.append((site, Window(int(y), int(x), int(y) + side, int(x) + side).clip(site.window)))
        return places

    def anywhere(self, count: int, side: int, rng: np.random.Generator) -> list[Place]:
        """Distinct random windows of a fixed grid, labelled or not."""
        grids = [site.window.reduced(side) for site in self.sites]
        starts, places = np.cumsum([0] + [grid.area for grid in grids]), []
        for number in np.sort(rng.choice(starts[-1], min(starts[-1], count), replace=False)).tolist():
            which = int(np.searchsorted(starts, number, "right")) - 1
            row, column = divmod(number - int(starts[which]), grids[which].x1)
            places.append((self.sites[which], Window.tile(row, column, side, side).clip(self.sites[which].window)))
        return places

    def tiled(self, side: int, fold: int | None, area: int, rng: np.random.Generator) -> tuple[list[Place], float]:
        """Random windows of a fixed grid, up to `area` pixels in all, and about how many are labels of the fold."""
        amounts: dict[tuple[int, int, int], float] = {}
        for number, site in enumerate(self.sites):
            mine = np.flatnonzero(self.owner == number)
            if fold is not None and len(mine) and site.block >= self.side[mine[0]]:
                mine = mine[site.fold_at(*(self.corner[mine] + self.side[mine, None] / 2).astype(int).T) == fold]
            for (y, x), extent, amount in zip(self.corner[mine], self.side[mine], self.pixels[mine], strict=True):
                tiles = list(
                    Window(int(y), int(x), int(y + extent), int(x + extent)).clip(site.window).tiles(side, side)
                )
                for row, column in tiles:
                    amounts[number, row, column] = amounts.get((number, row, column), 0) + amount / len(tiles)
        keys, places, pixels = list(amounts), [], 0.0
        for position in rng.permutation(len(keys))[:400]:
            number, row, column = keys[position]
            places.append((self.sites[number], Window.tile(row, column, side, side).clip(self.sites[number].window)))
            pixels, area = pixels + amounts[keys[position]], area - places[-1][1].area
            if area <= 0:
                break
        return places, pixels


def _count_by_square(marks: np.ndarray, side: int, classes: int) -> np.ndarray:
    """The count of each class, in those squares that have any."""
    rows, columns = np.nonzero(marks)
    squares, keys = np.unique(rows // side * len(marks) + columns // side, return_inverse=True)
    return np.bincount(keys * classes + marks[rows, columns] - 1, minlength=len(squares) * classes).reshape(-1, classes)
