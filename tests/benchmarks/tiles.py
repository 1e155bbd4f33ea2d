"""Tile classification: accuracy, the time to train and to extract, a 1 Gpx collage, and the paper's tables."""

import json
import runpy
import sys
import time
from functools import partial
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import gigactf
from gigactf.parts import Settings, part_histograms
from tests.benchmarks import parts_tables
from tests.pipeline.processes import Cluster

L2_ALONE = Settings(parts=Settings.parts[:1], subparts=Settings.subparts[:1], radii=Settings.radii[:1])


def run(bench):
    figures = {
        "scenes": accuracy(bench, "scenes"),
        "scenes_parts_only": accuracy(bench, "scenes", "--parts-only"),
        "scenes_parts_only_L2_alone": second_layer_alone(bench.data / "scenes"),
        "landuse": accuracy(bench, "landuse"),
        "landuse_parts_only": accuracy(bench, "landuse", "--parts-only"),
        "collage": collage(bench),
    }
    with threadpool_limits(1):
        figures["paper_tables"] = parts_tables.tables(bench.data / "scenes")
        return figures | {"extraction_ms": extraction(bench, bench.scratch / "scenes.tiles")}


def accuracy(bench, name, *options):
    model = bench.scratch / "".join((name, *options, ".tiles"))
    training = bench.gigactf("tiles", "train", bench.data / name / "train", "-o", model, *options)
    found = json.loads(bench.gigactf("tiles", "evaluate", model, bench.data / name / "test", "--json").output)
    validation = gigactf.load_tile_model(model).training["validation_accuracy"]
    return {"accuracy": found["accuracy"], "validation": round(validation, 2), "training": training.figures()}


def second_layer_alone(data):
    model = gigactf.train_tiles(data / "train", parts_only=True, settings=L2_ALONE)
    validation = round(model.training["validation_accuracy"], 2)
    return {"accuracy": model.evaluate(data / "test")["accuracy"], "validation": validation}


def extraction(bench, model):
    """CPU time for an image of 256 px, on one thread."""
    features = gigactf.load_tile_model(model).parts.features
    greys = [grey for grey in parts_tables.read_split(bench.data / "scenes" / "test")[0] if grey.shape == (256, 256)]
    with mock.patch.object(sys, "path", [str(bench.tools), *sys.path]):
        resnet = runpy.run_path(str(bench.tools / "peers.py"))["resnet18"]()
    found = {
        "all_layers": milliseconds(partial(part_histograms, features.hierarchy), greys),
        "with_texture": milliseconds(features.vector, greys),
        "resnet18": milliseconds(resnet, [np.dstack([grey] * 3) for grey in greys[::4]]),
    }
    return found | {"share_of_resnet18": round(found["all_layers"] / found["resnet18"], 3)}


def milliseconds(function, images):
    function(images[0])
    started = time.process_time()
    for image in images:
        function(image)
    return round(1e3 * (time.process_time() - started) / len(images), 2)


def collage(bench):
    image, model = bench.image("foci1g"), bench.scratch / "slide.tiles"
    inputs = bench.image("foci-train"), bench.work / "foci-train.labels.tif"
    figures = {"training": bench.gigactf("tiles", "train", *inputs, "-o", model, "--tile", 256).figures()}

    def label(*options):
        out = bench.fresh("tiles-out")
        timing = bench.gigactf("tiles", "label", model, image, "-o", out, *options)
        summary = gigactf.open_result(out / image.stem).summary
        counts = {key: summary[key] for key in ("tiles", "pixels_decoded", "task_seconds")}
        return timing.figures() | counts, (out / image.stem / "tiles.csv").read_bytes()

    bench.gigactf("label", bench.model("foci-train"), image, "-o", bench.fresh("tree-out"))
    tree = gigactf.open_result(bench.scratch / "tree-out" / image.stem)
    label("--stride", 8192)  # compiles what only labelling needs
    for area in tree.areas():
        found, _ = label("--workers", 2, "--within", tree.path, "--class", area["class"])
        figures[f"within {area['class']}"] = {"share": round(area["share"], 3), **found}
    pairs = [(label("--workers", 1), label("--workers", 2)) for _ in range(3)]  # in turn, as the machine's speed drifts
    (one, table), (two, again) = (
        sorted(runs, key=lambda run: run[0]["seconds"])[1] for runs in zip(*pairs, strict=True)
    )
    with Cluster(bench.fresh("cluster"), workers=2) as cluster:
        figures["two_processes"] = label("--scheduler", cluster.address)[0]
    return figures | {
        "one_worker": one,
        "two_workers": two,
        "speed_up": round(one["seconds"] / two["seconds"], 2),
        "same_for_any_block": table == again == label("--block", 6000)[1],
    }
