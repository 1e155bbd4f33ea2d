"""Small and very large images, more workers, and the index."""

import statistics
import time

import numpy as np
import tifffile
from PIL import Image

from tests.benchmarks.speed import label

T15_SIDE = 262_144


def small(bench):
    import gigactf

    model, path = bench.model("aerial"), bench.scratch / "small.png"
    pictures = (Image.open(file) for file in sorted((bench.data / "aerial/test/images").iterdir()))
    next(picture for picture in pictures if min(picture.size) >= 1000).crop((0, 0, 1000, 1000)).save(path)
    loaded, pixels, warm = gigactf.load_model(model), np.asarray(Image.open(path)), {"array": [], "saved": []}
    for _ in range(8):
        started = time.perf_counter()
        loaded.label(pixels).labels.compute()
        warm["array"].append(time.perf_counter() - started)
        out, started = bench.fresh("small"), time.perf_counter()
        loaded.label(path).save(out)
        warm["saved"].append(time.perf_counter() - started)
    return {
        "help": statistics.median(bench.gigactf("--help").seconds for _ in range(5)),
        "info": bench.gigactf("info", bench.image("slide")).seconds,
        "label_1_mpx": label(bench, model, path)["seconds"],
        **{f"python_warm_{kind}": round(statistics.median(times[1:]), 3) for kind, times in warm.items()},
    }


def queries(store):
    """The mean time for a square at a random place, by its side."""
    import gigactf

    histogram, rng, figures = gigactf.IntegralHistogram.open(store), np.random.default_rng(0), {}
    for side in (64, 4096, 30_000):
        started = time.perf_counter()
        for y, x in (rng.integers((min(histogram.shape) - side) // 16, size=(200, 2)) * 16).tolist():
            histogram.query(y, x, y + side, x + side)
        figures[side] = round((time.perf_counter() - started) * 1000 / 200, 2)
    return figures


def write_t15(bench):
    """Three levels of the 1 Gpx collage, 8 x 8 times over. Each repeat of a tile points at the same bytes."""
    path = bench.scratch / "t15.tif"
    with tifffile.TiffFile(bench.image("slide1g")) as source:
        pages, stored = source.pages[:3], bench.image("slide1g").read_bytes()
        with tifffile.TiffWriter(path, bigtiff=True) as tiff:
            for level, page in enumerate(pages):
                side = page.shape[0] * T15_SIDE // pages[0].shape[0]
                tiles = [stored[o : o + n] for o, n in zip(page.dataoffsets, page.databytecounts, strict=True)]
                tiles += [b"-"] * ((side // 256) ** 2 - len(tiles))
                options = {"compression": "jpeg", "photometric": "ycbcr", "subsampling": (2, 2), "metadata": None}
                scale = {
                    "resolution": (20000 / 4**level,) * 2,
                    "resolutionunit": "CENTIMETER",
                    "subfiletype": int(level > 0),
                }
                tiff.write(iter(tiles), shape=(side, side, 3), dtype=np.uint8, tile=(256, 256), **options, **scale)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page in list(tiff.pages):
            across = page.shape[0] // 256 // 8
            for tag in (page.tags["TileOffsets"], page.tags["TileByteCounts"]):
                tag.overwrite(np.tile(np.reshape(tag.value[: across**2], (across, across)), (8, 8)).ravel().tolist())
    return path


def run(bench):
    slide, one = bench.model("slide-train"), bench.image("slide1g")
    figures = {"small": small(bench)}
    figures["slide_1_gpx"] = {f"{n}_workers": label(bench, slide, one, "--workers", n) for n in (1, 2)}
    figures["t15_fast"] = label(bench, slide, write_t15(bench), "--effort", "fast", repeats=1)
    figures["index_1_gpx"] = bench.gigactf("index", slide, one, "-o", bench.fresh("index")).figures()
    figures["query_ms"] = queries(bench.scratch / "index")
    figures["slide_1_gpx_from_index"] = label(bench, slide, one, "--index", bench.scratch / "index")
    figures["evaluate_1_gpx"] = bench.gigactf("evaluate", slide, one, bench.work / "slide1g.labels.tif").figures()
    return figures
