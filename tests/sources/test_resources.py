"""What reading costs: imports, decoding, memory and open files."""

import gc
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array
import numpy as np
import psutil
import pytest

from gigactf.grid import Window
from gigactf.sources import handles, open_image, pictures, reader, strips, tiff, tiff_page
from tests.sources.samples import SAMPLES
from tests.sources.writers import noise, read_all, write_tiff


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self, *arguments: calls.append(arguments) or original(self, *arguments))
    return calls


def test_plain_files_import_no_heavy_library(tmp_path):
    paths = [str(SAMPLES[kind](tmp_path).image) for kind in ("tiled", "svs rgb", "png", "jpeg")]
    script = (
        "import sys; from gigactf.sources import open_image\n"
        "for path in sys.argv[1:]: open_image(path).read_tile(0, 0, 0)\n"
        "print(*{'rasterio', 'openslide', 'zarr', 'dask', 'numba', 'fsspec', 'urllib3'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, check=True).stdout.split() == []


def test_each_strip_is_decoded_once_by_all_threads_together(tmp_path, monkeypatch):
    source = open_image(SAMPLES["wide strips"](tmp_path).image)
    decoded = count_calls(monkeypatch, tiff_page.Page, "_read_segment")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda place: source.read_tile(0, *place), list(Window.of(source.shape).tiles(512, 512)) * 2))
    assert sorted(call[0] for call in decoded) == list(range(158))


def test_wide_strips_are_read_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PIECE_BYTES", 1 << 20)
    data = np.broadcast_to(noise(1, 100_000, 1), (300, 100_000, 1))
    source = open_image(write_tiff(tmp_path / "a.tif", data, compression="zstd", rowsperstrip=4))
    tracemalloc.start()
    tile = source.read_tile(0, 0, 195).data
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(tile, data[:, 195 * 512 :])
    assert peak < data.size / 5


def test_old_bands_are_dropped_and_unpacked_again(tmp_path, monkeypatch):
    monkeypatch.setattr(strips, "MAX_BYTES", 3 << 20)
    monkeypatch.setattr(strips, "MIN_ROWS", 512)
    sample = SAMPLES["wide strips"](tmp_path)
    source = open_image(sample.image)
    for _ in range(2):
        np.testing.assert_array_equal(read_all(source)[0], sample.data)
        assert 0 < sum(band.size for band in strips._bands.values()) <= 3 << 20
    del source
    gc.collect()
    assert not strips._bands


def test_one_huge_strip_is_decoded_row_by_row(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "LARGE_BLOCK", 1 << 20)
    data = noise(2100, 1100)
    source = open_image(write_tiff(tmp_path / "a.tif", data, compression="zstd", rowsperstrip=2100))
    assert source.info.striped
    np.testing.assert_array_equal(read_all(source)[0], data)


def test_a_picture_is_decoded_on_first_use_and_not_kept_in_memory(tmp_path, monkeypatch):
    sample = SAMPLES["large progressive jpeg"](tmp_path)
    decoded = count_calls(monkeypatch, pictures.PictureReader, "_decode")
    source = open_image(sample.image)
    assert not decoded
    tracemalloc.start()
    read_all(source)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(decoded) == 1
    assert kept < sample.data.size / 10


@pytest.mark.skipif(os.name != "posix", reason="counts file descriptors")
def test_many_images_hold_few_files_open(tmp_path):
    path = write_tiff(tmp_path / "a.tif", noise(4, 1100), compression="zlib")
    before = psutil.Process().num_fds()
    sources = [open_image(path) for _ in range(200)]
    for source in sources:
        source.read_tile(0, 0, 0)
    assert psutil.Process().num_fds() <= before + handles.MAX_IDLE + strips.MAX_BANDS
    del sources, source
    gc.collect()
    assert psutil.Process().num_fds() <= before


def test_a_dask_array_is_read_without_asking_the_scheduler():
    def scheduler(*arguments, **options):
        raise AssertionError("a task that waits for other tasks can deadlock")

    with dask.config.set(scheduler=scheduler):
        assert (open_image(dask.array.ones((600, 600), chunks=100) + 1).read_tile(0, 0, 0).data == 2).all()
