"""Multispectral land cover, beside a random forest on pixel values: accuracy, and a whole Sentinel-2 tile."""

import json
import time

import numpy as np
import pyogrio
import rasterio
import shapely
import tifffile
from rasterio.features import rasterize
from sklearn.ensemble import RandomForestClassifier

SETS = ("coast", "landsat", "dates", "clouds")
SIDE, BANDS = 10_980, (0, 1, 2, 3, 4, 5, 6, 7, 3, 6)
FOREST_PIXELS = 500_000  # its time for the tile is scaled up from these


def whole_tile(bench):
    folder = bench.data / "spectral" / "coast"
    _, _, shapes, (names,) = pyogrio.raw.read(folder / "shapes.gpkg", columns=["class"])
    with rasterio.open(folder / "image.tif") as source:
        pixels, classes = np.dstack(source.read()[list(BANDS)]), np.unique(names, return_inverse=True)[1] + 1
        marks = rasterize(zip(shapely.from_wkb(shapes), classes, strict=True), source.shape, transform=source.transform)
    options = {"tile": (512, 512), "compression": "zstd", "photometric": "minisblack", "planarconfig": "contig"}
    paths = [bench.scratch / name for name in ("coast.tif", "coast-marks.tif", "tile.tif", "coast.model")]
    tifffile.imwrite(paths[0], pixels, **options)
    tifffile.imwrite(paths[1], marks.astype(np.uint8))
    tifffile.imwrite(paths[2], np.pad(pixels, [(0, SIDE - n) for n in pixels.shape[:2]] + [(0, 0)], "wrap"), **options)
    training = bench.gigactf("train", *paths[:2], "-o", paths[3])
    timing = bench.gigactf("label", paths[3], paths[2], "-o", bench.fresh("out"))
    forest = RandomForestClassifier(100, random_state=0, n_jobs=-1).fit(pixels[marks > 0], marks[marks > 0])
    some, started = pixels.reshape(-1, len(BANDS))[:: pixels[..., 0].size // FOREST_PIXELS].copy(), time.perf_counter()
    forest.predict(some)
    seconds = (time.perf_counter() - started) * SIDE**2 / len(some)
    figures = {"forest_seconds": round(seconds), "times_as_fast": round(seconds / timing.seconds, 1)}
    return timing.figures() | figures | {"training": training.figures()}


def run(bench):
    lines = bench.tool("spectral", *(bench.data / "spectral" / name for name in SETS)).splitlines()
    return {"sets": [json.loads(line) for line in lines], "whole_tile": whole_tile(bench)}
