"""Training from a few marks in the middles of regions."""

import numpy as np
import pytest
from scipy import ndimage

import gigactf
from gigactf.annotations import open_dataset
from gigactf.features.levels import as_bytes, to_bytes, to_levels
from gigactf.smemm.novelty import _mean_distances
from gigactf.sources import Pixels
from gigactf.training.committee import window_means
from gigactf.training.survey import Survey
from tests.conftest import limit_steps
from tests.scenes import NAMES, layout, paint, run, scene, write_slide


def discs(truth, count=8, radius=10, seed=0):
    """None touches a border between classes."""
    rng, marks = np.random.default_rng(seed), np.zeros_like(truth)
    rows, columns = np.indices(truth.shape)
    for label in np.unique(truth):
        for y, x in rng.permutation(np.argwhere(ndimage.distance_transform_edt(truth == label) > 2 * radius))[:count]:
            marks[np.hypot(rows - y, columns - x) <= radius] = label
    return marks


@pytest.fixture(scope="module")
def from_marks():
    image, truth = scene((640, 640))
    with pytest.MonkeyPatch.context() as patch:
        limit_steps(patch, 240)
        return gigactf.train(image, discs(truth), classes=NAMES)


def test_borders_that_no_mark_shows_are_found(from_marks):
    image, truth = scene((512, 512), 4, 70)
    found = from_marks.evaluate(image, truth, classes=NAMES)
    assert found["accuracy"] > 94
    assert found["calibration_error"] < 0.05
    assert found["unfamiliar_share"] < 0.01


@pytest.mark.parametrize("label", NAMES)
def test_a_large_pure_region_of_a_known_class_is_familiar(from_marks, label):
    result = from_marks.label(paint(np.full((768, 768), label), 5))
    assert (result.labels == label).mean().compute() > 0.99
    assert (result.confidence == 0).mean().compute() < 0.01


def test_a_thin_stroke_of_ink_is_flagged_and_the_glass_around_it_is_not(from_marks):
    image = paint(np.ones((768, 768), np.uint8), 5)
    image[400:432] = (40, 150, 110)
    result = from_marks.label(image)
    flagged, scale = result.confidence.compute() == 0, int(result.label_scale)
    assert flagged[400 // scale : 432 // scale].all()
    assert flagged.mean() < 2 * 32 / 768


@pytest.mark.parametrize("side", [300, 1100])
def test_a_shape_is_held_out_whole_and_each_fold_has_each_class(side):
    truth = layout((side, side), 1, 90)
    marks = discs(truth, 12, 5)
    survey = Survey(open_dataset(paint(truth), marks).examples, [1], 5)
    folds = survey.sites[0].folding.at(np.arange(side), np.arange(side))
    assert survey.unit == "shapes"
    for label in NAMES:
        shapes, count = ndimage.label(marks == label, np.ones((3, 3)))
        own = [set(folds[shapes == number].tolist()) for number in range(1, count + 1)]
        assert all(len(found) == 1 for found in own)
        assert set().union(*own) == set(range(5))


def test_marks_that_the_pixels_do_not_predict_validate_at_chance(monkeypatch):
    """Each disc has a tint of its own, by which a model that had seen any part of it would know it."""
    limit_steps(monkeypatch, 120)
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (16, 16, 3), np.uint8).repeat(24, 0).repeat(24, 1)
    marks = np.kron(rng.integers(1, 3, (16, 16)), np.pad(np.ones((12, 12), int), 6)).astype(np.uint8)
    assert gigactf.train(image, marks, classes={1: "a", 2: "b"}, leaf=4).training["validation"]["accuracy"] < 68


def test_a_class_of_one_shape_is_named_and_no_overall_score_hides_it(tmp_path, briefly):
    image, truth = scene((384, 384))
    marks = np.where(truth == 3, discs(truth, 1), discs(truth))
    inputs = write_slide(tmp_path / "a.tif", image), write_slide(tmp_path / "b.tif", marks, (1,), None)
    printed = run("train", *inputs, "-o", tmp_path / "m").stdout
    assert "Not validated, so there is no overall score: class 3." in printed
    assert "accuracy" not in printed
    assert "marks only" in printed
    assert gigactf.load_model(tmp_path / "m").training["validation"]["not_validated"] == ["class 3"]


def test_a_dense_mask_is_not_taken_for_marks(model):
    assert (model.training["validation"]["marks_only"], model.training["validation"]["held_out"]) == (False, "blocks")


def bands_of(truth, seed):
    """Classes 1 and 2 differ by 12 in a range of 9,000, which is a third of a byte's step."""
    values = np.array([[0] * 6, [1000] * 6, [1012] * 6, [9000, 9500, 8000, 10000, 9900, 9100]])
    return (values[truth] + np.random.default_rng(seed).normal(0, 2, (*truth.shape, 6))).astype(np.float32)


@pytest.fixture(scope="module")
def spectral():
    truth = layout((200, 200), 2, 50)
    with pytest.MonkeyPatch.context() as patch:
        limit_steps(patch, 400)
        return gigactf.train(bands_of(truth, 0), discs(truth, radius=4))


def test_a_road_one_pixel_wide_survives(spectral):
    truth = np.ones((96, 96), np.uint8)
    truth[41], truth[:, 70], truth[np.diag_indices(96)] = 3, 3, 3
    given = spectral.label(bands_of(truth, 1)).labels.compute()
    assert ((given == 3) == (truth == 3))[truth == 3].mean() > 0.95
    assert (given == 3).sum() < 1.1 * (truth == 3).sum()


def test_a_pixel_that_lacks_some_bands_is_labelled_from_the_others(spectral):
    truth = layout((128, 128), 7, 40)
    image = bands_of(truth, 1)
    image[:64, :, 2] = image[100:, :, :] = np.nan
    given = spectral.label(image).labels.compute()
    assert ((given == 3) == (truth == 3))[:64].mean() > 0.97
    assert given[:100].all()
    assert not given[100:].any()


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32", "float64", "int32"])
def test_levels_keep_what_bytes_lose_and_narrow_to_the_same_bytes(dtype):
    tone = np.array([[1000], [5096], [2000]], np.float32)
    data = np.arange(0, 9000).astype(dtype).reshape(90, 100, 1)
    levels = to_levels(Pixels(data), tone).data
    assert (np.diff(levels.ravel().astype(int)) == 1).all()
    assert np.abs(as_bytes(levels).astype(int) - to_bytes(Pixels(data), tone[:2]).data).max() <= 1


@pytest.mark.parametrize("power", [1, 2])
def test_window_means_equal_direct_ones(power):
    rng = np.random.default_rng(power)
    covered = rng.random((9, 11)) < 0.8
    grid = rng.integers(0, 256, (9, 11, 5), np.uint8) * covered[..., None]
    found = window_means(grid, covered, 2, power)
    for y, x in np.ndindex(covered.shape):
        around = np.s_[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3]
        expected = np.mean(grid[around][covered[around]].astype(float) ** power, 0) ** (1 / power)
        assert np.abs(found[y, x] - expected).max() <= 0.501


@pytest.mark.parametrize("enough", [0.0, 3.0])
def test_distances_to_prototypes_are_exact_wherever_they_are_too_far(enough):
    rng = np.random.default_rng(0)
    means, whitening, prototypes = (rng.normal(size=shape).astype(np.float32) for shape in ((200, 4), (4, 4), (4, 9)))
    expected = np.square((means @ whitening)[..., None] - prototypes).sum(1).min(1)
    found = _mean_distances(means, whitening, prototypes, enough)
    assert np.maximum(found, enough) == pytest.approx(np.maximum(expected, enough), rel=1e-4)
