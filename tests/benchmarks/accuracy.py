"""Accuracy with default settings on the real images, and from few labels."""

import json

import numpy as np
import tifffile
from PIL import Image
from scipy.ndimage import minimum_filter

import gigactf

STROKES = 20  # a class
STEP = 8  # image pixels a pixel of a collage's truth
COVERS = {
    "nothing": ((0, 0, 0), 0),
    "blue": ((20, 40, 160), 0.7),
    "green": ((20, 130, 70), 0.6),
    "black": ((10, 10, 10), 0.92),
    "white": ((245, 245, 250), 0.92),
}


def on_test_split(bench, name):
    model, test = bench.model(name), bench.data / name / "test"
    timing = bench.gigactf("label", model, test / "images", "-o", bench.fresh("out"))
    found = json.loads(bench.gigactf("evaluate", model, test / "images", test / "labels", "--json").output)
    return bench.score(bench.scratch / "out", test / "labels") | {
        "calibration_error": found["calibration_error"],
        "unfamiliar_share": found["unfamiliar_share"],
        "efficiency": round(found["leaves"] / found["nodes_evaluated"], 2),
        "flagged": flagged(bench, name),
        "label_seconds": timing.seconds,
        "training": bench.trainings[model].figures(),
    }


def flagged(bench, name):
    """The percentage of labels that are unfamiliar, with a colour laid over every fourth test image."""
    model, paths = gigactf.load_model(bench.model(name)), sorted((bench.data / name / "test" / "images").iterdir())
    images, figures = [np.asarray(Image.open(path).convert("RGB")) for path in paths[::4]], {}
    for cover, (colour, opacity) in COVERS.items():
        covered = [(image * (1 - opacity) + np.multiply(colour, opacity)).astype(np.uint8) for image in images]
        percents = np.concatenate([model.label(image).confidence.compute().ravel() for image in covered])
        figures[cover] = round(100 * float(np.mean(percents == 0)), 1)
    return figures


def draw(truth, shape, seed=0):
    """Lines of 480 px, or squares of 160 px, where at least 80% of the labelled truth under them is of one class."""
    rng, features = np.random.default_rng(seed), []
    for label in np.unique(truth[::8, ::8])[1:].tolist():
        spots, drawn = np.argwhere(minimum_filter(truth[::2, ::2] == label, 3)) * 2, 0
        while drawn < STROKES:
            (y, x), turn = spots[rng.integers(len(spots))], rng.uniform(0, np.pi)
            if shape == "strokes":
                points = np.array([x, y]) + np.outer(np.linspace(-30, 30, 61), (np.cos(turn), np.sin(turn)))
                geometry = {"type": "LineString", "coordinates": (points[::60] * STEP).tolist()}
            else:
                points = np.array([x, y]) + np.indices((20, 20)).reshape(2, -1).T - 10
                ring = (np.array([x, y]) + 10 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])) * STEP
                geometry = {"type": "Polygon", "coordinates": [ring.tolist()]}
            under = truth[tuple(np.clip(points.astype(int), 0, len(truth) - 1).T[::-1])]
            if np.mean(under[under > 0] == label) >= 0.8:
                features.append(
                    {"type": "Feature", "geometry": geometry, "properties": {"classification": f"class {label}"}}
                )
                drawn += 1
    return features


def from_few_labels(bench):
    truth, test = tifffile.imread(bench.work / "slide-train.labels.tif"), bench.collage("slide1g")
    models, names = {"mask": bench.model("slide-train")}, {key: f"class {key}" for key in range(1, 5)}
    figures = {}
    for shape in ("strokes", "squares"):
        path, models[shape] = bench.scratch / f"{shape}.geojson", bench.scratch / f"{shape}.model"
        path.write_text(json.dumps(draw(truth, shape)))
        figures[f"{shape}_training"] = bench.gigactf(
            "train", bench.collage("slide-train"), path, "-o", models[shape]
        ).figures()
    for name, model in models.items():
        found = gigactf.load_model(model).evaluate(test, bench.work / "slide1g.labels.tif", classes=names)
        figures[name] = {"accuracy": found["accuracy"], "miou": found["miou"]}
    return figures


def landsat(bench):
    """Each third of the polygons is held out in turn, beside a random forest on the values of their pixels."""
    import pyogrio
    import rasterio.features
    import shapely
    from sklearn.ensemble import RandomForestClassifier

    folder = bench.data / "gis" / "landsat7"
    image = folder / "LE70220491999322EDC01_stack.gtif"
    meta, _, shapes, fields = pyogrio.raw.read(folder / "training_data.shp")
    with rasterio.open(image) as source:
        numbered = zip(shapely.from_wkb(shapes), range(len(shapes)), strict=True)
        owner = rasterio.features.rasterize(numbered, source.shape, fill=-1, transform=source.transform, dtype="int16")
        pixels, owner = source.read()[:, owner >= 0].T, owner[owner >= 0]
    figures = {}
    for field, values in zip(meta["fields"], fields, strict=True):
        figures[field] = {"gigactf": [], "forest": []}
        for third in range(3):
            held = np.arange(len(shapes)) % 3 == third
            paths = [bench.scratch / f"{field}{third}{part}.gpkg" for part in "ab"]
            for path, kept in zip(paths, (~held, held), strict=True):
                pyogrio.raw.write(
                    path,
                    shapes[kept],
                    [values[kept].astype(str).astype(object)],
                    ["class"],
                    crs=meta["crs"],
                    geometry_type="Polygon",
                )
            try:
                accuracy = gigactf.train(image, paths[0]).evaluate(image, paths[1])["accuracy"]
            except gigactf.LabelError:  # all polygons of a class are held out
                continue
            forest = RandomForestClassifier(random_state=0).fit(pixels[~held[owner]], values[owner][~held[owner]])
            figures[field]["gigactf"].append(accuracy)
            figures[field]["forest"].append(
                round(100 * forest.score(pixels[held[owner]], values[owner][held[owner]]), 2)
            )
    return figures


def run(bench):
    figures = {name: on_test_split(bench, name) for name in ("aerial", "lung")}
    return figures | {"few_labels": from_few_labels(bench), "landsat": landsat(bench)}
