"""Tiles for deep learning: the squares of a regular grid in which some classes have a least share."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gigactf import storage
from gigactf.errors import GigactfError
from gigactf.export.amounts import SLACK, is_slide, parse_pixels
from gigactf.export.grids import LabelGrid, bands
from gigactf.grid import Window
from gigactf.results.result import Result

SHARE = 0.5
# TRIDENT's rule: a slide has the first of these magnifications whose limit, in micrometres, its pixels are under.
MAGNIFICATIONS = {80: 0.16, 60: 0.2, 40: 0.3, 20: 0.6, 10: 1.2, 5: 2.4}


class Tiling(NamedTuple):
    size: int  # a tile's side at the wanted scale, as is the overlap
    overlap: int
    side: int  # in image pixels, as is the step
    step: int

    @classmethod
    def of(cls, result: Result, size: int, scale: str | float | None, overlap: int) -> Tiling:
        factor = 1.0 if scale is None else _downsample(result, scale)
        side, (height, width) = size * factor, result.scanned.shape
        if not 1 <= side < min(height, width) + 0.5:
            raise GigactfError(
                f"{storage.public(result.path)}: a tile of {side:.6g} image pixels does not suit its "
                f"{width} x {height} px; give another --tile or --scale"
            )
        return cls(size, overlap, round(side), max(round(side) - round(overlap * factor), 1))


def magnification(result: Result) -> float | None:
    """The slide's nominal one. None for a map, and where the pixel size is unknown."""
    if result.pixel_size is None or not is_slide(result):
        return None
    microns = result.pixel_size * 1e6
    return next((power for power, limit in MAGNIFICATIONS.items() if microns < limit), 10 / microns)


def _downsample(result: Result, scale: str | float) -> float:
    """Image pixels across one pixel of a tile."""
    power = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*[x\N{MULTIPLICATION SIGN}]\s*", str(scale).lower())
    if power is None and not re.search(r"[^\W\d]\s*$", str(scale)):
        raise GigactfError(f"--scale {scale} has no unit; give a magnification or a pixel size, such as 20x or 0.5um")
    if power is None:
        return parse_pixels(scale, "--scale", result)
    if (own := magnification(result)) is None:
        raise GigactfError(
            f"{storage.public(result.path)}: its image has no known magnification; "
            "give --scale as a length, such as 2px, or label it again with --pixel-size"
        )
    return own / float(power[1]) if float(power[1]) else math.inf


def find_tiles(
    result: Result, grid: LabelGrid, ids: list[int], tiling: Tiling, least: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each row of the grid: the x and y of its tiles' corners in image pixels, and the shares that `ids` have.

    Tiles lie wholly in the scanned area, and start at its corner. A label counts by the exact part in the tile.
    """
    frame, side = result.scanned, tiling.side
    ys, xs = (np.arange(part.start, part.stop - side + 1, tiling.step) for part in frame.slices)
    edges = np.union1d(ys, ys + side)
    columns, tops = np.arange(grid.shape[1] + 1) * grid.scale, set(ys.tolist())
    started: deque[tuple[int, np.ndarray]] = deque()
    for y, above in zip(edges.tolist(), _column_sums(grid.recoded(dict.fromkeys(ids, 1)), edges), strict=True):
        integral = np.concatenate([[0], np.cumsum(above)]) * (grid.scale / side) ** 2
        sums = np.interp(xs + side, columns, integral) - np.interp(xs, columns, integral)
        if started and started[0][0] + side == y:
            top, before = started.popleft()
            shares = (sums - before).round(6)
            kept = (shares >= least - SLACK) & (shares > 0)
            yield np.column_stack([xs[kept], np.full(kept.sum(), top)]), shares[kept]
        if y in tops:
            started.append((y, sums))


def _column_sums(mask: LabelGrid, edges: np.ndarray) -> Iterator[np.ndarray]:
    """The sum of each column of labels above each of these ascending heights, which are in image pixels."""
    (height, width), done = mask.shape, 0
    total = np.zeros(width)
    for edge in np.minimum(edges / mask.scale, height):
        row = min(int(edge), height - 1)
        for band in bands(Window(done, 0, row, width)):
            total += mask.read(band).sum(0, np.uint32)
        done = row
        yield total + (edge - row) * mask.read(Window(row, 0, row + 1, width))[0]
