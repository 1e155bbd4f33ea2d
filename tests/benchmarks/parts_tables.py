"""Reproduce Tables 2 and 3 of Nečas and Bařina on 15-Scene, and score the default tile models. Prints JSON.

    python tests/benchmarks/parts_tables.py DATA [ROW ...]

DATA holds `scenes` and `landuse`, each with `train/CLASS/*` and `test/CLASS/*`. Times are CPU time on one thread.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from gigactf.parts import Classifier, Settings, TileFeatures, TileModel
from gigactf.parts.svm import fit_classifier, mean_class_accuracy

PAPER = Settings(thresholds=(0.1, 0.01), views=((1, 1.0),))


@cache
def read_split(folder: Path) -> tuple[list[np.ndarray], np.ndarray]:
    paths = sorted(folder.glob("*/*"))
    if not paths:
        raise SystemExit(f"{folder} has no class folders of images")
    return [np.asarray(Image.open(path)) for path in paths], np.array([path.parent.name for path in paths])


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def accuracy(classifier: Classifier, matrix: np.ndarray, labels: np.ndarray) -> float:
    return round(mean_class_accuracy(labels, np.array(classifier.classes)[classifier.predict(matrix)[0]]), 1)


def extract(features: TileFeatures, tiles: list[np.ndarray]) -> tuple[np.ndarray, dict[str, Any]]:
    matrix, seconds = timed(features.matrix, tiles)
    return matrix, {
        "parts": [len(layer) for layer in features.hierarchy.layers],
        "ms": round(1e3 * seconds / len(tiles), 2),
    }


def table_row(settings: Settings, data: Path) -> dict[str, Any]:
    """The paper's protocol: one view, no mirror images, and an SVM for each layer and for all three."""
    (tiles, labels), (test_tiles, test_labels) = (read_split(data / "scenes" / split) for split in ("train", "test"))
    features = TileFeatures.fit(tiles, labels, True, settings)
    train, (test, row) = features.matrix(tiles), extract(features, test_tiles)
    starts = np.cumsum([0] + [group.size for group in features.groups])
    for name, first, last in (("L2", 0, 1), ("L3", 1, 2), ("L4", 2, 3), ("L234", 0, 3)):
        columns = slice(starts[first], starts[last])
        classifier = fit_classifier(train[:, columns], labels, features.groups[first:last])
        row[name] = accuracy(classifier, test[:, columns], test_labels)
    return row


def model_row(name: str, parts_only: bool, settings: Settings, data: Path) -> dict[str, Any]:
    model, seconds = timed(TileModel.fit, *read_split(data / name / "train"), parts_only, settings)
    tiles, labels = read_split(data / name / "test")
    matrix, row = extract(model.features, tiles)
    return row | {
        "accuracy": accuracy(model.classifier, matrix, labels),
        "validation": model.classifier.validation_accuracy,
        "C": model.classifier.c,
        "training_seconds": round(seconds, 1),
    }


ROWS = {
    "paper": partial(table_row, PAPER),
    "thresholds-0.07": partial(table_row, replace(PAPER, thresholds=(0.07, 0.007))),
    "thresholds-0.2": partial(table_row, replace(PAPER, thresholds=(0.2, 0.1))),
    "thresholds-default": partial(table_row, replace(PAPER, thresholds=Settings.thresholds)),
    "undersampling-2.5": partial(table_row, replace(PAPER, undersampling=2.5)),
    "undersampling-2.0": partial(table_row, replace(PAPER, undersampling=2.0)),
    "scenes-L2": partial(model_row, "scenes", True, Settings(parts=(200,), subparts=(6,), radii=(6,))),
    "scenes-parts": partial(model_row, "scenes", True, Settings()),
    "scenes": partial(model_row, "scenes", False, Settings()),
    "landuse-parts": partial(model_row, "landuse", True, Settings()),
    "landuse": partial(model_row, "landuse", False, Settings()),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    with threadpool_limits(1):
        print(json.dumps({name: ROWS[name](arguments.data) for name in arguments.rows or ROWS}, indent=1))


if __name__ == "__main__":
    main()
