import json

import dask.array
import numpy as np
import pytest
from PIL import Image

import gigactf
from gigactf.sources.stored import StoredSource
from gigactf.training.codebook_sample import PATCHES
from gigactf.training.leaf_samples import _leaf_shares
from tests.conftest import limit_steps
from tests.scenes import NAMES, paint, run, scene, write_slide


def accuracy(model, **options):
    image, truth = scene((512, 512), 7, 120)
    return model.evaluate(image, truth, classes=NAMES, **options)["accuracy"]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_seed_alone_decides_the_model(tmp_path, preset, briefly):
    image, truth = scene((256, 256), region=90)
    inputs = {"a": (image, truth, 1), "b": (dask.array.from_array(image, 100), dask.array.from_array(truth, 70), 3)}
    for name, (pixels, labels, workers) in inputs.items():
        gigactf.train(pixels, labels, preset=preset, leaf=8, workers=workers).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_saved_model_labels_as_it_did(model, model_path):
    image, loaded = scene((300, 300), 3)[0], gigactf.load_model(model_path)
    assert loaded.fingerprint == model.fingerprint
    assert (loaded.label(image).confidence == model.label(image).confidence).all().compute()


def test_train_prints_the_classes_and_validates_by_whole_image(tmp_path, briefly):
    for kind in ("images", "labels"):
        (tmp_path / kind).mkdir()
    for number in range(3):
        for kind, pixels in zip(("images", "labels"), scene((160, 160), number, 50), strict=True):
            Image.fromarray(pixels).save(tmp_path / kind / f"{number}.png")
    (tmp_path / "names.json").write_text(json.dumps(NAMES))
    options = "--classes", tmp_path / "names.json", "--folds", 3, "--leaf", 4
    printed = run("train", tmp_path / "images", tmp_path / "labels", "-o", tmp_path / "m", *options).stdout
    assert all(
        word in printed
        for word in (*NAMES.values(), "held-out images", "by fold", "balanced (default)", "Share of its work")
    )
    validation = gigactf.load_model(tmp_path / "m").training["validation"]
    assert len(validation["folds"]) == 3
    assert sum(c["count"] for c in validation["classes"]) == 3 * 40 * 40


def test_validation_sees_only_labels_that_were_held_out():
    """Labels that the pixels do not predict can be learnt by heart, but not validated."""
    rng = np.random.default_rng(0)
    images = [paint(np.full((96, 96), 3), seed) for seed in range(5)]
    labels = [rng.integers(1, 3, (12, 12)).astype(np.uint8) for _ in images]
    assert gigactf.train(images, labels, leaf=8).training["validation"]["accuracy"] < 62


def test_a_few_points_on_a_large_slide_train_well_and_read_little_of_it(tmp_path, monkeypatch):
    limit_steps(monkeypatch, 120)
    corner, truth = scene((512, 512), region=150)
    slide = write_slide(
        tmp_path / "a.tif", np.pad(corner, [(0, 4608), (0, 4608), (0, 0)], constant_values=238), microns=None
    )
    rng, features = np.random.default_rng(0), []
    for y, x in rng.integers(8, 504, (90, 2)).tolist():
        properties = {"classification": NAMES[truth[y, x]]}
        features.append(
            {"type": "Feature", "geometry": {"type": "Point", "coordinates": [x, y]}, "properties": properties}
        )
    (tmp_path / "points.geojson").write_text(json.dumps(features))
    tiles, read = set(), StoredSource.read_tile
    monkeypatch.setattr(StoredSource, "read_tile", lambda self, *place: tiles.add(place) or read(self, *place))
    model = gigactf.train(slide, tmp_path / "points.geojson", leaf=4)
    assert sum(level == 0 for level, _, _ in tiles) <= PATCHES + 150 < 20 * 20
    assert accuracy(model) > 90


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_effort_of_training_is_only_the_default_of_labelling(preset, briefly):
    image, truth = scene((256, 256), region=90)
    fast, thorough = (gigactf.train(image, truth, preset=preset, leaf=4, effort=e) for e in ("fast", "thorough"))
    assert (fast.effort, thorough.effort) == ("fast", "thorough")
    assert fast.evaluate(image, truth) == thorough.evaluate(image, truth, effort="fast")
    assert fast.evaluate(image, truth, effort="thorough") == thorough.evaluate(image, truth)


def test_more_effort_takes_more_nodes_and_agrees_better(model):
    image, truth = scene((768, 768), 3)
    fast, balanced, thorough = (model.evaluate(image, truth, effort=e) for e in ("fast", "balanced", "thorough"))
    assert fast["nodes_evaluated"] < balanced["nodes_evaluated"] < thorough["nodes_evaluated"]
    assert balanced["accuracy"] >= thorough["accuracy"] - 0.5
    assert fast["accuracy"] >= thorough["accuracy"] - 3 > 95
    stated = list(model.training["efforts"].values())
    assert [own["work"] for own in stated] == sorted(own["work"] for own in stated)
    assert 97 < stated[0]["agreement"] <= stated[2]["agreement"]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_leaves_only_baseline_evaluates_each_leaf_once(preset):
    image, truth = scene((256, 256), region=90)
    found = gigactf.train(image, truth, preset=preset, leaf=4, top=0, overlap=False).evaluate(image, truth)
    assert found["nodes_evaluated"] == found["leaves"] == 64 * 64
    assert found["accuracy"] > 90


@pytest.mark.parametrize(("bands", "dtype", "gain"), [(1, "uint16", 200), (5, "float32", 1e-3)])
def test_any_band_count_and_type_trains(bands, dtype, gain):
    image, truth = scene((256, 256), region=90)
    image = image[..., np.arange(bands) % 3].astype(dtype) * np.dtype(dtype).type(gain)
    assert gigactf.train(image, truth, leaf=4).evaluate(image, truth)["accuracy"] > 93


def test_images_of_two_scales_are_read_at_the_coarser(tmp_path):
    image, truth = scene((256, 256), region=90)
    finer = write_slide(tmp_path / "b.tif", image.repeat(2, 0).repeat(2, 1), microns=0.25)
    model = gigactf.train([write_slide(tmp_path / "a.tif", image), finer], [truth, truth], classes=NAMES, leaf=4)
    assert model.input_spec.pixel_size == pytest.approx(0.5e-6)
    assert accuracy(model, pixel_size="0.5um") > 93


def test_leaf_shares_count_all_of_a_leafs_pixels():
    marks = np.random.default_rng(0).integers(0, 4, (10, 13)).astype(np.uint16)
    marks[:4, :4] = 0
    shares, folds = _leaf_shares(marks | 2 << 8, 4, 3)
    for y, x in np.ndindex(folds.shape):
        square = marks[4 * y : 4 * y + 4, 4 * x : 4 * x + 4]
        assert shares[y, x] == pytest.approx(np.bincount(square.ravel(), minlength=4)[1:] / square.size)
        assert folds[y, x] == (2 if square.any() else -1)
