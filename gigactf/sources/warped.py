"""An image seen on another's grid. GDAL resamples it a window at a time, from pixels that our own readers fetch."""

from __future__ import annotations

import math

import numpy as np
import rasterio
from pyproj import Transformer
from pyproj.exceptions import ProjError
from rasterio import Affine
from rasterio.warp import Resampling, reproject

from gigactf.errors import ImageError
from gigactf.grid import Window
from gigactf.sources.gdal import memory_dataset
from gigactf.sources.ground import same_crs
from gigactf.sources.reader import MAX_BLOCK_BYTES, Header, Reader

KNOTS = 17  # along each side of a window, to find where it lies in the other image
EXACT = 1e-3  # of a pixel
ANY_CRS = "EPSG:3857"  # for two images on one grid, which need not be on a map


class Warped:
    """`reader` gives floats with NaN for gaps, and `target` has the grid."""

    def __init__(self, name: str, reader: Reader, target_name: str, target: Header) -> None:
        self._reader, self._target = reader, target
        own, theirs = reader.header, target
        if (own.geo, own.levels[0].shape) == (theirs.geo, theirs.levels[0].shape):
            places = [(ANY_CRS, np.eye(3))] * 2
        else:
            places = [_place(name, own), _place(target_name, theirs)]
        (self._own_crs, self._own_grid), (self._crs, self._grid) = places
        try:
            is_same = same_crs(self._crs, self._own_crs)
            self._to_own = None if is_same else Transformer.from_crs(self._crs, self._own_crs, always_xy=True)
        except ProjError:
            raise ImageError(f"{name}: its CRS cannot be converted to that of {target_name}; reproject it") from None

        whole, (height, width) = Window.of(theirs.levels[0].shape), own.levels[0].shape
        knots = self._knots(0, whole)
        if not self._span(knots, 0, 0).area:
            raise ImageError(f"{name}: it lies outside {target_name} on the map; check that it shows the same place")
        # To within a pixel of its own, which a coarser grid over the same area may lack.
        self.ends_short = not ((knots >= -1) & (knots <= (width + 1, height + 1))).all()
        self.is_resampled = self._shift(knots, whole) is None
        steps = [np.linalg.norm(np.diff(knots, axis=a), axis=2) * (KNOTS - 1) / whole.shape[a] for a in (0, 1)]
        self._density = math.sqrt(np.nanmedian(steps[0]) * np.nanmedian(steps[1]))  # its pixels per target pixel

    def read(self, level: int, window: Window) -> np.ndarray:
        header, density = self._reader.header, self._density * self._target.levels[level].scale[1]
        own_level = max((n for n, each in enumerate(header.levels) if each.scale[1] <= 1.1 * density), default=0)
        own_scale = header.levels[own_level].scale
        knots, bands = self._knots(level, window) / own_scale[::-1], len(header.roles)
        out = np.full((*window.shape, bands), np.nan, np.float32)
        if (shift := self._shift(knots, window)) is not None:
            wanted = window.relative_to(Window(-shift[0], -shift[1], 0, 0))
            if (source := wanted.clip(Window.of(header.levels[own_level].shape))).area:
                out[source.within(wanted)] = self._reader.read(own_level, source).data
            return out

        density /= own_scale[1]
        source = self._span(knots, own_level, 2 + math.ceil(density))
        if source.area * bands * out.itemsize > MAX_BLOCK_BYTES // 4 and window.area > 1:  # it is much the finer
            for part in Window.of(window.shape).split(*((side + 1) // 2 for side in window.shape)):
                out[part.slices] = self.read(level, part.relative_to(Window(-window.y0, -window.x0, 0, 0)))
        elif source.area:
            grids = _transform(self._own_grid, own_scale, source), _transform(self._grid, self._scale(level), window)
            out[:] = self._resample(self._reader.read(own_level, source).data, grids, window.shape, density)
        return out

    def _resample(
        self, data: np.ndarray, grids: tuple[Affine, Affine], shape: tuple[int, int], density: float
    ) -> np.ndarray:
        method = Resampling.average if density > 1.5 else Resampling.bilinear
        with (
            rasterio.Env(),
            memory_dataset(
                1, (len(data), data.shape[1]), "float32", grids[0], crs=self._own_crs, nodata=np.nan
            ) as source,
            memory_dataset(1, shape, "float32", grids[1], crs=self._crs, nodata=np.nan) as target,
        ):
            planes = []
            for band in range(data.shape[2]):  # one by one, since each has gaps of its own
                source.write(data[..., band], 1)
                # Left to guess the scale from each window, GDAL would blur each in another way.
                reproject(rasterio.band(source, 1), rasterio.band(target, 1), resampling=method, XSCALE=1, YSCALE=1)
                planes.append(target.read(1))
        return np.dstack(planes)

    def _scale(self, level: int) -> tuple[float, float]:
        return self._target.levels[level].scale

    def _knots(self, level: int, window: Window) -> np.ndarray:
        """The column and row, at its full resolution, of a lattice over a window; NaN where there is no such place."""
        columns, rows = np.meshgrid(*(np.linspace(0, side, KNOTS) for side in window.shape[::-1]))
        matrix = np.reshape(_transform(self._grid, self._scale(level), window), (3, 3))
        x, y, ones = np.tensordot(matrix, [columns, rows, np.ones_like(rows)], 1)
        if self._to_own is not None:
            x, y = np.nan_to_num(self._to_own.transform(x, y), nan=np.nan, posinf=np.nan, neginf=np.nan)
        return np.dstack([x, y, ones]) @ np.linalg.inv(self._own_grid)[:2].T

    def _span(self, knots: np.ndarray, level: int, margin: int) -> Window:
        points = knots[np.isfinite(knots).all(axis=2)]
        if not len(points):
            return Window(0, 0, 0, 0)
        (left, top), (right, bottom) = np.floor(points.min(axis=0) + EXACT), np.ceil(points.max(axis=0) - EXACT)
        span = Window(int(top), int(left), int(bottom), int(right)).grown(margin)
        return span.clip(Window.of(self._reader.header.levels[level].shape))

    @staticmethod
    def _shift(knots: np.ndarray, window: Window) -> tuple[int, int] | None:
        """By how many whole rows and columns its grid differs from the window's, if by nothing else."""
        lattice = np.dstack(np.meshgrid(*(np.linspace(window[a], window[a + 2], KNOTS) for a in (1, 0))))
        across, down = shift = np.rint(knots[0, 0] - lattice[0, 0])
        return (int(down), int(across)) if (np.abs(knots - lattice - shift) < EXACT).all() else None


def _place(name: str, header: Header) -> tuple[str, np.ndarray]:
    """Its CRS, and its transform as a matrix."""
    geo = header.geo
    if not (geo and geo.crs and geo.transform):
        raise ImageError(
            f"{name}: it has no CRS or no map grid, which a stack needs unless its files share one grid; "
            "georeference it, with gdalwarp for example"
        )
    return geo.crs, np.reshape((*geo.transform, 0, 0, 1), (3, 3))


def _transform(matrix: np.ndarray, scale: tuple[float, float], window: Window) -> Affine:
    """The transform of a window of a level."""
    down, across = scale
    return Affine(*(matrix @ [[across, 0, across * window.x0], [0, down, down * window.y0], [0, 0, 1]])[:2].ravel())
