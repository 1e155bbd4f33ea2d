"""Files that released versions stored must open whole. Those in `stored` are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import gigactf

V1 = Path(__file__).parent / "stored" / "v1"
V2 = V1.with_name("v2")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_version_1_model_labels_as_it_did(preset):
    labels = gigactf.load_model(V1 / f"{preset}.model").label(V1 / "scene.png").labels.compute()
    # Another processor may round a near tie the other way.
    assert (labels != np.asarray(Image.open(V1 / f"{preset}.png"))).sum() <= 1


def test_a_version_1_result_opens_and_exports(tmp_path):
    result = gigactf.open_result(V1 / "result")
    assert (result.labels.compute() == np.asarray(Image.open(V1 / "default.png"))).all()
    assert result.confidence.max().compute() > 90
    assert result.stop_depth.max().compute() == result.summary["depth"]
    assert [row["class"] for row in result.areas()] == ["glass", "stroma", "tumour"]
    gigactf.export_result(result, tmp_path / "a.tif")
    assert (tifffile.imread(tmp_path / "a.tif") == tifffile.imread(V1 / "result" / "labels.tif")).all()


def test_a_version_1_index_answers_queries():
    codebook, pixels = gigactf.load_model(V1 / "default.model").codebook, np.asarray(Image.open(V1 / "scene.png"))
    counts = gigactf.IntegralHistogram.open(V1 / "index.zarr").query(0, 0, *pixels.shape[:2])
    assert (counts == codebook.histogram(gigactf.sources.Pixels(pixels))).all()


def test_a_version_1_model_keeps_its_confidence_and_depths_at_any_effort_and_saved_again(tmp_path):
    gigactf.load_model(V1 / "default.model").save(tmp_path / "a.model")
    result = gigactf.load_model(tmp_path / "a.model").label(V1 / "scene.png", effort="fast").save(tmp_path / "a")
    stored = gigactf.open_result(V1 / "result")
    for plane in ("labels", "confidence", "stop_depth"):
        assert (getattr(result, plane) != getattr(stored, plane)).sum().compute() <= 1


def test_a_version_1_index_still_serves_its_model(tmp_path):
    store = shutil.copytree(V1 / "index.zarr", tmp_path / "index.zarr")
    pixels = np.asarray(Image.open(V1 / "scene.png"))  # it indexes the array, and not the file
    result = gigactf.load_model(V1 / "default.model").label(pixels, index=store).save(tmp_path / "a")
    assert result.summary["pixels_decoded"] == 0
    assert (result.labels.compute() != np.asarray(Image.open(V1 / "default.png"))).sum() <= 1


@pytest.mark.parametrize("effort", ["fast", "balanced", "thorough"])
def test_a_version_2_model_labels_as_it_did(effort):
    labels = gigactf.load_model(V2 / "default.model").label(V1 / "scene.png", effort=effort).labels.compute()
    assert (labels != np.asarray(Image.open(V2 / f"{effort}.png"))).sum() <= 16


def test_a_version_2_result_and_index_open():
    result = gigactf.open_result(V2 / "result")
    assert (result.labels.compute() == np.asarray(Image.open(V2 / "balanced.png"))).all()
    assert (result.summary["labels_per_leaf"], result.label_scale) == (4, 4)
    assert all(row["mean_confidence"] > 50 for row in result.areas())
    counts = gigactf.IntegralHistogram.open(V2 / "index.zarr").query(0, 0, 64, 64)
    assert counts[:64].sum() == 64 * 64
