import hashlib
import os
import pickle
import shutil
import struct

import dask.array
import numpy as np
import pytest
import zarr

from gigactf.errors import ImageError
from gigactf.sources import arrays, open_image
from tests.scenes import scene
from tests.sources.samples import SAMPLES
from tests.sources.writers import noise, shifted, write_raster, write_tiff


@pytest.mark.parametrize("kind", ["msk and ovr", "vrt of tiles", "mosaic", "ome-zarr 0.5", "mrxs"])
def test_the_folder_does_not_matter(tmp_path, monkeypatch, kind):
    (tmp_path / "here").mkdir()
    sample = SAMPLES[kind](tmp_path / "here")
    monkeypatch.chdir(shutil.copytree(tmp_path / "here", tmp_path / "there"))
    moved = open_image(sample.image.relative_to(tmp_path / "here"), **sample.options)
    assert moved.fingerprint() == open_image(sample.image, **sample.options).fingerprint()


@pytest.mark.parametrize("side", [20, 700])
def test_files_of_one_size_and_time_differ(tmp_path, side):
    paths = [write_tiff(tmp_path / f"{seed}.tif", noise(side, side, seed=seed)) for seed in range(2)]
    for path in paths:
        os.utime(path, (0, 0))
    assert open_image(paths[0]).fingerprint() != open_image(paths[1]).fingerprint()


@pytest.mark.parametrize(
    ("kind", "changed"),
    [
        ("tiled", "a.tif"),
        ("msk and ovr", "a.tif.msk"),
        ("vrt of tiles", "bottom.tif"),
        ("mosaic", "1.tif"),
        ("list of bands", "scene_B9.tif"),
        ("mrxs", "a/Data0000.dat"),
        ("dicom", "a/1.2.3.2.dcm"),
        ("ome-zarr 0.5", "a.ome.zarr/0/c/0/0/0/0"),
    ],
)
def test_a_change_to_any_of_its_files_shows(tmp_path, kind, changed):
    sample = SAMPLES[kind](tmp_path)
    source = open_image(sample.image, **sample.options)
    before = source.fingerprint()
    os.utime(tmp_path / changed, (0, 0))
    assert source.fingerprint() != before


def test_a_file_added_to_a_mosaic_shows(tmp_path):
    write_raster(tmp_path / "a.tif", noise(8, 8))
    source = open_image(tmp_path, mosaic=True)
    before = source.fingerprint()
    write_raster(tmp_path / "b.tif", noise(8, 8), **shifted(0, 8))
    assert source.fingerprint() != before


def test_arrays_go_by_content():
    data, other = noise(), noise()
    other[-1, -1, -1] += 1
    for wrap in (lambda array: array, dask.array.from_array):
        first, same, different = (open_image(wrap(array)).fingerprint() for array in (data, data.copy(), other))
        assert first == same != different


@pytest.mark.parametrize(
    "wrap", [zarr.open_array, dask.array.from_zarr, lambda path: dask.array.from_zarr(path)[..., ::-1] + 1]
)
def test_one_changed_pixel_of_a_zarr_store_shows(tmp_path, wrap):
    store = zarr.create_array(tmp_path, data=noise(), chunks=(32, 32, 3))
    for chunk in tmp_path.rglob("*"):
        os.utime(chunk, (0, 0))  # a file's time is coarser than this test is fast
    source = open_image(wrap(str(tmp_path)))
    before = source.fingerprint()
    assert open_image(wrap(str(tmp_path))).fingerprint() == before
    store[200, 300] = 0
    assert source.fingerprint() == open_image(wrap(str(tmp_path))).fingerprint() != before


def test_saving_again_after_the_store_changed_gives_the_new_labels(tmp_path, model):
    store = zarr.create_array(tmp_path / "a.zarr", data=scene((256, 256))[0], chunks=(64, 64, 3))
    result = model.label(dask.array.from_zarr(str(tmp_path / "a.zarr")))
    first = result.save(tmp_path / "out").areas()
    store[:] = scene((256, 256), seed=5)[0]
    assert first != result.save(tmp_path / "out").areas() == model.label(store[:]).areas()


class Unread:
    shape, ndim, dtype = (300, 420, 3), 3, np.dtype("u1")

    def __getitem__(self, slices):
        assert not noise()[slices].size
        return noise()[slices]


def unread_task():
    raise AssertionError("it was computed")


@pytest.mark.parametrize(
    "make",
    [
        Unread,
        lambda: dask.array.from_array(Unread(), name="same"),
        lambda: dask.array.from_delayed(dask.delayed(unread_task, pure=True)(), Unread.shape, "u1"),
    ],
)
def test_an_array_that_nothing_vouches_for_is_neither_read_nor_taken_for_unchanged(make):
    array = make()
    source = open_image(array)
    assert source.fingerprint() == pickle.loads(pickle.dumps(source)).fingerprint()
    assert len({each.fingerprint() for each in (source, source.anew(), open_image(array))}) == 3


def test_a_memory_map_goes_by_its_file_and_its_place_in_it(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", noise())
    monkeypatch.setattr(arrays.ArrayReader, "read", None)

    def fingerprint(rows):
        return open_image(np.load(tmp_path / "a.npy", mmap_mode="r")[rows : rows + 100]).fingerprint()

    before = fingerprint(0)
    assert before == fingerprint(0) != fingerprint(1)
    os.utime(tmp_path / "a.npy", (0, 0))
    assert fingerprint(0) != before


def test_an_ordinary_file_keeps_the_fingerprint_that_stored_results_hold(tmp_path):
    path = tmp_path / "a.bmp"
    path.write_bytes(b"BM" + struct.pack("<I4xIIiiHH24x", 58, 54, 40, 1, 1, 1, 24) + b"abc\0")
    os.utime(path, (0, 0))
    expected = hashlib.sha256(b"(None, None, True, False)58 0" + path.read_bytes()).hexdigest()[:32]
    assert open_image(path).fingerprint() == expected


def test_a_worker_never_reads_a_changed_file_as_the_old_one(tmp_path):
    path = write_tiff(tmp_path / "a.tif", noise(8, 8))
    message = pickle.dumps(open_image(path))
    write_tiff(path, noise(9, 9))
    stale = pickle.loads(message)  # a scheduler does this much, and need not see the file
    with pytest.raises(ImageError, match="changed"):
        stale.read_tile(0, 0, 0)
    assert pickle.loads(pickle.dumps(open_image(path))).shape == (9, 9)
