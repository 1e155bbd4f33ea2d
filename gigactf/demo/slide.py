"""Write a synthetic slide with its true labels and a few marked regions."""

import json
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import simplejpeg
import tifffile
from PIL import Image

from gigactf import ownership, storage
from gigactf.demo.tissue import SWATCH, TISSUES, colours, smooth_noise, swatch
from gigactf.errors import GigactfError
from gigactf.features.raster import Raster, shrink
from gigactf.grid import Window

TILE = 256
STEP = 4  # pixels a true label
MICRONS = 0.5
MARKED = 12  # regions a class
STRENGTHS = np.linspace(0.8, 1.25, 16)
MARK = "gigactf synthetic slide"
DRAWN = ownership.Kind(MARK.encode())


class Slide(NamedTuple):
    image: str
    annotations: str  # GeoJSON as QuPath writes it
    truth: str  # a mask, whose ids are the positions in `TISSUES` from 1


def draw_slide(folder: storage.PathLike, side: int = 16384, seed: int = 0) -> Slide:
    """`side` is a multiple of 256 pixels. One seed always gives the same slide."""
    if side < 4 * TILE or side % TILE:
        raise GigactfError(f"the side must be a multiple of {TILE} from {4 * TILE} up, not {side}")
    base = os.path.join(os.path.abspath(folder), "synthetic-slide")
    slide = Slide(f"{base}.tif", f"{base}.geojson", f"{base}.truth.tif")
    for path in slide:
        ownership.check(path, DRAWN, "it is not the demo's to replace, so choose another folder")
    rng = np.random.default_rng(seed)
    layout = _layout(side // STEP, rng)
    with ownership.writing(slide.truth, DRAWN) as scratch:
        tifffile.imwrite(scratch, layout + 1, tile=(TILE, TILE), compression="zlib", description=MARK, metadata=None)
    with ownership.writing(slide.annotations, DRAWN) as scratch, open(scratch, "w", encoding="utf-8") as file:
        json.dump(_marked_regions(layout, rng), file)
    with ownership.writing(slide.image, DRAWN) as scratch, tifffile.TiffWriter(scratch, bigtiff=True) as tiff:
        overview = np.empty((side // 4, side // 4, 3), np.uint8)
        _write_level(tiff, _paint(layout, overview, rng), side, 1)
        for factor in (4, 16):
            pieces = (overview[piece.slices] for piece in Window.of(overview.shape).split(TILE, TILE))
            _write_level(tiff, pieces, side, factor)
            overview = shrink(Raster(overview), 4).data
    return slide


def _layout(side: int, rng: np.random.Generator) -> np.ndarray:
    """The position in `TISSUES` of each place: a piece of tissue with a tumour in it, and fat at its rim."""

    def field(wavelength: float) -> np.ndarray:
        return smooth_noise(side, side * wavelength, rng) + 0.22 * smooth_noise(side, side * wavelength / 4, rng)

    y, x = (axis.astype(np.float32) / side - 0.5 for axis in np.ogrid[:side, :side])
    rim = np.hypot(x + 0.2 * y, 1.2 * y) + 0.035 * field(0.16)
    tumour = np.hypot(x + 0.08, y - 0.02) + 0.05 * field(0.09)
    layout = np.full((side, side), 2, np.uint8)
    layout[(field(0.07) > 0.75) & (tumour < 0.33)] = 3
    layout[rim + 0.04 * field(0.1) + 0.2 * x > 0.38] = 4
    layout[tumour < 0.17] = 1
    layout[rim > 0.42] = 0
    return layout


def _paint(layout: np.ndarray, overview: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The tiles in file order. `overview` receives them four times smaller."""
    keys = [np.pad(swatch(t, rng).view(">u2")[..., 0].astype(np.uint32), (0, TILE), "wrap") for t in TISSUES]
    table = np.concatenate([colours(strength) for strength in STRENGTHS])
    unevenness = smooth_noise(len(layout), len(layout) / 6, rng)
    shades = np.clip((unevenness / 5 + 0.5) * len(STRENGTHS), 0, len(STRENGTHS) - 1).astype(np.uint8)
    for tile in Window.of(layout.shape).times(STEP).split(TILE, TILE):
        part = tile.reduced(STEP).slices
        within = np.s_[tile.y0 % SWATCH :, tile.x0 % SWATCH :]
        first, *others = np.unique(layout[part])
        pixels = keys[first][within][:TILE, :TILE]
        for other in others:
            pixels = np.where(_enlarged(layout[part] == other), keys[other][within][:TILE, :TILE], pixels)
        pixels = table.take(pixels + _enlarged(shades[part].astype(np.uint32) << 16), 0)
        overview[tile.reduced(4).slices] = shrink(Raster(pixels), 4).data
        yield pixels


def _enlarged(values: np.ndarray) -> np.ndarray:
    return values.repeat(STEP, 1).repeat(STEP, 0)


def _write_level(tiff: tifffile.TiffWriter, tiles: Iterator[np.ndarray], side: int, factor: int) -> None:
    padded = (np.pad(t, [(0, TILE - len(t)), (0, TILE - t.shape[1]), (0, 0)], "edge") for t in tiles)
    tiff.write(
        (simplejpeg.encode_jpeg(tile, 85, colorsubsampling="420") for tile in padded),
        shape=(side // factor, side // factor, 3),
        dtype=np.uint8,
        tile=(TILE, TILE),
        compression="jpeg",
        photometric="ycbcr",
        subsampling=(2, 2),
        subfiletype=int(factor > 1),
        resolution=(1e4 / MICRONS / factor,) * 2,
        resolutionunit="CENTIMETER",
        description=MARK,
        metadata=None,
    )


def _marked_regions(layout: np.ndarray, rng: np.random.Generator) -> dict[str, object]:
    """Small discs inside each class, as a user would mark them."""
    from scipy.ndimage import distance_transform_edt

    coarse = np.asarray(Image.fromarray(layout).resize((256, 256), Image.Resampling.NEAREST))
    unit, turn = len(layout) * STEP / 256, np.linspace(0, 2 * np.pi, 25)[[*range(24), 0]]
    features = []
    for position, tissue in enumerate(TISSUES):
        room = distance_transform_edt(np.pad(coarse == position, 1))[1:-1, 1:-1] - 1.5
        spots = np.argwhere(room >= min(room.max(), 2))
        for row, column in spots[rng.permutation(len(spots))[:MARKED]]:
            radius = np.clip(room[row, column], 0.5, max(4, 96 / unit)) * unit
            ring = np.stack(
                [(column + 0.5) * unit + radius * np.cos(turn), (row + 0.5) * unit + radius * np.sin(turn)], 1
            )
            label = {"name": tissue.name, "color": tissue.colour}
            features.append(
                {
                    "type": "Feature",
                    "geometry": {"type": "Polygon", "coordinates": [ring.round(1).tolist()]},
                    "properties": {"objectType": "annotation", "classification": label},
                }
            )
    return {"type": "FeatureCollection", "name": MARK, "features": features}
