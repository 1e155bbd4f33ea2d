"""Confidence by class and overall, and the probabilities of all classes."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
import zarr

import gigactf
from gigactf.export.targets import FILE
from gigactf.grid import Window
from gigactf.results.probabilities import write_probabilities
from gigactf.results.tables import read_csv
from gigactf.smemm.probabilities import class_percents
from tests.scenes import paint, run, scene, write_slide

IMAGE, LABELS = scene((384, 384), region=100)


@pytest.fixture(scope="module")
def stained():
    image = IMAGE.copy()
    image[128:256, 128:256] = 200, 0, 0
    return image


@pytest.fixture(scope="module")
def starred(model):
    return replace(model, classes=[model.classes[0]._replace(name="glass*"), *model.classes[1:]])


def test_ignored_classes_dilute_neither_confidence_nor_the_unfamiliar_share(starred, stained, tmp_path):
    result = starred.label(stained, pixel_size=2.0).save(tmp_path / "out")
    labels, confidence = result.labels.compute(), result.confidence.compute()
    unfamiliar = np.mean(confidence[labels > 1] == 0)
    assert unfamiliar > 0.01
    assert result.summary["mean_confidence"] == pytest.approx(confidence[labels > 1].mean(), abs=0.01)
    assert result.summary["unfamiliar_share"] == pytest.approx(unfamiliar, abs=1e-5)
    assert starred.evaluate(stained, LABELS)["unfamiliar_share"] == pytest.approx(unfamiliar, abs=1e-5)
    for row in result.areas():
        own = confidence[labels == row["id"]]
        assert row["mean_confidence"] == pytest.approx(own.mean(), abs=0.01)
        assert (row["unfamiliar_pixels"], row["unfamiliar_m2"]) == (np.sum(own == 0), 4 * np.sum(own == 0))


def test_the_table_has_them_by_class_and_the_report_ranks_by_them(starred, stained, tmp_path):
    images = {"bare": paint(np.ones((128, 128), np.uint8)), "clean": IMAGE, "stained": stained}
    starred.label_all(
        [write_slide(tmp_path / f"{stem}.tif", image) for stem, image in images.items()], tmp_path / "out"
    )
    page = (tmp_path / "out" / "report.html").read_text()
    assert sorted(images, key=lambda stem: page.index(f">{stem}<")) == ["stained", "clean", "bare"]
    table = [row for row in read_csv(str(tmp_path / "out" / "areas.csv")) if row["image"] == "stained"]
    for row, expected in zip(table, gigactf.open_result(tmp_path / "out" / "stained").areas(), strict=True):
        assert float(row["mean_confidence"]) == expected["mean_confidence"]
        assert float(row["unfamiliar_mm2"]) == pytest.approx(expected["unfamiliar_pixels"] * 0.0005**2)


def test_no_data_under_a_label_has_no_confidence(model, stained, tmp_path):
    """Labels of 4 px, of which a row in four is no-data."""
    coarse = replace(model, coarsening=4)
    image = stained.repeat(4, 0).repeat(4, 1)
    holes = np.zeros(image.shape, bool)
    holes[::4] = True
    result = coarse.label(np.ma.masked_array(image, holes)).save(tmp_path / "out")
    confidence = result.confidence.compute()
    assert sum(row["pixels"] for row in result.areas()) < 0.8 * image[..., 0].size
    assert result.summary["mean_confidence"] == pytest.approx(confidence.mean(), abs=0.1)
    assert result.summary["unfamiliar_share"] == pytest.approx(np.mean(confidence == 0), abs=1e-3)


def test_the_best_class_has_its_calibrated_chance_and_the_others_share_the_rest():
    confidences = np.array([[0.1, 0.6, 0.3], [1.0, 0.0, 0.0], [0.2, 0.2, 0.5]])
    found = class_percents(confidences, np.array([1, 0, 2], np.uint8), np.array([80, 90, 99], np.uint8))
    assert found[:2].tolist() == [[5, 80, 15], [90, 5, 5]] and found[2].sum() == 100


def test_probabilities_are_stored_on_request_and_change_no_label(model, model_path, tmp_path):
    slide = write_slide(tmp_path / "a.tif", scene((301, 1203))[0])
    run("label", model_path, slide, "-o", tmp_path / "plain")
    run("label", model_path, slide, "-o", tmp_path / "full", "--probabilities")
    plain, full = (gigactf.open_result(tmp_path / name / "a") for name in ("plain", "full"))
    assert not (tmp_path / "plain" / "a" / "probabilities.zarr").exists()
    assert np.array_equal(plain.labels.compute(), full.labels.compute()) and np.array_equal(
        plain.confidence.compute(), full.confidence.compute()
    )
    percents, side = zarr.open_array(tmp_path / "full" / "a" / "probabilities.zarr")[:], full.labels_per_leaf
    confidence = full.confidence.compute()[::side, ::side]
    assert percents.shape == (*confidence.shape, 3) and (percents.sum(2) == 100).all()
    assert np.array_equal(percents.max(2)[confidence > 50], confidence[confidence > 50])
    assert np.mean(percents.argmax(2) + 1 == full.labels.compute()[::side, ::side]) > 0.95

    part = model.label(slide, region=(1001, 50, 100, 60), probabilities=True).save(tmp_path / "part")
    inside, stored = (
        Window(50, 1001, 110, 1101).reduced(side),
        part.plane("probabilities").read(Window.of(confidence.shape)),
    )
    assert np.array_equal(stored[inside.slices], percents[inside.slices]) and stored.sum() == 100 * inside.area


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_probabilities_make_a_tiff_with_a_band_for_each_class(model, tmp_path):
    image, path = scene((301, 1203))[0], str(tmp_path / "p.tif")
    result = model.label(image, region=(0, 0, 1100, 301), probabilities=True).save(tmp_path / "out")
    percents = zarr.open_array(tmp_path / "out" / "probabilities.zarr")[:]
    percents[:, 275:] = 255
    for classes, frame in ((model.classes, Window.of(image.shape)), (model.classes[2:], Window(40, 80, 240, 1180))):
        write_probabilities(path, FILE, result, classes, frame)
        with rasterio.open(path) as file:
            assert file.descriptions == tuple(c.name for c in classes) and file.nodata == 255
            assert np.array_equal(
                file.read().transpose(1, 2, 0), percents[frame.reduced(4).slices][..., -len(classes) :]
            )
    with pytest.raises(gigactf.GigactfError, match="again with --probabilities"):
        write_probabilities(path, FILE, model.label(IMAGE).save(tmp_path / "plain"), model.classes, frame)
