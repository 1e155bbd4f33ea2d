"""Confidence in the table of `measure`, and probabilities as an export."""

import json

import numpy as np
import pytest
import tifffile

import gigactf
from tests.scenes import refusal, run, scene


@pytest.fixture(scope="module")
def result(model, tmp_path_factory):
    image = scene((384, 384), region=100)[0]
    image[128:256, 128:256] = 200, 0, 0
    return model.label(image, pixel_size=2.0, probabilities=True).save(tmp_path_factory.mktemp("out") / "a")


def test_measure_gives_each_classs_confidence_inside_an_outline(result, tmp_path):
    outline = {"type": "Polygon", "coordinates": [[[50, 0], [200, 0], [200, 300], [50, 300], [50, 0]]]}
    (tmp_path / "a.geojson").write_text(json.dumps(outline))
    labels, confidence = (plane[:300, 50:200].compute() for plane in (result.labels, result.confidence))
    assert (confidence == 0).any()
    for row in gigactf.measure(result, tmp_path / "a.geojson"):
        own = confidence[labels == row["id"]]
        assert row["mean_confidence"] == pytest.approx(own.mean(), abs=0.01)
        assert (row["unfamiliar_pixels"], row["unfamiliar_m2"]) == (np.sum(own == 0), 4 * np.sum(own == 0))
    zones = gigactf.measure(result, margin=10, around="tumour")
    assert sum(row["unfamiliar_pixels"] for row in zones) == sum(row["unfamiliar_pixels"] for row in result.areas())


def test_probabilities_are_exported_only_as_a_tiff(result, tmp_path):
    run("export", result.path, "-o", tmp_path / "p.tif", "--probabilities")
    percents = tifffile.imread(tmp_path / "p.tif")
    assert percents.shape == (96, 96, 3) and (percents.sum(2) == 100).all()
    run("export", result.path, "-o", tmp_path / "p.tif")  # it is known as an unedited export
    assert "write a .tif" in refusal("export", result.path, "-o", tmp_path / "p.gpkg", "--probabilities")
