"""A tile model's work on one large image."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gigactf import storage
from gigactf.archive import digest
from gigactf.classes import id_type, nodata_id
from gigactf.errors import GigactfError
from gigactf.features import Pyramid
from gigactf.features.pyramid import CACHE_BYTES, scaled_shape
from gigactf.features.raster import Raster, shrink
from gigactf.grid import Window, ceil_div
from gigactf.pipeline.blocks import ImageWork, block_shape
from gigactf.pipeline.note import Note
from gigactf.results import overlay
from gigactf.results.areas import PixelAreas
from gigactf.results.folder import FILES, FORMAT_VERSION, TABLE
from gigactf.results.tables import write_csv
from gigactf.results.xarrays import COORDINATE_FILES
from gigactf.shards import Place
from gigactf.sources import Source
from gigactf.tiles.folder import HEADER, TileFolder, free_path
from gigactf.tiles.grid import Grid
from gigactf.tiles.model import Tiler
from gigactf.tiles.reading import is_mostly_valid, read_tile, scale_of
from gigactf.tiles.within import Within

CHUNK = 8  # cells a side; their features take about 4 MB
BYTES_A_PIXEL = 100  # of a tile, while its parts are found
ROW_BYTES = 60
UNREAD = 235  # the grey of cells that were not read, in the report's picture


class Settings(NamedTuple):
    stride: int | None = None  # image pixels from tile to tile; by default they do not overlap
    features: bool = False
    block: int | None = None  # the side of a task's square, in image pixels


@dataclass(frozen=True, eq=False)
class TileWork(ImageWork):
    folder: TileFolder
    settings: Settings
    grid: Grid
    scale: float  # image pixels per pixel of the model's grid
    within: Within | None

    @classmethod
    def plan(cls, model: Tiler, image: Source, path: str, settings: Settings, within: Within | None) -> TileWork:
        """Nothing is decoded or written yet."""
        for name in ("stride", "block"):
            if (value := getattr(settings, name)) is not None and value < 1:
                raise GigactfError(f"the {name} must be at least 1 pixel, not {value}")
        image = model.input_spec.match(image)
        scale = scale_of(model.input_spec, image, assume=False)
        stride = max(round(settings.stride / scale), 1) if settings.stride else model.tile
        grid, classes, source = (
            Grid(scaled_shape(image.shape, scale), model.tile, stride),
            model.classes,
            image.fingerprint(),
        )
        chunks = Window.of(grid.shape).reduced(CHUNK).shape
        block = block_shape(chunks, image.info.striped)
        if settings.block:
            side = math.ceil(settings.block / (CHUNK * stride * scale))
            block = min(side, chunks[0]), min(side, chunks[1])
        area = within and (within.result.fingerprint, within.classes, within.share)
        folder = TileFolder(
            free_path(path, within),
            digest(FORMAT_VERSION, source, model.fingerprint, stride, settings.features, area, block),
            grid.shape,
            CHUNK,
            block,
            id_type(classes),
            nodata_id(classes),
            thumbnail=ceil_div(grid.core, max(grid.core * max(grid.shape) // overlay.SIDE, 1)),
            columns=model.parts.features.columns * settings.features,
        )
        areas = PixelAreas.of(image.shape, image.info.pixel_size, image.info.geo)
        whole = Window.of(grid.shape)
        return cls(image, source, classes, stride * scale, folder, whole, areas, settings, grid, scale, within)

    def estimate(self) -> dict[str, int]:
        cells, tasks = self.region.area, len(self.blocks())
        cell_bytes = 3 * self.folder.thumbnail**2 + 4 * self.folder.columns
        decoded = min(CACHE_BYTES, Window.of(self.image.shape).area * len(self.image.info.bands))
        return {
            "tasks": tasks + 1,
            "files": (tasks + 1) * len(self.folder.planes) + len(FILES) + COORDINATE_FILES + 2,
            "memory_bytes": decoded + BYTES_A_PIXEL * self.grid.tile**2 + 3 * CHUNK**2 * cell_bytes,
            "disk_bytes": cells * (ROW_BYTES + cell_bytes),
        }

    def label(self, model: Tiler, block: Window, note: Note) -> Iterator[tuple[Place, Sequence[np.ndarray]]]:
        pyramid = model.reader.pyramid(self.image, self.scale)
        chosen = self.within.chosen(block, self.label_scale) if self.within else np.ones(block.shape, bool)
        for cells in block.split(CHUNK, CHUNK):
            wanted = chosen[cells.within(block)]
            if wanted.any():
                yield (cells.y0 // CHUNK, cells.x0 // CHUNK), self._label_chunk(model, pyramid, cells, wanted)
        note.counts["pixels_decoded"] += pyramid.pixels_decoded

    def _label_chunk(self, model: Tiler, pyramid: Pyramid, cells: Window, wanted: np.ndarray) -> list[np.ndarray]:
        side = self.folder.thumbnail
        positions, confidence = np.zeros((2, *cells.shape), np.uint8)
        thumbnails = np.zeros((*cells.shape, side, side, 3), np.uint8)
        features = np.zeros((*cells.shape, self.folder.columns), np.float32)
        for y, x in np.argwhere(wanted).tolist():
            window, cell = self.grid.window(cells.y0 + y, cells.x0 + x), self.grid.cell(cells.y0 + y, cells.x0 + x)
            pixels = read_tile(pyramid, window)
            own = pixels.crop(cell.clip(window).within(window))
            if is_mostly_valid(own):
                best, score, vector = model.classify(pixels)
                positions[y, x], confidence[y, x] = best + 1, score and max(round(100 * score), 1)
                small = shrink(Raster(own.data), ceil_div(self.grid.core, side)).data
                thumbnails[y, x, : len(small), : small.shape[1]] = overlay.to_rgb(small, self.image.info.bands)
                features[y, x] = vector[: self.folder.columns]
        planes: list[np.ndarray] = [positions, confidence, thumbnails, features]
        return planes[: len(self.folder.planes)]

    def preview(self, model: Tiler) -> tuple[np.ndarray, float]:
        """From the tiles that were classified, so that nothing else is ever decoded."""
        planes, side = self.folder.planes, self.folder.thumbnail
        cells = planes["thumbnails"].read(self.region)
        cells[planes["labels"].read(self.region) == self.folder.nodata] = UNREAD
        picture = cells.transpose(0, 2, 1, 3, 4).reshape(len(cells) * side, -1, 3)
        height, width = scaled_shape(self.image.shape, self.label_scale / side)
        return picture[:height, :width], self.label_scale / side

    def write_more(self, model: Tiler) -> None:
        write_csv(storage.join(self.folder.path, TABLE), HEADER, self._rows())

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        names, (height, width) = {c.id: c.name for c in self.classes}, self.image.shape
        for band in self.region.split(CHUNK, self.region.x1):
            ids, percents = (self.folder.planes[name].read(band).tolist() for name in ("labels", "confidence"))
            for y, x in np.argwhere(np.not_equal(ids, self.folder.nodata)).tolist():
                top, left, bottom, right = (round(edge * self.scale) for edge in self.grid.window(band.y0 + y, x))
                place = left, top, min(right, width) - left, min(bottom, height) - top
                yield band.y0 + y, x, *place, ids[y][x], names[ids[y][x]], percents[y][x] / 100

    def describe(self, model: Tiler, counts: Counter[str]) -> dict[str, Any]:
        groups = {group.name: group.size for group in model.parts.features.groups}
        return {
            "tile": self.grid.tile * self.scale,
            "stride": self.label_scale,
            "within": self.within.describe() if self.within else None,
            "tiles": counts["labels"],
            "features": groups if self.settings.features else None,
            # As a tree of one level, for readers that expect these of every result.
            "depth": 1,
            "leaves": counts["labels"],
            "nodes_evaluated": counts["labels"],
            "model": {"fingerprint": model.fingerprint, "tile": model.tile, **model.training["settings"]},
            "settings": self.settings._asdict(),
        }
