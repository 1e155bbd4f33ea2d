"""A georeferenced mask on a grid of its own, seen on its image's."""

from dataclasses import replace

import numpy as np
from pyproj.exceptions import ProjError

from gigactf.annotations.coordinates import lattice, map_to_pixels, pixels_to_map
from gigactf.annotations.masks import BLOCK_SIDE, Mask
from gigactf.annotations.text import refusal
from gigactf.grid import Level, Window
from gigactf.sources.base import Georeference, Pixels, Source

KNOT_STEP = 16  # a map projection is as good as linear over so few pixels


def _convert(points: np.ndarray, source: Georeference, target: Georeference) -> np.ndarray:
    """From the pixels of one raster to those of another."""
    return map_to_pixels(target)(pixels_to_map(source, target.crs)(points))


def _bounds(points: np.ndarray, shape: tuple[int, int]) -> Window:
    """The part of a raster that the points span."""
    if not len(points):
        return Window(0, 0, 0, 0)
    (left, top), (right, bottom) = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
    return Window(int(top), int(left), int(bottom), int(right)).clip(Window.of(shape))


def warp_mask(mask: Source, image: Source) -> Mask:
    """The mask as it is, if it is only shifted and scaled; else resampled."""
    mask_geo, image_geo = mask.info.geo, image.info.geo
    assert mask_geo and image_geo
    try:
        own, theirs = lattice(mask.shape, 33), lattice(image.shape, 33)
        on_image, on_mask = _convert(own, mask_geo, image_geo), _convert(theirs, image_geo, mask_geo)
    except ProjError as error:
        cause = f"its CRS cannot be converted to that of {image.name} ({error!s:.120})"
        raise refusal(mask.name, f"{cause}; save it in the image's CRS") from None
    # Where the mask is much the larger, its own points may be too far off to convert.
    covered = theirs[((on_mask >= 0) & (on_mask <= mask.shape[::-1])).all(axis=1)]
    points = np.vstack([on_image[np.isfinite(on_image).all(axis=1)], covered])
    extent = _bounds(points, image.shape)
    if not extent.area:
        raise refusal(
            mask.name, f"lies outside {image.name} on the map; check that it is this image's mask, and its CRS"
        )
    corner = on_image[0].round(6)
    scale = ((on_image[-1] - corner) / own[-1]).round(9) if np.isfinite(on_image).all() else np.zeros(2)
    if scale.min() > 0 and np.abs(own * scale + corner - on_image).max() < 0.01:
        return Mask(mask, (scale[1], scale[0]), _bounds(on_mask, mask.shape), (corner[1], corner[0]))

    centre = np.array([extent.x0 + extent.x1, extent.y0 + extent.y1]) / 2
    here, *beside = _convert(centre + np.array([[0, 0], [1, 0], [0, 1]]), image_geo, mask_geo)
    density = float(np.linalg.norm(beside - here, axis=1).max())  # mask pixels per image pixel
    # A coarse mask is seen on a coarse grid, fine enough to move no border by more than a sixteenth of its pixel.
    step = 2 ** max(0, int(-np.log2(8 * density)))
    side = int(np.clip(BLOCK_SIDE / (density * step), KNOT_STEP, BLOCK_SIDE))
    shape = Window.of(image.shape).reduced(step).shape
    return Mask(_Warped(mask, image_geo, Level(shape, (step, step), (side, side))), (step, step), extent.reduced(step))


class _Warped(Source):
    """Nearest-neighbour samples of a mask at the pixel centres of a level of its image."""

    def __init__(self, mask: Source, geo: Georeference, level: Level) -> None:
        self.name, self.stem = mask.name, mask.stem
        self.info = replace(mask.info, levels=(level,), geo=None)
        self._mask, self._geo = mask, geo

    def fingerprint(self) -> str:
        return self._mask.fingerprint()

    def read_tile(self, level: int, row: int, column: int) -> Pixels:
        window = Window.tile(row, column, *self.info.levels[0].tile).clip(Window.of(self.shape))
        x, y = self._sample_points(window)
        valid = (x >= 0) & (x < self._mask.shape[1]) & (y >= 0) & (y < self._mask.shape[0])
        data = np.zeros((*window.shape, len(self.info.bands)), self.info.dtype)
        if valid.any():
            rows, columns = y[valid].astype(np.int64), x[valid].astype(np.int64)
            top, left = int(rows.min()), int(columns.min())
            part = self._mask.read(0, Window(top, left, int(rows.max()) + 1, int(columns.max()) + 1))
            data[valid] = part.data[rows - top, columns - left]
            if part.valid is not None:
                valid[valid.copy()] = part.valid[rows - top, columns - left]
        return Pixels(data, valid)

    def _sample_points(self, window: Window) -> np.ndarray:
        """Where the pixel centres lie in the mask: converted at knots, and interpolated between them."""
        assert self._mask.info.geo
        step = self.info.levels[0].scale[0]
        down, across = (np.arange(0, side + KNOT_STEP, KNOT_STEP) + 0.5 for side in window.shape)
        knots = np.stack(np.meshgrid(across + window.x0, down + window.y0), -1) * step
        points = _convert(knots.reshape(-1, 2), self._geo, self._mask.info.geo).reshape(knots.shape)
        points = np.where(np.isfinite(points), points, np.nan).transpose(2, 0, 1)
        for side in window.shape[::-1]:
            knot, rest = np.divmod(np.arange(side), KNOT_STEP)
            points = (points[..., knot] + np.diff(points)[..., knot] * (rest / KNOT_STEP)).swapaxes(1, 2)
        return points
