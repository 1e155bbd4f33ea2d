"""Pixels that lack only some bands."""

import numpy as np
import pytest

from gigactf.grid import Window
from gigactf.sources import open_image
from gigactf.sources.base import assemble
from tests.sources.writers import noise, read_all, shifted, write_raster


def with_gaps(source, level=0):
    """Floats, with NaN in all bands of an invalid pixel."""
    shape, _, tile = source.info.levels[level]
    blank = np.empty((0, 0, len(source.info.bands)), np.float32)
    data, valid = assemble(Window.of(shape), shape, tile, lambda *at: source.read_tile_with_gaps(level, *at), blank)
    assert not np.isnan(data if valid is None else data[valid]).all(axis=-1).any()
    return data if valid is None else np.where(valid[..., None], data, np.nan)


def holed(dtype, value, shape=(40, 60)):
    """Stored values and what they mean: rows that lack one band, two bands and all."""
    data = noise(*shape, dtype=dtype)
    missing = np.zeros(data.shape, bool)
    missing[2:5, :, 0] = missing[-9:-6, 7:, 1:] = missing[20:23, 5:30] = True
    return np.where(missing, value, data).astype(dtype), np.where(missing, np.nan, data)


def write_separate(path, shape, bands, dtype="UInt16"):
    """A VRT with a band for each (file, band number, width, no-data value)."""
    body = ""
    for name, number, width, nodata in bands:
        area = f'xOff="0" yOff="0" xSize="{width}" ySize="{shape[0]}"'
        body += f'<VRTRasterBand dataType="{dtype}">' + f"<NoDataValue>{nodata}</NoDataValue>" * (nodata is not None)
        body += f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename><SourceBand>{number}'
        body += f"</SourceBand><SrcRect {area}/><DstRect {area}/></SimpleSource></VRTRasterBand>"
    path.write_text(f'<VRTDataset rasterXSize="{shape[1]}" rasterYSize="{shape[0]}">{body}</VRTDataset>')
    return path


@pytest.mark.parametrize(("dtype", "value"), [("int16", -9999), ("uint16", 0), ("float32", np.nan), ("float32", -1)])
@pytest.mark.parametrize("layout", ["file", "mosaic", "band files", "masked array"])
def test_a_missing_value_is_a_gap_in_its_band(tmp_path, layout, dtype, value):
    data, expected = holed(dtype, value)
    if layout == "file":
        image = write_raster(tmp_path / "a.tif", data, nodata=value)
    elif layout == "mosaic":
        image = [
            write_raster(tmp_path / f"{x}.tif", data[:, x : x + 30], nodata=value, **shifted(0, x)) for x in (0, 30)
        ]
    elif layout == "band files":
        image = [write_raster(tmp_path / f"{n}.tif", data[..., [n]], nodata=value) for n in range(3)]
    else:
        image = np.ma.array(data, mask=np.isnan(expected))
    source = open_image(image, mosaic=layout == "mosaic")
    np.testing.assert_array_equal(with_gaps(source), expected)
    np.testing.assert_array_equal(with_gaps(open_image(source, bands=[3, 2])), expected[..., [2, 1]])
    if value != 0:
        np.testing.assert_array_equal(read_all(source)[1], np.isfinite(expected).all(axis=2))


def test_scale_and_offset_apply_beside_gaps(tmp_path):
    def scale(dataset):
        dataset.scales, dataset.offsets = (0.5, 1, 2), (1, 0, -3)

    data, expected = holed("int16", -1)
    source = open_image(write_raster(tmp_path / "a.tif", data, scale, nodata=-1))
    np.testing.assert_array_equal(with_gaps(source), expected * (0.5, 1, 2) + (1, 0, -3))


def test_a_tile_without_gaps_keeps_its_type_and_a_pure_colour_is_no_gap(tmp_path):
    for dtype, blank in (("uint16", np.s_[:3]), ("uint8", np.s_[:3, :, 1:])):
        data = noise(8, 8, dtype=dtype)
        data[blank] = 0
        source = open_image(write_raster(tmp_path / "a.tif", data, nodata=0))
        found, plain = source.read_tile_with_gaps(0, 0, 0), source.read_tile(0, 0, 0)
        assert found.data.dtype == dtype
        np.testing.assert_equal(tuple(found), tuple(plain))


def test_a_mask_hides_a_pixel_with_gaps(tmp_path):
    data, expected = holed("float32", np.nan)
    shown = np.ones(data.shape[:2], bool)
    shown[:, :9], expected[:, :9] = False, np.nan
    source = open_image(write_raster(tmp_path / "a.tif", data, lambda dataset: dataset.write_mask(shown)))
    np.testing.assert_array_equal(with_gaps(source), expected)


def test_values_by_band_in_a_vrt_of_strips(tmp_path):
    data, expected = holed("uint16", (1000, 2000, 3000), (600, 1100))
    write_raster(tmp_path / "a.tif", data, compress="deflate", zlevel=1, blockysize=100)
    path = write_separate(tmp_path / "a.vrt", data.shape, [("a.tif", n, 1100, 1000 * n) for n in (1, 2, 3)])
    source = open_image(path)
    assert source.info.striped
    np.testing.assert_array_equal(with_gaps(source), expected)
    np.testing.assert_array_equal(read_all(source)[1], np.isfinite(expected).all(axis=2))


def test_a_band_of_a_vrt_that_ends_short(tmp_path):
    data = noise(8, 20, 2, "uint16")
    write_raster(tmp_path / "a.tif", data)
    path = write_separate(tmp_path / "a.vrt", data.shape, [("a.tif", 1, 20, None), ("a.tif", 2, 12, None)])
    expected = data.astype(float)
    expected[:, 12:, 1] = np.nan
    np.testing.assert_array_equal(with_gaps(open_image(path)), expected)


def test_a_dem_alone_makes_no_pixel(tmp_path):
    data, expected = holed("int16", -1)
    files = [write_raster(tmp_path / f"{n}.tif", data[..., [n]], nodata=-1) for n in range(3)]
    dem = write_raster(tmp_path / "dem.tif", np.full((80, 99, 1), 7, "int16"), **shifted(-9, -9))
    heights = np.where(np.isnan(expected).all(axis=2), np.nan, 7)
    np.testing.assert_array_equal(with_gaps(open_image([*files, dem])), np.dstack([expected, heights]))


def test_in_a_mosaic_a_whole_pixel_wins_and_then_one_with_gaps(tmp_path):
    under, over = np.full((4, 3, 2), 1, "int16"), np.full((4, 3, 2), 2, "int16")
    over[0, :, 0] = under[1:3, :, 0] = over[1] = over[2, :, 1] = -1
    write_raster(tmp_path / "a.tif", under, nodata=-1)
    write_raster(tmp_path / "b.tif", over, nodata=-1, **shifted(0, 2))
    found = with_gaps(open_image(tmp_path, mosaic=True))[:, 2]
    np.testing.assert_array_equal(found, [[1, 1], [np.nan, 1], [2, np.nan], [2, 2]])
