"""Files that other people's scanners and programs wrote, against the libraries that their users trust."""

import numpy as np
import openslide
import pytest
import rasterio
import tifffile

from gigactf.grid import Window
from gigactf.sources import find_images, open_image
from tests.shared_data import DATA, needs_data
from tests.sources.writers import read_all

pytestmark = needs_data


def images(*patterns):
    found = [path for pattern in patterns for folder in sorted(DATA.glob(pattern)) for path in find_images(folder)]
    return [pytest.param(path, id=path[len(str(DATA)) + 1 :]) for path in found]


def corners(shape):
    whole = Window.of(shape)
    return {
        Window(y, x, y + 700, x + 700).clip(whole) for y, x in ((0, 0), np.maximum(np.subtract(shape, 700), 0).tolist())
    }


@pytest.mark.parametrize("path", images("slides"))
def test_slides_equal_openslide(path):
    source, slide = open_image(path), openslide.OpenSlide(path)
    assert [level.shape[::-1] for level in source.info.levels] == list(slide.level_dimensions)
    if "openslide.mpp-x" in slide.properties and slide.properties["openslide.vendor"] != "generic-tiff":
        assert source.info.pixel_size == pytest.approx(float(slide.properties["openslide.mpp-x"]) * 1e-6, rel=0.01)
    for number, level in enumerate(source.info.levels):
        # Away from the corner, OpenSlide resamples a level whose scale is not whole.
        for window in (w for w in corners(level.shape) if number == 0 or w[:2] == (0, 0)):
            expected = np.asarray(slide.read_region((window.x0, window.y0), number, window.shape[::-1]))
            data, valid = source.read(number, window)
            assert valid is None
            np.testing.assert_array_equal(data, expected[..., :3])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("path", images("geotiffs/*", "gis/*"))
def test_maps_equal_rasterio(path):
    source = open_image(path, palette=False)
    for number, level in enumerate(source.info.levels):
        with rasterio.open(path, **({"overview_level": number - 1} if number else {})) as dataset:
            assert level.shape == dataset.shape
            if number == 0:
                assert len(source.info.levels) == 1 + len(dataset.overviews(1))
                assert source.info.geo.transform == dataset.transform[:6] if source.info.geo else not dataset.crs
            for window in corners(level.shape):
                data, valid = source.read(number, window)
                valid = np.ones(window.shape, bool) if valid is None else valid
                area = (window.y0, window.y1), (window.x0, window.x1)
                expected = dataset.read(window=area).transpose(1, 2, 0)[..., : len(source.info.bands)]
                np.testing.assert_array_equal(valid, dataset.dataset_mask(window=area) > 0)
                if source.info.details.get("compression") == "JPEG":
                    # GDAL's JPEG library enlarges the colour planes in another way, which shows at sharp edges.
                    # A tiny overview is all edges, so the exact check is against tifffile.
                    assert number > 0 or np.abs(data.astype(int) - expected).mean() < 3
                    np.testing.assert_array_equal(data, tifffile.imread(path, level=number)[window.slices])
                else:
                    np.testing.assert_array_equal(data[valid], expected[valid])


@pytest.mark.parametrize("name", ["tiles", "mosaic_made_here.vrt"])
def test_a_hundred_tiles_equal_their_whole(name):
    folder = DATA / "gis" / "spacenet-100-tiles"
    mosaic, whole = open_image(folder / name, mosaic=True), open_image(folder / "sample_geotiff.tif")
    for ours, expected in zip(read_all(mosaic), read_all(whole), strict=True):
        np.testing.assert_array_equal(ours, expected)
    assert mosaic.info.geo.transform == whole.info.geo.transform
    assert mosaic.info.pixel_size == whole.info.pixel_size == 0.5


def test_overlapping_scenes_equal_their_whole():
    mosaic = open_image(DATA / "gis" / "landsat-rgb-4-tiles", mosaic=True)
    whole = open_image(DATA / "geotiffs" / "rasterio" / "rgb_deflate.tif")
    for ours, expected in zip(read_all(mosaic), read_all(whole), strict=True):
        np.testing.assert_array_equal(ours, expected)


def test_a_slide_without_a_pixel_size_has_none():
    assert open_image(DATA / "slides" / "tcga-cr-7395-01a-01-ts1.svs").info.pixel_size is None
