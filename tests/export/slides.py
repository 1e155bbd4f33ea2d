"""A made-up result of a whole slide, whose labels are four times finer a side than its leaves."""

import numpy as np
from PIL import Image

from gigactf.classes import LabelClass, classes_to_json, default_colour
from gigactf.grid import Window
from gigactf.pipeline.blocks import block_shape
from gigactf.results.folder import FORMAT, FORMAT_VERSION, SUMMARY, ResultFolder
from gigactf.results.result import Result
from gigactf.shards import write_json
from tests.scenes import NAMES

SCALE, PER_LEAF, DEPTH = 4, 4, 14
REGION = 64  # labels between the knots of the fields that draw the classes
SPECKS = 1e-4  # a label


def slide_result(path, side, chunk=1024):
    """A disc of tissue takes a third of it. It is written a chunk at a time, so `side` may be 24,500 labels."""
    classes = [LabelClass(id, name, default_colour(k)) for k, (id, name) in enumerate(NAMES.items())]
    block = block_shape(Window.of((side, side)).reduced(chunk).shape, False)
    folder = ResultFolder(str(path), "test", (side, side), chunk, block, "uint8", 0)
    rng = np.random.default_rng(0)
    fields = [Image.fromarray(rng.standard_normal((side // REGION + 1,) * 2, np.float32)) for _ in classes]
    for plane in folder.planes.values():
        plane.create()
    for shard in Window.of((side, side)).split(chunk * block[0], chunk * block[1]):
        labels, confidence, depth = (p.shard_of(shard.y0 // chunk, shard.x0 // chunk) for p in folder.planes.values())
        with labels.writing() as first, confidence.writing() as second, depth.writing() as third:
            for window in shard.split(chunk, chunk):
                for writer, values in zip((first, second, third), _planes(window, side, fields, rng), strict=True):
                    writer.put((window.y0 // chunk, window.x0 // chunk), values)
    summary = {
        **{"format": FORMAT, "format_version": FORMAT_VERSION, "fingerprint": "test", "image": "slide.tif"},
        **{"height": side * SCALE, "width": side * SCALE, "label_scale": SCALE, "labels_per_leaf": PER_LEAF},
        **{"source": None, "origin": (0, 0), "georeference": None, "pixel_size": 2.5e-7, **classes_to_json(classes)},
        **{"depth": DEPTH, "full_depth": DEPTH, "mean_confidence": 90, "unfamiliar_share": 0, "settings": {}},
        "model": {"fingerprint": "0" * 32, "top": 4},
        "areas": [{"id": c.id, "class": c.name, "pixels": 0, "share": None, "area_m2": None} for c in classes],
    }
    write_json(str(path / SUMMARY), summary)
    return Result(path)


def _planes(window, side, fields, rng):
    y, x = (np.arange(part.start, part.stop, dtype=np.float32) / side - 0.5 for part in window.slices)
    tissue = y[:, None] ** 2 + x**2 < 1 / (3 * np.pi)
    labels = np.ones(window.shape, np.uint8)
    if tissue.any():
        box = [edge / REGION for edge in (window.x0, window.y0, window.x1, window.y1)]
        drawn = np.argmax([np.asarray(field.resize(window.shape[::-1], Image.BICUBIC, box)) for field in fields], 0) + 1
        for top, left, size, label in rng.integers((0, 0, 1, 1), (*window.shape, 5, 4), (int(SPECKS * window.area), 4)):
            drawn[top : top + size, left : left + size] = label
        labels[tissue] = drawn[tissue]
    in_leaves = tissue[::PER_LEAF, ::PER_LEAF]
    by_leaf = np.where(in_leaves, rng.integers(40, 100, in_leaves.shape), 99), np.where(in_leaves, DEPTH, DEPTH - 4)
    return labels, *(
        values.astype(np.uint8).repeat(PER_LEAF, 0).repeat(PER_LEAF, 1)[: len(y), : len(x)] for values in by_leaf
    )
