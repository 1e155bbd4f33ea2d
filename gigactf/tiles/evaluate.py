"""Score a tile model against class folders."""

from __future__ import annotations

from typing import Any

import numpy as np

from gigactf import storage
from gigactf.annotations.text import listing
from gigactf.errors import LabelError
from gigactf.pipeline.executor import Executor
from gigactf.scores import scores
from gigactf.tiles.files import find_classes
from gigactf.tiles.model import Tiler
from gigactf.tiles.survey import survey_tiles
from gigactf.tiles.within import find_class


def evaluate(model: Tiler, folder: str, options: dict[str, Any], executor: Executor) -> dict[str, Any]:
    """As `scores`, but "accuracy" is the mean over the classes that have tiles. A tile with no data counts as wrong."""
    found, notes = find_classes(folder)
    paths, truth = [], []
    for name, tiles in found.items():
        if tiles:
            label = find_class(model.classes, name, storage.public(storage.join(folder, name)), "the model")
            paths += tiles
            truth += [model.classes.index(label)] * len(tiles)
    if not paths:
        raise LabelError(f"{storage.public(folder)}: its class folders hold no image, so there is nothing to score")
    notes += survey_tiles(model.input_spec, paths, options)
    columns = [*model.classes, None]
    confusion = np.zeros((len(model.classes), len(columns)), np.int64)
    np.add.at(confusion, (truth, [columns.index(v.label) for v in model.judge_all(paths, options, executor)]), 1)
    counts = confusion.sum(axis=1)
    if absent := [c.name for c, count in zip(model.classes, counts, strict=True) if not count]:
        notes.append(f"There is no tile of {listing(absent)}; the mean is over the other classes.")
    overall = scores(confusion, model.classes)
    mean = round(100 * float(np.mean(np.diag(confusion)[counts > 0] / counts[counts > 0])), 2)
    return overall | {"accuracy": mean, "overall_accuracy": overall["accuracy"], "tiles": len(paths), "notes": notes}
