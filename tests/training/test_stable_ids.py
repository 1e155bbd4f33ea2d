"""A model that is trained again keeps the ids and colours of its classes."""

import json
from dataclasses import replace

import pytest
import tifffile

import gigactf
from gigactf.api import training
from tests.scenes import refusal, run, scene

IMAGE, LABELS = scene((128, 128), region=50)


@pytest.fixture
def train(model, model_path, tmp_path, monkeypatch):
    """Runs the command over the model of the fixture, with its weights; returns the classes and what it said."""
    monkeypatch.setattr(training, "fit", lambda kind, dataset, *_: replace(model, classes=dataset.classes))
    monkeypatch.setattr("gigactf.cli.printing.model", lambda trained: None)
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    tifffile.imwrite(tmp_path / "mask.tif", LABELS)
    model.save(tmp_path / "old.model")

    def command(labels, output, *options):
        said = run("train", tmp_path / "a.tif", tmp_path / labels, "-o", tmp_path / output, *options).output
        return {c.name: c for c in gigactf.load_model(tmp_path / output).classes}, said

    return command


def write_shapes(path, *names):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [[[x, 0], [x + 30, 0], [x + 30, 90], [x, 90], [x, 0]]]},
            "properties": {"classification": {"name": name}},
        }
        for x, name in zip(range(0, 128, 40), names, strict=False)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def test_ids_and_colours_stay_when_a_class_is_added(model, train, tmp_path):
    write_shapes(tmp_path / "a.geojson", "Pen*", "stroma", "tumour")
    assert train("a.geojson", "fresh.model")[0]["Pen*"].id == 1
    for arguments in (("new.model", "--earlier", tmp_path / "old.model"), ("old.model",)):
        classes, said = train("a.geojson", *arguments)
        assert [classes["stroma"], classes["tumour"]] == model.classes[1:] and classes["Pen*"].id == 4
        assert "2 of the 3 classes keep the ids and colours" in said


def test_a_conflict_is_refused_only_with_a_model_that_was_asked_for(train, tmp_path):
    (tmp_path / "names.json").write_text(json.dumps({1: "tumour", 2: "stroma", 3: "glass"}))
    names = "--classes", tmp_path / "names.json"
    inputs = tmp_path / "a.tif", tmp_path / "mask.tif", "-o", tmp_path / "new.model"
    assert "earlier model" in refusal("train", *inputs, *names, "--earlier", tmp_path / "old.model")
    classes, said = train("mask.tif", "old.model", *names)
    assert classes["tumour"].id == 1 and "other ids or colours" in said


def test_a_model_that_is_merely_replaced_names_no_class(train):
    classes, said = train("mask.tif", "old.model")
    assert list(classes) == ["class 1", "class 2", "class 3"] and "colours" not in said
