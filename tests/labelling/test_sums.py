"""The kernels that turn labels into areas and into labels.tif."""

import numpy as np
import pytest
import tifffile

from gigactf.classes import LabelClass
from gigactf.features.pyramid import scaled_shape
from gigactf.grid import Window
from gigactf.results.areas import PixelAreas, tally
from gigactf.results.rasters import halve_by_mode, write_labels


@pytest.mark.parametrize("scale", [1, 4, 2.7, 0.5])
@pytest.mark.parametrize("classes", [2, 255])
@pytest.mark.parametrize("columns", [1, 2, 300])
def test_the_tally_equals_a_sum_over_labels(scale, classes, columns):
    """The window ends at the image's corner, which cuts its last row and column."""
    rng, shape = np.random.default_rng(columns), (101, 1303)
    bottom, right = scaled_shape(shape, scale)
    window, areas = Window(bottom - 9, right - columns, bottom, right), PixelAreas(shape, np.array([[1.0, 1], [3, 3]]))
    positions = rng.integers(0, classes + 1, window.shape).astype(np.uint8)
    positions[0], confidence = classes, rng.choice(np.uint8([0, 1, 57, 100]), window.shape)
    expected = np.zeros((6, classes + 1))
    for (y, x), position in np.ndenumerate(positions):
        top, left = (window.y0 + y) * scale, (window.x0 + x) * scale
        height, width, percent = min(scale, shape[0] - top), min(scale, shape[1] - left), int(confidence[y, x])
        each = 1 + 2 * (top + height / 2) / shape[0]
        expected[:, position] += (
            1,
            *(height * width * np.array([1, each, percent, percent == 0, each * (percent == 0)])),
        )
    found = tally(positions, confidence, window, scale, shape, areas, classes)
    np.testing.assert_allclose(list(vars(found).values()), expected[:, 1:])


@pytest.mark.parametrize("shape", [(1, 1), (256, 256), (257, 3), (1025, 2051), (2300, 700), (5, 17_001)])
@pytest.mark.parametrize(("ids", "nodata", "dtype"), [((1, 2, 3), 0, np.uint8), ((0, 7, 300), 65535, np.uint16)])
def test_each_overview_of_the_tiff_halves_the_one_before(tmp_path, shape, ids, nodata, dtype):
    """Some tiles are plain, and some are so but for one label."""
    rng, values = np.random.default_rng(0), np.array([nodata, *ids], dtype)
    labels = rng.choice(values, Window.of(shape).reduced(600).shape).repeat(600, 0).repeat(600, 1)
    labels = labels[: shape[0], : shape[1]].copy()
    labels[255::512, 255::768] = ids[0]
    labels[-90:, -1500:] = rng.choice(values, labels[-90:, -1500:].shape)
    classes = [LabelClass(own, str(own), (9, 9, 9)) for own in ids]
    write_labels(str(tmp_path / "a.tif"), lambda window: labels[window.slices], shape, classes, nodata, {})
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert [max(page.shape) <= 256 for page in tiff.pages] == [False] * (len(tiff.pages) - 1) + [True]
        expected = labels
        for page in tiff.pages:
            np.testing.assert_array_equal(page.asarray().reshape(expected.shape), expected)
            expected = halve_by_mode(expected, nodata)
