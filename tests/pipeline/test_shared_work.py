"""Stores that change between runs, or that two runs or a user share with gigactf."""

import dask.array
import numpy as np
import pytest
import zarr

import gigactf
from gigactf.demo.slide import draw_slide
from gigactf.pipeline.locks import exclusive
from tests.scenes import refusal, scene, write_slide

FIRST, SECOND = (scene((256, 256), seed)[0] for seed in (0, 1))


class Watched:
    """An array-like that nothing vouches for, and that counts the values read from it."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.ndim, self.read = values, values.shape, values.dtype, values.ndim, 0

    def __getitem__(self, key):
        self.read += self.values[key].size
        return self.values[key]


def test_a_zarr_store_that_changed_is_labelled_again(model, tmp_path):
    store = zarr.create_array(tmp_path / "image.zarr", data=FIRST)
    lazy = model.label(dask.array.from_zarr(tmp_path / "image.zarr"))
    lazy.save(tmp_path / "out")
    assert model.label(dask.array.from_zarr(tmp_path / "image.zarr")).fingerprint == lazy.fingerprint
    store[:] = SECOND
    assert np.array_equal(lazy.save(tmp_path / "out").labels.compute(), model.label(SECOND).labels.compute())


def test_an_array_like_is_not_read_until_needed_and_never_taken_for_unchanged(model, tmp_path):
    image = Watched(FIRST)
    lazy = model.label(image)
    assert image.read == 0
    lazy.save(tmp_path / "out")
    image.values = SECOND
    lazy.save(tmp_path / "out")
    assert np.array_equal(lazy.labels.compute(), model.label(SECOND).labels.compute())


def test_a_shared_index_has_one_writer(model, model_path, tmp_path):
    slide, index = write_slide(tmp_path / "a.tif", FIRST), tmp_path / "index.zarr"
    with exclusive(str(index)):
        assert "another run" in refusal("label", model_path, slide, "-o", tmp_path / "out", "--index", index)
        with pytest.raises(gigactf.StoreError, match="another run"):
            model.label(slide, index=index).save(tmp_path / "saved")
    assert not (tmp_path / "out").exists()


def test_an_index_takes_no_array_of_somebody_elses(model, tmp_path):
    zarr.create_array(tmp_path / "theirs" / "preview", data=FIRST)
    with pytest.raises(gigactf.StoreError, match="not an index"):
        model.index(FIRST, tmp_path / "theirs")
    (tmp_path / "browsed").mkdir()
    (tmp_path / "browsed" / "Thumbs.db").write_bytes(b"x")
    model.index(FIRST, tmp_path / "browsed")
    (tmp_path / "browsed" / "zarr.json").unlink()  # as if killed before the header
    model.index(FIRST, tmp_path / "browsed")


def test_the_demo_keeps_annotations_that_were_edited(tmp_path):
    slide = draw_slide(tmp_path, 1024)
    with open(slide.annotations, "a") as file:
        file.write("\n")
    with pytest.raises(gigactf.StoreError, match="edited"):
        draw_slide(tmp_path, 1024)
