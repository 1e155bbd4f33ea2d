"""Counting pixels and square metres by class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy import uint8, uint32

from gigactf.classes import LabelClass
from gigactf.compiled import kernel
from gigactf.grid import Window
from gigactf.results.tables import area_cells
from gigactf.sources import Georeference

KNOTS = 33
NOMINAL = 0.005  # UTM and national grids are truer in area than this, and users check against their nominal size
CONFIDENCE_COLUMNS = ("mean_confidence", "unfamiliar_pixels", "unfamiliar_mm2", "unfamiliar_m2", "unfamiliar_ha")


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


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over some labels, each with a value for every class."""

    labels: np.ndarray
    pixels: np.ndarray  # of the image
    metres: np.ndarray  # square; 0 without a pixel size
    confidence: np.ndarray  # pixels x percent
    unfamiliar_pixels: np.ndarray
    unfamiliar_metres: np.ndarray

    @classmethod
    def empty(cls, classes: int) -> Tally:
        return cls(*np.zeros((len(fields(cls)), classes)))

    @classmethod
    def of_areas(cls, pixels: np.ndarray, metres: np.ndarray) -> Tally:
        """From image pixels and square metres, each by class and by percent of confidence. It counts no labels."""
        confidence = pixels @ np.arange(pixels.shape[1])
        return cls(np.zeros(len(pixels)), pixels.sum(1), metres.sum(1), confidence, pixels[:, 0], metres[:, 0])

    def __add__(self, other: Tally) -> Tally:
        return Tally(*map(np.add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: Tally) -> Tally:
        return Tally(*map(np.subtract, vars(self).values(), vars(other).values()))

    def rows(self, classes: Sequence[LabelClass], physical: bool) -> list[dict[str, Any]]:
        """Those of `area_rows`, with each class's mean confidence and unfamiliar area."""
        return [
            row
            | {
                "mean_confidence": _mean_confidence(self.confidence[k], self.pixels[k]),
                "unfamiliar_pixels": round(self.unfamiliar_pixels[k]),
                "unfamiliar_m2": float(self.unfamiliar_metres[k]) if physical else None,
            }
            for k, row in enumerate(area_rows(classes, self.pixels, self.metres if physical else None))
        ]

    def overall(self, classes: Sequence[LabelClass]) -> dict[str, float | None]:
        """The mean confidence and the unfamiliar share. Ignored classes, such as glass, dilute neither."""
        counted = [not c.ignored for c in classes]
        pixels = self.pixels[counted].sum()
        return {
            "mean_confidence": _mean_confidence(self.confidence[counted].sum(), pixels),
            "unfamiliar_share": round(float(self.unfamiliar_pixels[counted].sum() / pixels), 5) if pixels > 0 else 0.0,
        }


def confidence_cells(row: dict[str, Any]) -> list[float | None]:
    """A row of `Tally.rows` under CONFIDENCE_COLUMNS. Results of format 1 have none of them."""
    return [row.get("mean_confidence"), row.get("unfamiliar_pixels"), *area_cells(row.get("unfamiliar_m2"))]


def _mean_confidence(total: float, pixels: float) -> float | None:
    return round(float(total / pixels), 2) if pixels > 0 else None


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
) -> Tally:
    """`positions` and `confidence` hold `window` of the labels, with no-data as position 0."""
    rows, columns = edges(window.y0, window.y1, scale, shape[0]), edges(window.x0, window.x1, scale, shape[1])
    middles = (rows[1:] + rows[:-1]) / 2
    each = np.zeros(len(middles)) if areas is None else areas.at(middles, np.full(len(middles), columns.mean()))
    return Tally(*_tally(positions, confidence, np.diff(rows), columns, each, classes)[:, 1:])


@kernel
def _tally(
    positions: np.ndarray,
    confidence: np.ndarray,
    heights: np.ndarray,
    columns: np.ndarray,
    each: np.ndarray,
    classes: int,
) -> np.ndarray:
    """A row for each field of `Tally`. A pass for each class of a row vectorises, and so beats one pass for all."""
    sums, last = np.zeros((6, classes + 1)), len(columns) - 2
    count_of, pixels_of, metres_of, confidence_of, unfamiliar_pixels_of, unfamiliar_metres_of = (
        sums[0],
        sums[1],
        sums[2],
        sums[3],
        sums[4],
        sums[5],
    )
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
            unfamiliar_pixels = heights[y] * (unfamiliar * width + (percents[last] == 0) * edge)
            count_of[k] += count + (labels[last] == k)
            pixels_of[k] += pixels
            metres_of[k] += pixels * each[y]
            confidence_of[k] += heights[y] * (percent * width + percents[last] * edge)
            unfamiliar_pixels_of[k] += unfamiliar_pixels
            unfamiliar_metres_of[k] += unfamiliar_pixels * each[y]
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
