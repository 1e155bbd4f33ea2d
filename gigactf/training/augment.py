"""Changes to a training crop that leave its labels true."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import simplejpeg

from gigactf.compiled import kernel
from gigactf.features.levels import HIGHEST, LEVELS, LOW
from gigactf.features.raster import WHOLE, Raster
from gigactf.grid import Window

GAPS = 0.25  # the share of crops that lose some bands, where images can lack them
RADII = (0.1, 0.8)  # of pasted pieces, in top nodes
DONORS = 4  # are tried for a piece of another class
SUBSAMPLED, COMPRESSED = 0.15, 0.5  # the shares of overviews made by nearest neighbour, and stored as JPEG


class Style(NamedTuple):
    node: int  # the side of a top node
    pasted: float  # the share of crops that get pieces of others
    colour: float  # the strongest change of colour, in units of the spreads in `_recolour`
    medians: np.ndarray | None  # the levels that stand in for missing bands


class Crop(NamedTuple):
    raster: Raster
    marks: np.ndarray  # uint16: class position + 256 x validation fold
    step: int  # pixels a mark


def vary(crop: Crop, donors: list[Crop], side: int, style: Style, rng: np.random.Generator) -> Crop:
    """Up to `side` pixels of the crop on a shifted grid, perhaps with pieces of others pasted in, in another light."""
    marks, node = side // crop.step, style.node
    y, x = (int(rng.integers(max(n - marks, min(node // crop.step, n // 8)) + 1)) for n in crop.marks.shape)
    window = Window(y, x, y + marks, x + marks)
    raster = crop.raster.crop(window.times(crop.step).slices)
    cover = None if raster.cover is None else raster.cover.copy()
    crop = Crop(Raster(raster.data.copy(), cover), crop.marks[window.slices].copy(), crop.step)
    if rng.random() < style.pasted:
        for _ in range(1 + rng.poisson(crop.marks.size * crop.step**2 / (3 * node) ** 2)):
            _paste(crop, donors, rng, node)
    _recolour(crop.raster.data, style.colour, rng)
    if style.medians is not None and rng.random() < GAPS:
        missing = rng.random(len(style.medians)) < rng.uniform(0, 0.3)
        crop.raster.data[..., missing] = style.medians[missing]
    if cover is not None:
        crop.raster.data[cover == 0] = 0
    return crop


def as_stored(raster: Raster, reduction: int, averaged: Raster, rng: np.random.Generator) -> Raster:
    """A reduction as some file might store it: averaged or subsampled, and often as JPEG."""
    if rng.random() < SUBSAMPLED:
        rows, columns = (np.minimum(np.arange(0, n, reduction) + reduction // 2, n - 1) for n in raster.data.shape[:2])
        averaged = Raster(raster.data[rows].take(columns, 1), averaged.cover)
    if averaged.data.shape[2] == 3 and averaged.data.dtype == np.uint8 and rng.random() < COMPRESSED:
        quality, chroma = int(rng.integers(65, 96)), str(rng.choice(["420", "420", "444"]))
        jpeg = simplejpeg.encode_jpeg(averaged.data, quality, colorsubsampling=chroma)
        return Raster(simplejpeg.decode_jpeg(jpeg), averaged.cover)
    return averaged


def _labelled_spot(crop: Crop, rng: np.random.Generator, unlike: int = 0) -> tuple[int, int]:
    """A random labelled mark, of a class other than `unlike` if there is one."""
    stride = max(min(crop.marks.shape) // 128, 1)
    labels = crop.marks[::stride, ::stride] & 255
    for allowed in ((labels != 0) & (labels != unlike), labels != 0, labels == 0):
        if len(spots := np.flatnonzero(allowed)):
            break
    row, column = divmod(int(rng.choice(spots)), labels.shape[1])
    return row * stride, column * stride


def _paste(host: Crop, donors: list[Crop], rng: np.random.Generator, node: int) -> None:
    """Copy what is labelled of an ellipse. That shows borders and small foci, which labels seldom do."""
    radius = node / host.step * np.exp(rng.uniform(*np.log(RADII)))
    tall, wide = (max(round(radius * rng.uniform(0.75, 1.33)), 1) for _ in range(2))
    y, x = _labelled_spot(host, rng)
    for donor in (donors[i] for i in rng.integers(len(donors), size=DONORS)):
        v, u = _labelled_spot(donor, rng, host.marks[y, x] & 255)
        if (donor.marks[v, u] ^ host.marks[y, x]) & 255:
            break
    y, x = y + int(rng.integers(-tall, tall + 1)), x + int(rng.integers(-wide, wide + 1))

    def room(crop: Crop, row: int, column: int) -> Window:
        rows, columns = (side // crop.step for side in crop.raster.data.shape[:2])
        return Window(-row, -column, rows - row, columns - column)

    into, out_of = room(host, y, x), room(donor, v, u)
    box = Window(-tall, -wide, tall + 1, wide + 1).clip(into).clip(out_of)
    if not box.area:
        return
    rows, columns = np.ogrid[box.slices]
    inside = (rows / tall) ** 2 + (columns / wide) ** 2 <= 1
    inside &= donor.marks[box.within(out_of)] & 255 > 0
    np.copyto(host.marks[box.within(into)], donor.marks[box.within(out_of)], where=inside)
    target, source = (
        c.raster.crop(box.times(c.step).within(r.times(c.step))) for c, r in ((host, into), (donor, out_of))
    )
    inside = inside.repeat(host.step, 0).repeat(host.step, 1)
    if source.cover is not None:
        inside &= source.cover == WHOLE
    if target.cover is not None:
        inside &= target.cover == WHOLE
    np.copyto(target.data, source.data, where=inside[..., None].repeat(target.data.shape[2], 2))


def _recolour(data: np.ndarray, strength: float, rng: np.random.Generator) -> None:
    """A gain and a gamma for each band. Gamma scales optical density, as more or less stain does, and keeps white."""
    bands, s = data.shape[2], strength * rng.random()
    gamma = np.exp(s * (rng.normal(0, 0.1) + rng.normal(0, 0.04, bands)))
    gain = np.exp(s * (rng.normal(0, 0.03) + rng.normal(0, 0.01, bands)))
    if data.dtype == np.uint8:
        curves = 255 * gain[:, None] * (np.arange(256) / 255) ** gamma[:, None]
        _apply_curves(data, np.clip(curves + 0.5, 0, 255).astype(np.uint8))
        return
    values = (data.astype(np.float32) - LOW) / LEVELS
    inside = np.clip(values, 0, 1)
    values = (values - inside + inside ** gamma.astype(np.float32)) * gain.astype(np.float32)
    data[...] = np.clip(values * LEVELS + (LOW + 0.5), 1, HIGHEST)


@kernel
def _apply_curves(data: np.ndarray, curves: np.ndarray) -> None:
    bands = data.shape[2]
    for y in range(len(data)):
        row = data[y].reshape(-1)
        if bands == 3:
            for x in range(data.shape[1]):
                row[3 * x], row[3 * x + 1] = curves[0, row[3 * x]], curves[1, row[3 * x + 1]]
                row[3 * x + 2] = curves[2, row[3 * x + 2]]
        else:
            for x in range(data.shape[1]):
                for band in range(bands):
                    data[y, x, band] = curves[band, data[y, x, band]]
