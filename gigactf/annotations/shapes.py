"""Labels that are polygons, strokes and points, painted one window at a time."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from gigactf.annotations.base import CENSUS_SIDE, Annotation
from gigactf.annotations.census import relabel, tally
from gigactf.annotations.raw import Key
from gigactf.grid import Window
from gigactf.sources.gdal import memory_dataset

CENSUS_BRUSH = 16
CENSUS_SAMPLES = 1 << 22
CENSUS_BLOCK = 1024
LONG_OUTLINE = 200  # vertices; a longer one is cheaper to clip than to hand to GDAL


class Canvas:
    """Single points, lines and polygons in image pixels, each with a code from 1. Later ones paint over earlier."""

    def __init__(self, shapes: np.ndarray, codes: np.ndarray, shape: tuple[int, int]) -> None:
        self.tree, self.codes, self.shape = shapely.STRtree(shapes), codes, shape

    def paint(self, window: Window, scale: float, brush: float, codes: np.ndarray, touched: bool = False) -> np.ndarray:
        """Pixels whose centres a shape covers, or all that it touches."""
        out = np.zeros(window.shape, np.uint8)
        height, width = (int(np.ceil(side / scale - (0 if touched else 0.5))) for side in self.shape)
        inside = window.clip(Window(0, 0, height, width))
        margin = brush / 2 + 2
        around = shapely.box(
            *(np.array([inside.x0, inside.y0, inside.x1, inside.y1]) + np.repeat([-margin, margin], 2)) * scale
        )
        near = np.sort(self.tree.query(around))
        if not inside.area or not len(near):
            return out
        shapes = self.tree.geometries[near]
        dimensions = shapely.get_dimensions(shapes)
        long = shapely.get_num_coordinates(shapes) > LONG_OUTLINE
        shapes[long] = shapely.intersection(shapes[long], around)
        # A thin brush could miss every pixel's centre, so then a point marks the pixel that it lies in.
        brushed = (dimensions == 1) | ((dimensions == 0) & (brush >= 1.5))
        shapes[brushed] = shapely.buffer(shapes[brushed], max(brush, 1) * scale / 2, quad_segs=4)
        left = ~shapely.is_empty(shapes)
        if left.any():
            outlines = map(json.loads, shapely.to_geojson(shapes[left]))
            grid = Affine(scale, 0, inside.x0 * scale, 0, scale, inside.y0 * scale)
            with memory_dataset(1, inside.shape, "uint8", grid) as sheet:
                values = zip(outlines, codes[near[left]].tolist(), strict=True)
                rasterize(values, transform=sheet.transform, all_touched=touched, dtype="uint8", dst_path=sheet)
                out[inside.within(window)] = sheet.read(1)
        return out

    def count(self) -> np.ndarray:
        """The census by code: exact for a small image, and from a coarser painting for a large one."""
        step = 1
        while step < CENSUS_BRUSH and self.shape[0] * self.shape[1] > CENSUS_SAMPLES * step**2:
            step *= 2
        counts = [np.empty((0, 4), np.int64)]
        for block in Window.of(self.shape).reduced(step).split(CENSUS_BLOCK, CENSUS_BLOCK):
            codes = self.paint(block, step, CENSUS_BRUSH / step - (step > 1), self.codes, touched=step > 1)
            y, x = np.nonzero(codes)
            top, left = (y + block.y0) * step, (x + block.x0) * step
            pixels = np.minimum(self.shape[0] - top, step) * np.minimum(self.shape[1] - left, step)
            counts.append(tally(top // CENSUS_SIDE, left // CENSUS_SIDE, codes[y, x], pixels))
        return np.concatenate(counts)


class ShapeLabels(Annotation):
    drawn = True

    def __init__(
        self, name: str, canvas: Canvas, counts: np.ndarray, keys: Sequence[Key], positions: Mapping[Key, int]
    ) -> None:
        """`keys[n - 1]` is the class of the shapes with code n."""
        table = [0, *(positions.get(key, 0) for key in keys)]
        self.name = name
        self._canvas = canvas
        self._positions = np.array(table)[canvas.codes]
        self._census = relabel(counts, table)

    def raster(self, window: Window, scale: float = 1.0, brush: float = 1.0) -> np.ndarray:
        return self._canvas.paint(window, scale, brush, self._positions)

    def census(self) -> np.ndarray:
        return self._census
