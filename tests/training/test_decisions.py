"""What training decides, on scenes whose classes have one mean colour."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt, gaussian_filter

import gigactf
from gigactf.training import context
from tests.conftest import limit_steps
from tests.scenes import layout, write_slide


@pytest.fixture(autouse=True)
def shortly(monkeypatch):
    limit_steps(monkeypatch, 160)


def grey(values):
    return np.clip(values, 0, 255).astype(np.uint8)[..., None].repeat(3, 2)


def two_classes(side, seed, region):
    return (layout((side, side), seed, region) == 1).astype(np.uint8) + 1


def fine_texture(side, seed=0):
    """A chessboard of pixels against stripes. Both have one histogram of colours, and both average to plain grey."""
    labels, (y, x) = two_classes(side, seed, 260), np.indices((side, side))
    noise = np.random.default_rng(seed).normal(0, 3, labels.shape)
    return grey(128 + 40 * np.where(labels == 1, (x + y) % 2 - 0.5, x % 2 - 0.5) + noise), labels


def coarse_texture(side, seed=0):
    """Blobs about 130 px wide against 40 px, of one contrast, under noise that full resolution only suffers from."""
    labels, rng = two_classes(side, seed, 900), np.random.default_rng(seed)
    small, large = (gaussian_filter(rng.standard_normal((side // 2,) * 2, np.float32), s) for s in (5, 16))
    blobs = np.where(labels[::2, ::2] == 1, small / small.std(), large / large.std()).repeat(2, 0).repeat(2, 1)
    return grey(128 + 12 * blobs + 40 * rng.standard_normal(labels.shape, np.float32)), labels


def rings(side, seed=0):
    """Ground within 40 px of a dark dot is a class of its own, and looks like all other ground."""
    rng = np.random.default_rng(seed)
    distance = distance_transform_edt(rng.random((side, side)) > 1e-4)
    return grey(np.where(distance < 6, 40, 170) + rng.normal(0, 8, distance.shape)), (distance < 40).astype(
        np.uint8
    ) + 1


def test_a_texture_that_overviews_lose_keeps_full_resolution_at_every_effort(monkeypatch):
    monkeypatch.setattr(context, "ENOUGH_FOR_TRIAL", 100)
    model = gigactf.train(*fine_texture(1024))
    assert model.leaf == 16
    assert model.training["scales"]["1"] > model.training["scales"]["2"]
    for effort, least in (("fast", 90), ("balanced", 96)):
        assert model.evaluate(*fine_texture(768, 1), effort=effort)["accuracy"] > least


def test_a_coarse_texture_is_worked_at_a_coarser_scale(monkeypatch):
    monkeypatch.setattr(context, "ENOUGH_FOR_TRIAL", 100)
    model = gigactf.train(*coarse_texture(2560))
    assert model.leaf > 16
    image, truth = coarse_texture(1536, 1)
    assert model.label(image).label_scale == model.leaf / 4
    assert model.evaluate(image, truth)["accuracy"] > 85


def test_classes_that_only_their_surroundings_tell_apart():
    image, truth = rings(768, 1)
    assert np.bincount(truth.ravel()).max() < 0.65 * truth.size
    assert gigactf.train(*rings(1024), leaf=16).evaluate(image, truth)["accuracy"] > 90


def test_where_colour_tells_all_fast_reads_no_full_resolution_and_borders_are_finer_than_leaves(tmp_path):
    def coloured(seed):
        labels = two_classes(1024, seed, 150)
        return grey(90 + 50 * labels + np.random.default_rng(seed).normal(0, 6, labels.shape)), labels

    image, truth = coloured(1)
    slide = write_slide(tmp_path / "a.tif", image, microns=None)
    result = gigactf.train(*coloured(0), leaf=16).label(slide, effort="fast").save(tmp_path / "out")
    assert result.summary["pixels_decoded"] < image[..., 0].size / 10
    shares = (truth == 1).reshape(64, 16, 64, 16).mean((1, 3))
    wrong_by_leaf = np.minimum(shares, 1 - shares).mean()
    assert (result.labels.compute() != truth[2::4, 2::4]).mean() < wrong_by_leaf / 2


@pytest.mark.parametrize(("bands", "metres", "scale"), [(3, 0.5, 4), (3, 10, 1), (8, None, 1), (8, 0.5e-6, 4)], ids=str)
def test_medium_resolution_and_many_bands_are_labelled_by_the_pixel(bands, metres, scale, briefly):
    labels = two_classes(832, 0, 300)
    image = gigactf.open_image(np.dstack([labels * np.uint8(60)] * bands), pixel_size=metres)
    assert gigactf.train(image, labels).label(image).label_scale == scale


def test_a_margin_of_glass_changes_no_setting(briefly):
    image, labels = fine_texture(512)
    margin = [(0, 3584), (0, 3584)]
    plain = gigactf.train(image, labels)
    padded = gigactf.train(np.pad(image, [*margin, (0, 0)], constant_values=240), np.pad(labels, margin))
    assert (padded.tree, padded.training["settings"]) == (plain.tree, plain.training["settings"])
