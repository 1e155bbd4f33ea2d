"""The sample of pixels that a codebook is fitted to. Labels play no part, so that an index outlives edits to them."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from gigactf.errors import ImageError
from gigactf.features import Codebook, Pyramid, Raster
from gigactf.features.clusters import k_means, nearest
from gigactf.features.codebook import fit_tone
from gigactf.features.pyramid import PATCH
from gigactf.grid import Window
from gigactf.sources.base import Pixels, Source, assemble

PATCHES, CANDIDATES = 96, 1024
KINDS = 12
MOST_SHRUNK = 4  # at coarser scales a patch takes in more of the image, so that it keeps enough pixels
TRIES = 16  # times as many places, for a mosaic that is mostly empty


def fit_codebook(images: Sequence[Source], scales: Sequence[float], paper: bool) -> Codebook:
    """Half of the patches are random. The rest cover every kind of patch, since a biopsy may be 1% of its slide."""
    rng = np.random.default_rng(0)
    places, colours = [], []
    for batch in _candidates(images, scales, rng):
        for image, scale, window in batch:
            if (colour := _mean_colour(image, window, paper)) is not None:
                places.append((image, scale, window))
                colours.append(colour)
        if len(places) >= PATCHES:
            break
    chosen = [places[position] for position in (_choose(np.array(colours), rng) if places else [])]
    samples = []
    for image, _, window in chosen:
        pixels = _read(image, 0, window, paper)
        if pixels.valid is None or pixels.valid.any():
            samples.append(Pixels(pixels.data.copy(), pixels.valid))  # a view would keep its whole image in memory
    if not samples:
        raise ImageError(f"{images[0].name}: found no valid pixel to train on; train on an image that holds data")
    tone, rasters = fit_tone(samples, levels=not paper), []
    for image, scale, window in chosen:
        # Contrast depends on the scale, so the bins are fitted to pixels of the model's grid.
        pyramid, y, x = Pyramid(image, tone, scale), int(window.y0 / scale), int(window.x0 / scale)
        side = round(PATCH / min(max(scale, 1), MOST_SHRUNK))
        raster = pyramid.read(1, Window(y, x, y + side, x + side).clip(Window.of(pyramid.shape)))
        rasters.append(Raster(raster.data.copy(), raster.cover))
    return Codebook.fit_rasters(rasters, tone, paper)


def _candidates(
    images: Sequence[Source], scales: Sequence[float], rng: np.random.Generator
) -> Iterator[list[tuple[Source, float, Window]]]:
    """Batches of random patches, each in the order of the files."""
    grids = [Window.of(image.shape).reduced(PATCH) for image in images]
    starts = np.cumsum([0] + [grid.area for grid in grids])
    numbers = rng.choice(starts[-1], min(starts[-1], TRIES * CANDIDATES), replace=False)
    for first in range(0, len(numbers), CANDIDATES):
        batch = []
        for number in np.sort(numbers[first : first + CANDIDATES]):
            which = int(np.searchsorted(starts, number, "right")) - 1
            place = divmod(int(number - starts[which]), grids[which].x1)
            window = Window.tile(*place, PATCH, PATCH).clip(Window.of(images[which].shape))
            batch.append((images[which], scales[which], window))
        yield batch


def _read(image: Source, level: int, window: Window, paper: bool) -> Pixels:
    """The paper's model, and any of bytes, has no use for a pixel that lacks some bands."""
    shape, _, tile = image.info.levels[level]
    whole = paper or image.info.dtype == np.uint8
    fetch = partial(image.read_tile if whole else image.read_tile_with_gaps, level)
    dtype = image.info.dtype if whole else np.float32
    return assemble(window, shape, tile, fetch, np.empty((0, 0, len(image.info.bands)), dtype))


def _mean_colour(image: Source, window: Window, paper: bool) -> np.ndarray | None:
    """From the coarsest level that shows the patch; None if it holds no data."""
    level = max(i for i, stored in enumerate(image.info.levels) if max(stored.scale) <= PATCH / 2)
    down, across = image.info.levels[level].scale
    y, x = int(window.y0 / down), int(window.x0 / across)
    small = Window(y, x, max(int(window.y1 / down), y + 1), max(int(window.x1 / across), x + 1))
    data, valid = _read(image, level, small, paper)
    values = data[::4, ::4].reshape(-1, data.shape[2]) if valid is None else data[valid][::16]
    return np.nan_to_num(values, posinf=0, neginf=0).mean(0, dtype=np.float64) if len(values) else None


def _choose(colours: np.ndarray, rng: np.random.Generator) -> list[int]:
    order = rng.permutation(len(colours))
    points = ((colours - colours.mean(0)) / (colours.std(0) + 1e-30)).astype(np.float32)[order]
    # Odd patches start most clusters, or the centres would all lie in the glass.
    kinds = nearest(points, k_means(points, (points**2).sum(1).astype(float) + 0.01, KINDS))
    turn = np.array([np.count_nonzero(kinds[:i] == kind) for i, kind in enumerate(kinds)])
    turn[: PATCHES // 2] = -1
    return sorted(order[np.argsort(turn, kind="stable")[:PATCHES]].tolist())
