"""Counting pixels and square metres by class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import uint8, uint32

from gigactf.classes import LabelClass
from gigactf.compiled import kernel
from gigactf.grid import Window
from gigactf.sources import Georeference

KNOTS = 33
NOMINAL = 0.005  # UTM and national grids are truer in area than this, and users check against their nominal size


@dataclass(frozen=True, eq=False)
class PixelAreas:
    """The square metres that an image pixel covers, which in degrees or Web Mercator vary over the image."""

    shape: tuple[int, int]
    knots: np.ndarray  # at evenly spaced places from corner to corner

    @classmethod
    def of(cls, shape: tuple[int, int], pixel_size: float | None, geo: Georeference | None) -> PixelAreas | None:
        if pixel_size is None:
            return None
        knots = np.full((2, 2), pixel_size**2)
        if geo is not None:
            from gigactf.sources.ground import ground_areas

            true = ground_areas(geo, *np.meshgrid(*(np.linspace(0, side, KNOTS) for side in shape), indexing="ij"))
            if true is not None and np.abs(true / knots[0, 0] - 1).max() > NOMINAL:
                knots = true
        return cls(shape, knots)

    def at(self, rows: Any, columns: Any) -> np.ndarray:
        """At points given in image pixels."""
        last = len(self.knots) - 1
        y, x = (
            np.clip(np.divide(v, side) * last, 0, last - 1e-9)
            for v, side in zip((rows, columns), self.shape, strict=True)
        )
        i, j = y.astype(int), x.astype(int)
        upper, lower = (self.knots[r, j] * (j + 1 - x) + self.knots[r, j + 1] * (x - j) for r in (i, i + 1))
        return upper * (i + 1 - y) + lower * (y - i)


def edges(start: int, stop: int, scale: float, limit: int) -> np.ndarray:
    """The borders, in image pixels, of labels `start:stop`; the last is cut at the image's edge."""
    return np.minimum(np.arange(start, stop + 1) * float(scale), limit)


def tally(
    positions: np.ndarray,
    confidence: np.ndarray,
    window: Window,
    scale: float,
    shape: tuple[int, int],
    areas: PixelAreas | None,
    classes: int,
) -> np.ndarray:
    """Five sums by class: labels, image pixels, square metres, pixels x confidence, and unfamiliar pixels.

    `positions` and `confidence` hold `window` of the labels, with no-data as position 0.
    """
    rows, columns = edges(window.y0, window.y1, scale, shape[0]), edges(window.x0, window.x1, scale, shape[1])
    middles = (rows[1:] + rows[:-1]) / 2
    each = np.zeros(len(middles)) if areas is None else areas.at(middles, np.full(len(middles), columns.mean()))
    return _tally(positions, confidence, np.diff(rows), columns, each, classes)[:, 1:]


@kernel
def _tally(
    positions: np.ndarray,
    confidence: np.ndarray,
    heights: np.ndarray,
    columns: np.ndarray,
    each: np.ndarray,
    classes: int,
) -> np.ndarray:
    """A pass for each class of a row vectorises, and so beats one pass for all."""
    sums, last = np.zeros((5, classes + 1)), len(columns) - 2
    for y in range(len(heights)):
        labels, percents = positions[y], confidence[y]
        lowest = highest = labels[last]
        for x in range(last):
            lowest, highest = min(lowest, labels[x]), max(highest, labels[x])
        for k in range(lowest, highest + 1):
            count = percent = unfamiliar = uint32(0)
            for x in range(last):
                own = labels[x] == uint8(k)
                count = np.add(count, uint32(own))
                percent = np.add(percent, uint32(percents[x] if own else uint8(0)))
                unfamiliar = np.add(unfamiliar, uint32(own & (percents[x] == 0)))
            # Only the last column can be cut by the image's edge.
            width, edge = columns[1] - columns[0], (columns[-1] - columns[-2]) * (labels[last] == k)
            pixels = heights[y] * (count * width + edge)
            sums[0, k] += count + (labels[last] == k)
            sums[1, k] += pixels
            sums[2, k] += pixels * each[y]
            sums[3, k] += heights[y] * (percent * width + percents[last] * edge)
            sums[4, k] += heights[y] * (unfamiliar * width + (percents[last] == 0) * edge)
    return sums


def area_rows(classes: Sequence[LabelClass], pixels: np.ndarray, metres: np.ndarray | None) -> list[dict[str, Any]]:
    """A row for each class: id, class, pixels, share and area_m2. Ignored classes have no share, and dilute none."""
    counted = sum(
        amount for c, amount in zip(classes, pixels if metres is None else metres, strict=True) if not c.ignored
    )
    return [
        {
            "id": c.id,
            "class": c.name,
            "pixels": round(pixels[k]),
            "share": None if c.ignored or not counted else float((pixels if metres is None else metres)[k] / counted),
            "area_m2": None if metres is None else float(metres[k]),
        }
        for k, c in enumerate(classes)
    ]
