import os
import pickle
import shutil

import dask.array
import pytest

from gigactf.errors import ImageError
from gigactf.sources import open_image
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


def test_a_worker_never_reads_a_changed_file_as_the_old_one(tmp_path):
    path = write_tiff(tmp_path / "a.tif", noise(8, 8))
    message = pickle.dumps(open_image(path))
    write_tiff(path, noise(9, 9))
    stale = pickle.loads(message)  # a scheduler does this much, and need not see the file
    with pytest.raises(ImageError, match="changed"):
        stale.read_tile(0, 0, 0)
    assert pickle.loads(pickle.dumps(open_image(path))).shape == (9, 9)
