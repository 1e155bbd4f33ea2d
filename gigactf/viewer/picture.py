"""Tiles of an image of any bands and type, as a browser shows them."""

from __future__ import annotations

import io
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, product

import numpy as np
from PIL import Image

from gigactf.features.codebook import fit_tone, to_bytes
from gigactf.features.pyramid import STEP, Pyramid
from gigactf.features.raster import EMPTY
from gigactf.grid import Window
from gigactf.results.overlay import rgb_bands
from gigactf.results.result import Result
from gigactf.sources import Pixels, Source
from gigactf.viewer.geometry import SIDE, Tile
from gigactf.viewer.previews import Composite, Preview, best_preview

# Pixels to decode for one tile. Past the first a preview is used if it is as sharp, and past the second in any case.
CHEAP, AFFORDABLE = 1 << 21, 1 << 24
TONE_GRID, TONE_TILES = 6, 16
PREVIEWS = 2  # that are remembered, each in its own choice of bands


class Picture:
    def __init__(self, source: Source, results: Sequence[Result]) -> None:
        self.source, self._results = source, results
        self.band_names, self.usual_bands = source.info.bands, rgb_bands(source.info.bands)
        self._tone = _tone(source)
        self._preview = lru_cache(PREVIEWS)(self._read_preview)

    def tile(self, tile: Tile, bands: Composite) -> tuple[bytes, str]:
        """A file and its media type: JPEG, or PNG where some of the tile has no data."""
        window = tile.inside(self.source.shape)
        preview = self._stand_in(tile.reduction, bands)
        part = self._enlarge(preview, window, tile.reduction) if preview else self._read(window, tile.zoom, bands)
        buffer = io.BytesIO()
        if part.size == (SIDE, SIDE) and part.getchannel("A").getextrema() == (255, 255):
            part.convert("RGB").save(buffer, "JPEG", quality=90, subsampling=0)
            return buffer.getvalue(), "image/jpeg"
        part.crop((0, 0, SIDE, SIDE)).save(buffer, "PNG", compress_level=1)
        return buffer.getvalue(), "image/png"

    def _stand_in(self, reduction: float, bands: Composite) -> Preview | None:
        levels = [level for level in self.source.info.levels if max(level.scale) < 1.02 * reduction]
        cost = min(min(Window.of(level.shape).area, (SIDE * reduction / level.scale[0]) ** 2) for level in levels)
        if cost <= CHEAP or (preview := self._preview(bands)) is None:
            return None
        return preview if cost > 1.05 * AFFORDABLE or (preview.whole and max(preview.scale) <= reduction) else None

    def _read_preview(self, bands: Composite) -> Preview | None:
        preview = best_preview(self._results, bands)
        if preview is None or self.source.info.dtype == np.uint8:
            return preview
        # It was stretched to the model's range, and the tiles are stretched to the image's own.
        pixels = Pixels(preview.rgb.astype(np.float32), preview.rgb.max(2) > 0)
        return preview._replace(rgb=to_bytes(pixels, fit_tone([pixels])).data) if preview.rgb.any() else preview

    def _read(self, window: Window, zoom: int, bands: Composite) -> Image.Image:
        steps, rest = divmod(-zoom, STEP.bit_length() - 1)
        raster = Pyramid(self.source, self._tone, 1 << rest).read(STEP**steps, window)
        return _rgba(raster.data[..., list(bands)], raster.full_cover() != EMPTY)

    def _enlarge(self, preview: Preview, window: Window, reduction: float) -> Image.Image:
        height, width, _ = preview.rgb.shape
        top, bottom = (min(y * reduction / preview.scale[0], height) for y in (window.y0, window.y1))
        left, right = (min(x * reduction / preview.scale[1], width) for x in (window.x0, window.x1))
        box = left, top, right, bottom
        rgb = np.asarray(Image.fromarray(preview.rgb).resize(window.shape[::-1], Image.Resampling.BILINEAR, box))
        gaps = self.source.info.nodata is not None or not preview.whole
        return _rgba(rgb, (rgb.max(2) > 0) | (not gaps))


def _rgba(rgb: np.ndarray, valid: np.ndarray) -> Image.Image:
    return Image.fromarray(np.dstack([rgb, valid * np.uint8(255)]))


def _tone(source: Source) -> np.ndarray:
    """The values that become black and white, from tiles spread over the coarsest level."""
    info = source.info
    default = np.repeat(np.array([[0], [255]], np.float32), len(info.bands), 1)
    if info.dtype == np.uint8:
        return default
    shape, _, tile = info.levels[-1]
    rows, columns = (
        np.unique((np.arange(TONE_GRID) + 0.5) * n / TONE_GRID // t) for n, t in zip(shape, tile, strict=True)
    )
    places = np.random.default_rng(0).permutation(list(product(rows, columns))).astype(int).tolist()
    tiles = (source.read_tile(len(info.levels) - 1, *place) for place in places)
    samples = list(islice((pixels for pixels in tiles if pixels.valid is None or pixels.valid.any()), TONE_TILES))
    return fit_tone(samples) if samples else default
