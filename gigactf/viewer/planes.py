"""Tiles of a result as numbers. The page colours them, so a toggle or the cursor costs no request."""

from __future__ import annotations

import numpy as np

from gigactf.grid import Window
from gigactf.results.result import Result
from gigactf.viewer.geometry import SIDE, Tile

SAME_CLASS, OTHER_CLASS = 1, 2  # what lies across the edge of a box
SMALLEST_BOX = 6  # pixels of a tile; the edges of smaller ones would hide the image
PIECE = 2048  # the side of the labels that are in memory at once


def sample(result: Result, tile: Tile) -> np.ndarray:
    """Four planes of SIDE x SIDE bytes: class position + 1 (0 is no-data), confidence, stop depth, and box edges."""
    window = tile.window
    # The row above and the column to the left tell whether an edge runs along the tile's own.
    rows = _under(window.y0 - 1, window.y1, tile.reduction, result, 0)
    columns = _under(window.x0 - 1, window.x1, tile.reduction, result, 1)
    full_depth = result.summary.get("full_depth")
    positions = np.zeros(1 << 16, np.uint8)
    positions[[c.id for c in result.classes]] = range(1, len(result.classes) + 1)
    classes = positions[_pick(result, "labels", rows, columns)]
    confidence = _pick(result, "confidence", rows, columns)
    depth = _pick(result, "stop_depth", rows, columns) if full_depth else np.zeros_like(classes)
    heights = np.where(depth > 0, full_depth - depth, 0) if full_depth else depth
    large = heights >= np.log2(SMALLEST_BOX * tile.reduction / result.label_scale)
    edges = np.maximum(_top_edges(classes, heights, large, rows), _top_edges(classes.T, heights.T, large.T, columns).T)
    planes = np.zeros((4, SIDE, SIDE), np.uint8)
    planes[:, : len(rows) - 1, : len(columns) - 1] = classes[1:, 1:], confidence[1:, 1:], depth[1:, 1:], edges
    return planes


def _under(start: int, stop: int, reduction: float, result: Result, axis: int) -> np.ndarray:
    """The row or column of the label under the middle of each pixel, as far as the image reaches."""
    side = result.image_shape[axis]
    pixels = np.arange(start, stop)
    middles = np.clip((pixels[pixels * reduction < side] + 0.5) * reduction, 0, side - 1e-6)
    return np.minimum(middles / result.label_scale, result.shape[axis] - 1).astype(np.int32)


def _pick(result: Result, plane: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    out = np.empty((len(rows), len(columns)), result.plane(plane).dtype)
    for piece in Window(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1).split(PIECE, PIECE):
        down = slice(*np.searchsorted(rows, (piece.y0, piece.y1)))
        across = slice(*np.searchsorted(columns, (piece.x0, piece.x1)))
        out[down, across] = result.read(piece, plane)[rows[down] - piece.y0][:, columns[across] - piece.x0]
    return out


def _top_edges(classes: np.ndarray, heights: np.ndarray, large: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Where a pixel lies in another node than the pixel above. A node of height h is 2**h labels wide."""
    here, above = np.s_[1:, 1:], np.s_[:-1, 1:]
    apart = (rows[1:] ^ rows[:-1])[:, None] >> heights[here] > 0
    drawn = large & (classes > 0)
    kinds = np.where(classes[here] == classes[above], np.uint8(SAME_CLASS), np.uint8(OTHER_CLASS))
    return kinds * (apart & (drawn[here] | drawn[above]))
