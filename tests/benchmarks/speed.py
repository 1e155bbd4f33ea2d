"""Whole-process times on the standard workloads, beside the decode floor and the peers."""

import json
import re
import statistics
import sys
import time

import numpy as np
import tifffile
from PIL import Image

from tests.benchmarks.harness import timed

REPEATS = 3
T15_SIDE = 262_144


def label(bench, model, image, *options, repeats=REPEATS):
    """The run of median time, each into an empty folder."""
    runs = [bench.gigactf("label", model, image, "-o", bench.fresh("out"), *options) for _ in range(repeats)]
    summary = json.loads((bench.scratch / "out" / image.stem / "summary.json").read_text())
    median = sorted(runs, key=lambda run: run.seconds)[repeats // 2]
    shown = {key: summary[key] for key in ("depth", "efficiency")}
    return (
        median.figures()
        | shown
        | {"decoded": round(summary["pixels_decoded"] / summary["width"] / summary["height"], 3)}
    )


def scored(bench, model, name, *options, repeats=REPEATS):
    figures = label(bench, model, bench.collage(name), *options, repeats=repeats)
    return figures | bench.score(bench.scratch / "out", bench.work / f"{name}.labels.tif")


def against_floor(bench, model, name):
    bench.floor(bench.collage(name))  # fills the page cache
    floor, figures = bench.floor(bench.collage(name)), scored(bench, model, name)
    index = sum(path.stat().st_size for path in (bench.scratch / "out" / name / "index.zarr").rglob("*"))
    sizes = {"index_mb": index // 10**6, "image_mb": bench.collage(name).stat().st_size // 10**6}
    return figures | sizes | {"floor": floor, "of_floor": round(figures["seconds"] / floor, 2)}


def scaling(bench, model, name, start_up):
    """Runs on one worker and on two take turns, since the machine's speed drifts."""
    runs = [[label(bench, model, bench.collage(name), "--workers", n, repeats=1) for n in (1, 2)] for _ in range(5)]
    one, two = np.median([[run["seconds"] for run in pair] for pair in runs], 0).tolist()
    return {"one": one, "two": two, "speed_up_after_start": round((one - start_up) / (two - start_up), 2)}


def peer(bench, name, dataset, shrink=1):
    printed = bench.tool("peers", name, bench.data / dataset, "--shrink", shrink)
    accuracy, miou = max(tuple(map(float, pair)) for pair in re.findall(r"([\d.]+)% / ([\d.]+) mIoU", printed))
    return {"accuracy": accuracy, "miou": miou, "mpx_per_second": float(re.search(r"([\d.]+) Mpx/s", printed)[1])}


def per_core(bench, model):
    """The peers are timed without reading, so gigactf is given both with and without it."""
    image = bench.collage("mosaic")
    seconds = label(bench, model, image, "--workers", 1, repeats=1)["seconds"]
    floor = float(timed("taskset", "-c", 0, sys.executable, bench.tools / "decode_floor.py", image).output)
    speeds = {"with_reading": 2500 / seconds, "without_reading": 2500 / (seconds - floor)}
    peers = {name: peer(bench, name, "aerial") for name in ("forest", "resnet")}
    ratios = {
        f"times_{name}_{kind}": round(speed / figures["mpx_per_second"])
        for kind, speed in speeds.items()
        for name, figures in peers.items()
    }
    return {kind: round(speed) for kind, speed in speeds.items()} | peers | ratios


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
        "info": bench.gigactf("info", bench.collage("slide")).seconds,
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
    with tifffile.TiffFile(bench.collage("slide1g")) as source:
        pages, stored = source.pages[:3], bench.collage("slide1g").read_bytes()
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
    slide, mosaic, one = bench.model("slide-train"), bench.model("mosaic-train"), bench.collage("slide1g")
    figures = {"small": small(bench), "slide": against_floor(bench, slide, "slide")}
    start_up = figures["small"]["label_1_mpx"]
    figures["slide_workers"] = scaling(bench, slide, "slide", start_up)
    figures["mosaic_workers"] = scaling(bench, mosaic, "mosaic", start_up)
    figures["slide_1_gpx"] = label(bench, slide, one)
    figures["t15"] = label(bench, slide, write_t15(bench), repeats=1)
    for name, *options in [
        ("fast", "--effort", "fast"),
        ("thorough", "--effort", "thorough"),
        ("leaves_only", "--top", 0),
    ]:
        figures[f"slide_{name}"] = scored(bench, bench.model("slide-train", *options), "slide", repeats=1)
    figures["slide_trained_flat"] = scored(bench, bench.model("slide-train-flat"), "slide", repeats=1)
    figures["mosaic"] = against_floor(bench, mosaic, "mosaic")
    figures["mosaic_thorough"] = scored(bench, bench.model("mosaic-train", "--effort", "thorough"), "mosaic", repeats=1)
    figures["mosaic_mpx_per_core_second"] = per_core(bench, mosaic)
    figures["index_1_gpx"] = bench.gigactf("index", slide, one, "-o", bench.fresh("index")).figures()
    figures["query_ms"] = queries(bench.scratch / "index")
    figures["slide_1_gpx_from_index"] = label(bench, slide, one, "--index", bench.scratch / "index")
    figures["evaluate_10_gpx"] = bench.gigactf(
        "evaluate", slide, bench.collage("slide"), bench.work / "slide.labels.tif"
    ).figures()
    figures["training"] = {path.stem: timing.figures() for path, timing in bench.trainings.items()}
    return figures
