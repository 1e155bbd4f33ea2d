"""Whether marks at the squares of `export --uncertain` help more than as many at random.

A first model learns from the discs of make_marks.py, five a class. In each round it labels the training images, and
a disc of the true class is added in each of the 20 squares with the least confidence. The other arm adds its 60 discs
at random labelled places. Both are scored on the test images.
"""

import json

import numpy as np
import shapely.geometry
from PIL import Image

import gigactf

SETS, SEEDS = ("aerial", "lung", "colon"), 3
FIRST, ROUNDS, ADDED = 5, 3, 20
RADIUS = 32


def add_disc(marks, truth, y, x):
    """Of the class that fills the most of it, as far as that class reaches."""
    rows, columns = np.ogrid[: len(truth), : truth.shape[1]]
    disc = (np.hypot(rows - y, columns - x) <= RADIUS) & (truth > 0)
    if disc.any():
        label = np.bincount(truth[disc]).argmax()
        marks[disc & (truth == label)] = label
    return disc.any()


def uncertain_places(bench, model, images):
    """The least confident first, of up to two an image."""
    places, path = [], bench.scratch / "uncertain.geojson"
    for number, outcome in enumerate(model.label_all(images, bench.fresh("correction"))):
        gigactf.export_result(outcome.path, path, uncertain=2, size=2 * RADIUS)
        for feature in json.loads(path.read_text())["features"]:
            centre = shapely.geometry.shape(feature["geometry"]).centroid
            confidence = feature["properties"]["measurements"]["confidence"]
            places.append((confidence, number, centre.y, centre.x))
    return [place[1:] for place in sorted(places)]


def random_places(truths, rng):
    areas = np.array([np.count_nonzero(truth) for truth in truths])
    for number in rng.choice(len(truths), ROUNDS * ADDED, p=areas / areas.sum()):
        spots = np.argwhere(truths[number])
        yield number, *spots[rng.integers(len(spots))]


def compare(bench, name, seed):
    data, first = bench.data / name, bench.fresh("first")
    bench.tool("make_marks", data, first, "--marks", FIRST, "--seed", seed)
    images = sorted((data / "train" / "images").iterdir())
    truths = [np.asarray(Image.open(data / "train" / "labels" / f"{image.stem}.png")) for image in images]
    classes = {label: f"class {label}" for label in range(1, max(truth.max() for truth in truths) + 1)}

    def first_marks():
        paths = [first / "train" / "labels" / f"{image.stem}.png" for image in images]
        return [np.array(Image.open(p)) if p.exists() else np.zeros_like(t) for p, t in zip(paths, truths, strict=True)]

    def train(masks):
        pairs = [(image, mask) for image, mask in zip(images, masks, strict=True) if mask.any()]
        return gigactf.train(*map(list, zip(*pairs, strict=True)), classes=classes, seed=seed)

    def accuracy(model):
        return model.evaluate(data / "test" / "images", data / "test" / "labels")["accuracy"]

    masks = first_marks()
    model = train(masks)
    figures = {"first": accuracy(model)}
    for _ in range(ROUNDS):
        added = 0
        for number, y, x in uncertain_places(bench, model, images):
            added += added < ADDED and add_disc(masks[number], truths[number], y, x)
        model = train(masks)
    masks = first_marks()
    for number, y, x in random_places(truths, np.random.default_rng(seed)):
        add_disc(masks[number], truths[number], y, x)
    return figures | {"uncertain": accuracy(model), "random": accuracy(train(masks))}


def run(bench):
    runs = {name: [compare(bench, name, seed) for seed in range(SEEDS)] for name in SETS}
    every = [figures for by_seed in runs.values() for figures in by_seed]
    return runs | {"mean": {arm: round(float(np.mean([figures[arm] for figures in every])), 2) for arm in every[0]}}
