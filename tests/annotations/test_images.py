"""What the images and the libraries beside the labels bring to a dataset."""

import warnings

import numpy as np
import shapely
from PIL import Image

from gigactf.annotations import open_dataset
from tests.annotations.helpers import blank, feature, geojson, ids, noted, positions, save, stripes
from tests.sources.writers import read_all


def test_a_mask_lies_on_the_picture_as_it_is_shown(tmp_path):
    exif = Image.Exif()
    exif[274] = 3  # upside down
    Image.fromarray(stripes((250, 150, 200), (20, 20, 250))).save(tmp_path / "photo.jpg", exif=exif)
    dataset = open_dataset(tmp_path / "photo.jpg", save(tmp_path / "photo.png", stripes(1, 2)), classes={1: "blue"})
    red = read_all(dataset.examples[0].image)[0][..., 0]
    assert red[ids(dataset) == 1].mean() < 30 < 240 < red[ids(dataset) == 2].mean()
    assert noted(dataset, r"photo\.jpg: it is turned upright")


def test_a_masks_own_notes_are_passed_on(tmp_path):
    exif = Image.Exif()
    exif[274] = 3
    Image.fromarray(stripes(1, 2)).save(tmp_path / "mask.png", exif=exif)
    dataset = open_dataset(blank(), tmp_path / "mask.png")
    np.testing.assert_array_equal(ids(dataset), stripes(2, 1))
    assert noted(dataset, r"mask\.png: it is turned upright")


def test_painting_needs_no_warning_filter(tmp_path, monkeypatch):
    shapes = feature(shapely.box(0, 0, 50, 100), "a"), feature(shapely.Point(99, 0), "b")
    dataset = open_dataset(blank(), geojson(tmp_path / "a.geojson", *shapes))
    with warnings.catch_warnings(action="error"):
        # As when another thread puts its own filters back.
        monkeypatch.setattr(warnings, "simplefilter", lambda *_, **__: None)
        monkeypatch.setattr(warnings, "filterwarnings", lambda *_, **__: None)
        assert np.bincount(positions(dataset).ravel()).tolist() == [4999, 5000, 1]
