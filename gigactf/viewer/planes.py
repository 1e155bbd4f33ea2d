"""Tiles of a result as numbers. The page colours them, so a toggle or the cursor costs no request."""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np

from gigactf.export.grids import by_blocks
from gigactf.grid import Window, ceil_div
from gigactf.results.rasters import Read
from gigactf.results.result import Result
from gigactf.viewer.geometry import SIDE, Tile

SAME_CLASS, OTHER_CLASS = 1, 2  # what lies across the edge of a box
SMALLEST_BOX = 6  # pixels of a tile; the edges of smaller ones would hide the image
PIECE = 2048  # the side of the labels that are in memory at once
THINNING = 8  # an overview has the middle label of each square of this side
OVERVIEWS, OVERVIEW_PIECES = 9, 512  # that are remembered: the planes of three results, of up to 32 MB each


class Sampler:
    """Results store no overviews, so it makes them as it goes: only the first far view decodes all the labels."""

    def __init__(self) -> None:
        self._overview = lru_cache(OVERVIEWS)(_overview)

    def sample(self, result: Result, tile: Tile) -> np.ndarray:
        """Four planes of SIDE x SIDE bytes: class position + 1 (0 is no-data), confidence, stop depth, box edges."""
        window, far = tile.window, tile.reduction >= THINNING * result.label_scale
        # The row above and the column to the left tell whether an edge runs along the tile's own.
        rows = _under(window.y0 - 1, window.y1, tile.reduction, result, 0)
        columns = _under(window.x0 - 1, window.x1, tile.reduction, result, 1)

        def pick(plane: str) -> np.ndarray:
            if far:
                return _pick(self._overview(result, plane), rows // THINNING, columns // THINNING)
            return _pick(partial(result.read, plane=plane), rows, columns)

        full_depth, per_leaf = result.summary.get("full_depth"), result.labels_per_leaf
        positions = np.zeros(1 << 16, np.uint8)
        positions[[c.id for c in result.classes]] = range(1, len(result.classes) + 1)
        classes, confidence = positions[pick("labels")], pick("confidence")
        depth = pick("stop_depth") if full_depth else np.zeros_like(classes)
        heights = np.where(depth > 0, full_depth - depth, 0) if full_depth else depth
        large = heights >= np.log2(SMALLEST_BOX * tile.reduction / (result.label_scale * per_leaf))
        edges = np.maximum(
            _top_edges(classes, heights, large, rows // per_leaf),
            _top_edges(classes.T, heights.T, large.T, columns // per_leaf).T,
        )
        planes = np.zeros((4, SIDE, SIDE), np.uint8)
        planes[:, : len(rows) - 1, : len(columns) - 1] = classes[1:, 1:], confidence[1:, 1:], depth[1:, 1:], edges
        return planes


def _overview(result: Result, plane: str) -> Read:
    def read(window: Window) -> np.ndarray:
        rows, columns = (
            np.minimum(np.arange(part.start, part.stop) * THINNING + THINNING // 2, side - 1)
            for part, side in zip(window.slices, result.shape, strict=True)
        )
        return _pick(partial(result.read, plane=plane), rows, columns)

    side = ceil_div(PIECE, THINNING)
    return by_blocks(read, Window.of(result.shape).reduced(THINNING).shape, (side, side), OVERVIEW_PIECES)


def _under(start: int, stop: int, reduction: float, result: Result, axis: int) -> np.ndarray:
    return labels_under(start, stop, reduction, result.image_shape[axis], result.label_scale, result.shape[axis])


def labels_under(start: int, stop: int, reduction: float, side: int, label_scale: float, count: int) -> np.ndarray:
    """The row or column of the label under the middle of each pixel, as far as the image's `side` reaches."""
    pixels = np.arange(start, stop)
    middles = np.clip((pixels[pixels * reduction < side] + 0.5) * reduction, 0, side - 1e-6)
    return np.minimum(middles / label_scale, count - 1).astype(np.int32)


def _pick(read: Read, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The values at these rows and columns, each in rising order."""
    out = np.empty((len(rows), len(columns)), np.uint16)
    for piece in Window(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1).split(PIECE, PIECE):
        down = slice(*np.searchsorted(rows, (piece.y0, piece.y1)))
        across = slice(*np.searchsorted(columns, (piece.x0, piece.x1)))
        values = read(piece)
        out[down, across] = values.take(rows[down] - piece.y0, 0).take(columns[across] - piece.x0, 1)
    return out.astype(values.dtype)


def _top_edges(classes: np.ndarray, heights: np.ndarray, large: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Where a pixel lies in another node than the pixel above. `rows` are leaves; a node of height h has 2**h."""
    here, above = np.s_[1:, 1:], np.s_[:-1, 1:]
    apart = (rows[1:] ^ rows[:-1])[:, None] >> heights[here] > 0
    drawn = large & (classes > 0)
    kinds = np.where(classes[here] == classes[above], np.uint8(SAME_CLASS), np.uint8(OTHER_CLASS))
    return kinds * (apart & (drawn[here] | drawn[above]))
