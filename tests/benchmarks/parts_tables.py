"""Tables 2 and 3 of Nečas and Bařina, on 15-Scene."""

import time
from dataclasses import replace

import numpy as np
from PIL import Image

from gigactf.parts import Settings, TileFeatures
from gigactf.parts.svm import fit_classifier, mean_class_accuracy

PAPER = Settings(thresholds=(0.1, 0.01), views=((1, 1.0),))
ROWS = {
    "thresholds 0.1 / 0.01, factor 3.0": PAPER,
    "thresholds 0.07 / 0.007": replace(PAPER, thresholds=(0.07, 0.007)),
    "thresholds 0.2 / 0.1": replace(PAPER, thresholds=(0.2, 0.1)),
    "default thresholds": replace(PAPER, thresholds=Settings.thresholds),
    "factor 2.5": replace(PAPER, undersampling=2.5),
    "factor 2.0": replace(PAPER, undersampling=2.0),
}


def read_split(folder):
    paths = sorted(folder.glob("*/*"))
    return [np.asarray(Image.open(path)) for path in paths], np.array([path.parent.name for path in paths])


def row(settings, train, test):
    """The paper's protocol: one view, no mirror images, and an SVM for each layer and for all three."""
    (tiles, labels), (test_tiles, truth) = train, test
    features = TileFeatures.fit(tiles, labels, True, settings)
    known, started = features.matrix(tiles), time.process_time()
    unknown = features.matrix(test_tiles)
    figures = {
        "ms": round(1e3 * (time.process_time() - started) / len(test_tiles), 2),
        "parts": [len(layer) for layer in features.hierarchy.layers],
    }
    starts = np.cumsum([0] + [group.size for group in features.groups])
    for name, first, last in (("L2", 0, 1), ("L3", 1, 2), ("L4", 2, 3), ("L234", 0, 3)):
        columns = slice(starts[first], starts[last])
        classifier = fit_classifier(known[:, columns], labels, features.groups[first:last])
        given = np.array(classifier.classes)[classifier.predict(unknown[:, columns])[0]]
        figures[name] = round(mean_class_accuracy(truth, given), 1)
    return figures


def tables(scenes):
    train, test = read_split(scenes / "train"), read_split(scenes / "test")
    return {name: row(settings, train, test) for name, settings in ROWS.items()}
