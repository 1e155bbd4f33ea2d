"""`label` through OpenSlide, a VRT and strips, beside that library's own read of every pixel on as many threads."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openslide
import rasterio
import rasterio.shutil
import tifffile
from rasterio.windows import Window as Area

from gigactf import open_image
from gigactf.grid import Window
from tests.benchmarks.speed import label

CORES = len(os.sched_getaffinity(0))


def bare(path, shape, opened, read):
    local = threading.local()

    def one(window):
        if not hasattr(local, "file"):
            local.file = opened(path)
        read(local.file, window)

    started = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(one, Window.of(shape).split(1024, 1024)))
    return time.perf_counter() - started


def as_trestle(source, path):
    """A slide format that only OpenSlide reads, and that is a plain tiled TIFF but for two tags."""
    with tifffile.TiffFile(source) as old, tifffile.TiffWriter(path, bigtiff=True) as new:
        for page in old.pages:
            tiles = (
                data for data, _ in old.filehandle.read_segments(page.dataoffsets, page.databytecounts, sort=False)
            )
            options = {"compression": "jpeg", "photometric": "ycbcr", "subsampling": (2, 2), "metadata": None}
            marks = {"software": "MedScan", "description": "OverlapsXY= 0 0"}
            new.write(tiles, shape=page.shape, dtype=page.dtype, tile=(256, 256), **options, **marks)
    return path


def run(bench):
    slide, mosaic = bench.model("slide-train"), bench.model("mosaic-train")
    source, strips, vrt = bench.image("mosaic-train"), bench.scratch / "strips.tif", bench.scratch / "mosaic.vrt"
    rasterio.shutil.copy(source, strips, driver="GTiff", compress="deflate", zlevel=1, bigtiff="yes")
    rasterio.shutil.copy(source, vrt, driver="VRT")
    trestle = as_trestle(bench.image("slide1g"), bench.scratch / "trestle.tif")

    started = time.perf_counter()
    tifffile.imread(strips, maxworkers=CORES)
    reads = {strips: time.perf_counter() - started}
    reads[vrt] = bare(
        vrt, open_image(vrt).shape, rasterio.open, lambda f, w: f.read(window=Area.from_slices(*w.slices))
    )
    reads[trestle] = bare(
        trestle,
        open_image(trestle).shape,
        openslide.OpenSlide,
        lambda f, w: f.read_region((w.x0, w.y0), 0, w.shape[::-1]),
    )
    figures = {}
    for path, model, size in [(strips, mosaic, "0.5m"), (vrt, mosaic, "0.5m"), (trestle, slide, "0.5um")]:
        seconds = label(bench, model, path, "--pixel-size", size)["seconds"]
        kind = open_image(path).info.format
        figures[path.name] = {
            "format": kind,
            "bare": round(reads[path], 2),
            "label": seconds,
            "ratio": round(seconds / reads[path], 2),
        }
    truth = bench.work / "mosaic-train.labels.tif"
    figures["training_on_strips"] = bench.gigactf(
        "train", strips, truth, "-o", bench.scratch / "strips.model"
    ).figures()
    return figures
