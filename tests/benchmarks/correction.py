"""Whether annotating the squares of `export --uncertain` helps more than annotating as many random ones.

For each seed, a first model learns from a few random squares of each aerial training image. It labels those images,
the true labels of more squares are added, and the models trained anew are scored on the test images.
"""

import json

import numpy as np
import shapely.geometry
from PIL import Image

import gigactf
from gigactf.grid import Window

SEEDS = 4
LEAF, SIDE = 8, 64  # pixels
FIRST, ADDED = 1, 2  # squares of each image


def random_squares(shape, rng):
    squares = list(Window(0, 0, *(side - side % SIDE for side in shape)).split(SIDE, SIDE))
    return [squares[index] for index in rng.permutation(len(squares))]


def uncertain_squares(bench, model, image):
    result, path = model.label(image).save(bench.fresh("result")), bench.scratch / "uncertain.geojson"
    gigactf.export_result(result, path, uncertain=ADDED, size=SIDE)
    bounds = (shapely.geometry.shape(f["geometry"]).bounds for f in json.loads(path.read_text())["features"])
    return [Window(*map(round, (y0, x0, y1, x1))) for x0, y0, x1, y1 in bounds]


def shown(truth, squares):
    mask = np.zeros_like(truth)
    for square in squares:
        mask[square.slices] = truth[square.slices]
    return mask


def run(bench, seeds=SEEDS):
    data = bench.data / "aerial"
    images = sorted((data / "train" / "images").iterdir())
    truths = [np.asarray(Image.open(data / "train" / "labels" / f"{image.stem}.png")) for image in images]
    scores = {"first": [], "random": [], "uncertain": []}

    def train(arm, squares, seed):
        pairs = [(image, mask) for image, mask in zip(images, map(shown, truths, squares), strict=True) if mask.any()]
        model = gigactf.train(*map(list, zip(*pairs, strict=True)), leaf=LEAF, seed=seed)
        found = model.evaluate(data / "test" / "images", data / "test" / "labels")
        scores[arm].append((found["accuracy"], found["miou"]))
        return model

    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        drawn = [random_squares(truth.shape, rng) for truth in truths]
        first = [squares[:FIRST] for squares in drawn]
        model = train("first", first, seed)
        train("random", [squares[: FIRST + ADDED] for squares in drawn], seed)
        train("uncertain", [f + uncertain_squares(bench, model, i) for f, i in zip(first, images, strict=True)], seed)
    figures = {"squares": {"first": FIRST * len(images), "added": ADDED * len(images), "side": SIDE}}
    for arm, by_seed in scores.items():
        means = np.mean(by_seed, 0).round(2).tolist()
        figures[arm] = {"accuracy": means[0], "miou": means[1], "by_seed": np.round(by_seed, 2).tolist()}
    return figures
