"""What holds for every kind of image."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gigactf.grid import Window
from gigactf.sources import describe, describe_in_words, open_image
from tests.sources.samples import SAMPLES
from tests.sources.writers import read_all

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module", params=SAMPLES)
def sample(request, tmp_path_factory):
    return SAMPLES[request.param](tmp_path_factory.mktemp("sample"))


@pytest.fixture
def source(sample, capfd):
    yield open_image(sample.image, **sample.options)
    assert capfd.readouterr().err == ""


def assert_shows(pixels, sample, window):
    valid = sample.valid[window.slices]
    assert pixels.data.shape == (*window.shape, sample.data.shape[2])
    assert pixels.data.dtype == sample.data.dtype
    assert valid.all() if pixels.valid is None else np.array_equal(pixels.valid, valid)
    error = np.abs(np.subtract(pixels.data, sample.data[window.slices], dtype=np.float32))
    assert error.max(initial=0, where=valid[..., None]) <= sample.tolerance


def test_the_header_is_right(source, sample):
    info = source.info
    assert (*source.shape, len(info.bands)) == sample.data.shape
    assert (info.dtype, len(info.levels), info.striped) == (sample.data.dtype, sample.levels, sample.striped)
    assert info.pixel_size == pytest.approx(sample.pixel_size)
    assert info.nodata or sample.valid.all()
    assert all(200 <= side <= 1024 for level in info.levels for side in level.tile)
    assert json.loads(json.dumps(describe(source)))["width"] == sample.data.shape[1]
    assert info.format in describe_in_words(source)


def test_tiles_read_from_many_threads_make_up_the_image(source, sample):
    whole, tile = Window.of(source.shape), source.info.levels[0].tile
    places = list(whole.tiles(*tile))[::-1] * 2
    with ThreadPoolExecutor(4) as pool:
        for place, pixels in zip(places, pool.map(lambda place: source.read_tile(0, *place), places), strict=True):
            assert_shows(pixels, sample, Window.tile(*place, *tile).clip(whole))
            assert pixels.valid is None or not pixels.valid.all()


def test_each_level_spans_the_image(source, sample):
    for number, (shape, scale, _) in enumerate(source.info.levels):
        assert np.multiply(shape, scale) == pytest.approx(source.shape)
        data, valid = read_all(source, number)
        assert valid.mean() == pytest.approx(sample.valid.mean(), abs=0.01)
        assert data[valid].mean(dtype=float) == pytest.approx(sample.data[sample.valid].mean(dtype=float), rel=0.02)


def test_what_hangs_over_the_edge_is_invalid(source, sample):
    height, width = source.shape
    pixels = source.read(0, Window(height - 20, width - 30, height + 5, width + 7))
    assert_shows(pixels.crop(np.s_[:20, :30]), sample, Window(height - 20, width - 30, height, width))
    assert not pixels.valid[20:].any() and not pixels.valid[:, 30:].any()


def test_a_pickle_is_the_same_image(source, sample):
    message = pickle.dumps(source)
    copy = pickle.loads(message)
    assert (copy.name, copy.stem, copy.info) == (source.name, source.stem, source.info)
    assert copy.fingerprint() == source.fingerprint() != open_image(source, pixel_size=3).fingerprint()
    assert_shows(copy.read(0, Window(3, 5, 60, 70)), sample, Window(3, 5, 60, 70))
    if source.name != "array":
        assert len(message) < 1000
        assert pickle.loads(message) is copy
