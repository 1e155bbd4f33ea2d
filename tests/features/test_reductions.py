import numpy as np
import pytest
import tifffile
from PIL import Image

from gigactf import open_image
from gigactf.features import Pyramid, Raster
from gigactf.features.raster import resample, shrink
from gigactf.grid import Window
from gigactf.results.rasters import halve_by_mode
from tests import naive
from tests.scenes import scene, write_slide

TONE = np.array([[0] * 3, [255] * 3], np.float32)


@pytest.mark.parametrize("seed", range(12))
def test_shrinking_gives_the_mean_of_the_covered_pixels(seed):
    rng = np.random.default_rng(seed)
    factor, shape = (2, 4, 3)[seed % 3], rng.integers(1, 50, 2)
    covered = rng.random(shape) < (0.6 if seed % 2 else 1)
    data = rng.integers(0, 256, (*shape, rng.integers(1, 6))).astype(np.uint8) * covered[..., None]
    found = shrink(Raster(data, covered * np.uint8(2) if seed % 2 else None), factor)
    assert (found.data == naive.shrink(data, covered, factor)).all()
    assert ((found.full_cover() > 0) == (naive.shrink(covered[..., None], covered, factor)[..., 0] > 0)).all()


@pytest.mark.parametrize("thirds", [2, 4, 7])
def test_resampling_weighs_by_area(thirds):
    data = np.random.default_rng(thirds).integers(0, 256, (28, 28, 2)).astype(np.uint8)
    edges = np.arange(0, 28 * 3 + 1, thirds) / 3
    fine = data.repeat(3, 0).repeat(3, 1)
    expected = naive.shrink(fine, np.ones(fine.shape[:2], bool), thirds)
    assert np.abs(resample(Raster(data), edges, edges).data.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("seed", range(4))
def test_overviews_of_labels_take_the_commonest_class(seed):
    labels = np.random.default_rng(seed).integers(0, 4, (21, 30)).astype(np.uint8)
    for (y, x), found in np.ndenumerate(halve_by_mode(labels, 0)):
        square = [value for value in labels[2 * y : 2 * y + 2, 2 * x : 2 * x + 2].ravel().tolist() if value]
        assert found == max(square, key=square.count, default=0)


def test_a_reduction_comes_from_the_files_own_level_or_else_from_its_pixels(tmp_path):
    image = scene((1024, 1024))[0]
    stored = Pyramid(open_image(write_slide(tmp_path / "levels.tif", image)), TONE, 1)
    flat = Pyramid(open_image(write_slide(tmp_path / "flat.tif", image, (1,))), TONE, 1)
    first, second = (pyramid.read(16, Window(0, 0, 64, 64)).data.astype(int) for pyramid in (stored, flat))
    assert np.abs(first - second).max() <= 1
    assert stored.pixels_decoded <= 256**2
    assert flat.pixels_decoded == 1024**2


def test_a_level_with_an_inexact_ratio_stays_aligned_at_the_far_corner(tmp_path):
    image = np.zeros((260, 9003, 3), np.uint8)
    image[:, 8800:] = 200
    with tifffile.TiffWriter(tmp_path / "odd.tif") as tiff:
        tiff.write(image, tile=(256, 256), compression="zlib", metadata=None)
        small = np.asarray(Image.fromarray(image).resize((2247, 65), Image.BOX))
        tiff.write(small, tile=(256, 256), subfiletype=1, metadata=None)
    row = Pyramid(open_image(tmp_path / "odd.tif"), TONE, 1).read(4, Window(0, 2048, 65, 2251)).data[30, :, 0]
    assert abs(2048 + np.argmax(row > 100) - 8800 / 4) <= 1


@pytest.mark.parametrize("scale", [1, 2, 1.37, 0.6])
@pytest.mark.parametrize("levels", [(1,), (1, 4), (1, 3)])
def test_patches_give_a_pixel_one_value_in_every_window(tmp_path, monkeypatch, scale, levels):
    """Whatever was read before, and whatever the caches have lost."""
    source = open_image(write_slide(tmp_path / "a.tif", scene((301, 1703))[0], levels))
    monkeypatch.setattr("gigactf.features.pyramid.PATCH_BYTES", 500_000)
    rng, pyramid, whole = np.random.default_rng(0), Pyramid(source, TONE, scale), {}
    for reduction in (1, 2, 4, 8, 16):
        window = Window.of(pyramid.shape).reduced(reduction)
        whole[reduction] = Pyramid(source, TONE, scale).read_patches(reduction, window).data
        assert whole[reduction].shape[:2] == window.shape
        assert np.abs(whole[reduction].mean((0, 1)) - whole[1].mean((0, 1))).max() < 2
    for reduction in rng.choice(list(whole), 25).tolist():
        corners = np.sort(rng.integers(0, whole[reduction].shape[:2], (2, 2)), 0) + np.array([[0], [1]])
        window = Window(*corners.ravel().tolist())
        np.testing.assert_array_equal(pyramid.read_patches(reduction, window).data, whole[reduction][window.slices])
        pyramid.forget(Window(0, 0, 512, 512))
