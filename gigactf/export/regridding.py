"""Read one result's labels on the grid of another result of the same place."""

import numpy as np
from pyproj.exceptions import ProjError

from gigactf import storage
from gigactf.annotations.coordinates import Converter, map_to_pixels, pixels_to_map
from gigactf.compiled import kernel
from gigactf.errors import GigactfError
from gigactf.export.grids import LabelGrid
from gigactf.grid import Window
from gigactf.results.rasters import Read
from gigactf.results.result import Result

STEP = 16  # labels between the places that are converted exactly; those between them are interpolated
PIECE = 64 * STEP  # labels across that are taken from one window
SAME_SIZE = 0.01
NUDGE = 1e-6  # of a label, so that rounding does not choose the label for a centre that lies on a border
TORN = 64  # a step that is stretched this much crosses the edge of a projection


def regridded(source: Result, grid: LabelGrid, target: Result) -> Read:
    """Reads, for each label of `target`, the label under its centre in `grid`, which is of `source`."""
    frames = [(r.geo, r.image_shape, r.label_scale, r.shape) for r in (source, target)]
    convert = _between(target, source)
    if frames[0] == frames[1]:
        return grid.read
    limits = np.divide(grid.extent, grid.scale)

    def read(window: Window) -> np.ndarray:
        rows, columns = (np.arange(part.start, part.stop + STEP, STEP) + 0.5 for part in window.slices)
        centres = np.stack(np.meshgrid(columns, rows), -1) * target.label_scale
        places = convert(centres.reshape(-1, 2)).reshape(centres.shape)[..., ::-1] / grid.scale + NUDGE
        out = np.full(window.shape, grid.nodata, grid.dtype)
        for piece in Window.of(window.shape).split(PIECE, PIECE):
            knots = places[piece.y0 // STEP : -(-piece.y1 // STEP) + 1, piece.x0 // STEP : -(-piece.x1 // STEP) + 1]
            if len(finite := knots[np.isfinite(knots).all(-1)]):
                first, last = (np.clip(ends, 0, limits) for ends in (finite.min(0), finite.max(0) + 1))
                under = Window(*first.astype(int).tolist(), *np.ceil(last).astype(int).tolist())
                if (first < last).all():
                    corner, labels = np.array(under[:2]), np.ascontiguousarray(grid.read(under))
                    _sample(labels, knots - corner, np.minimum(limits - corner, under.shape), out, piece.y0, piece.x0)
        return out

    return read


def _between(first: Result, second: Result) -> Converter:
    """From the image pixels of one to those of the other."""
    both = f"{storage.public(first.path)} and {storage.public(second.path)}"
    if first.geo and second.geo:
        try:
            to_map, to_pixels = pixels_to_map(first.geo), map_to_pixels(second.geo, first.geo.crs)
        except ProjError:
            raise GigactfError(f"{both}: one's CRS cannot be converted to the other's; give them one CRS") from None
        return lambda points: to_pixels(to_map(points))
    if first.geo or second.geo:
        raise GigactfError(f"{both}: only one is georeferenced; georeference the other's image, and label it again")
    if first.image_shape == second.image_shape:
        return np.asarray
    # One image at two resolutions.
    ratios = np.divide(second.image_shape, first.image_shape)[::-1]
    sizes = first.pixel_size and second.pixel_size and first.pixel_size / second.pixel_size
    if not sizes or np.abs(ratios / sizes - 1).max() > SAME_SIZE:
        shapes = " and ".join("{1} x {0} px".format(*result.image_shape) for result in (first, second))
        raise GigactfError(
            f"{both}: their images differ in size ({shapes}) and are not georeferenced; "
            "register one image to the other, and label it again"
        )
    return lambda points: points * ratios


@kernel
def _sample(labels: np.ndarray, knots: np.ndarray, limits: np.ndarray, out: np.ndarray, top: int, left: int) -> None:
    """Fill `out` from (top, left). `knots` are the row and column in `labels` of every STEP-th place each way."""
    height, width = limits[0], limits[1]
    for y in range(min((len(knots) - 1) * STEP, len(out) - top)):
        upper, lower, down, line = knots[y // STEP], knots[y // STEP + 1], y % STEP / STEP, out[top + y, left:]
        for j in range(len(upper) - 1):
            row, column = (
                upper[j, 0] + (lower[j, 0] - upper[j, 0]) * down,
                upper[j, 1] + (lower[j, 1] - upper[j, 1]) * down,
            )
            rise = (upper[j + 1, 0] + (lower[j + 1, 0] - upper[j + 1, 0]) * down - row) / STEP
            run = (upper[j + 1, 1] + (lower[j + 1, 1] - upper[j + 1, 1]) * down - column) / STEP
            if not abs(rise) + abs(run) < TORN:  # also where a place has no coordinates
                continue
            for x in range(j * STEP, min((j + 1) * STEP, len(line))):
                if 0 <= row < height and 0 <= column < width:
                    line[x] = labels[np.uint32(row), np.uint32(column)]
                row, column = row + rise, column + run
