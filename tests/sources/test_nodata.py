"""Which pixels are no-data."""

import numpy as np
import pytest
import rasterio
import tifffile
from scipy import ndimage

from gigactf.errors import GigactfError
from gigactf.grid import Window
from gigactf.sources import open_image
from tests.sources import slide_writers
from tests.sources.writers import noise, read_all, set_tags, shifted, spans, write_raster, write_tiff, write_vrt


def collared(height=128, width=128, bands=3):
    data = noise(height, width, bands, "uint16")
    data[:, :32] = data[60:70, 60:70] = 0  # a border, and a black lake
    return data


def test_a_collar_is_no_data_and_a_black_lake_is_not(tmp_path):
    path = write_raster(tmp_path / "a.tif", collared())
    source = open_image(path)
    valid = read_all(source)[1]
    assert not valid[:, :32].any() and valid[:, 32:].all()
    assert "--nodata" in source.info.notes[0] and "border" in source.info.nodata
    assert read_all(open_image(path, nodata="none"))[1].all()
    assert not read_all(open_image(path, nodata=0))[1][65, 65]
    assert read_all(open_image(path, palette=False))[1].all()
    assert read_all(open_image(write_tiff(tmp_path / "no map.tif", collared())))[1].all()


@pytest.mark.parametrize("layout", [{"tiled": True}, {"compress": "zstd"}])
def test_a_collar_is_traced_across_tiles(tmp_path, layout):
    blots = np.random.default_rng(0).random((65, 75)) < 0.52
    zero = blots.repeat(20, 0).repeat(20, 1)
    zero[:20, :20] = zero[500:1050, 500:1050] = True
    data = noise(*zero.shape) * ~zero[..., None]
    source = open_image(write_raster(tmp_path / "a.tif", data, lambda d: d.build_overviews([2]), **layout))
    expected = ndimage.binary_fill_holes(~zero)
    assert (expected & zero).any()
    window = Window(300, 310, 700, 900)
    np.testing.assert_array_equal(source.read(0, window).valid, expected[window.slices])
    np.testing.assert_array_equal(read_all(source)[1], expected)
    np.testing.assert_array_equal(read_all(source, 1)[1], expected[::2, ::2])


def test_a_dark_pixel_at_the_edge_is_no_collar(tmp_path):
    data = noise()
    data[0, :3] = 0
    source = open_image(write_raster(tmp_path / "a.tif", data))
    assert read_all(source)[1].all() and not source.info.notes


def test_a_collar_does_not_hide_its_neighbour(tmp_path):
    under = noise(128, 128, dtype="uint16", seed=1)
    write_raster(tmp_path / "a.tif", under)
    write_raster(tmp_path / "b.tif", collared(), **shifted(0, 96))
    source = open_image(tmp_path, mosaic=True)
    data, valid = read_all(source)
    assert valid.all() and np.array_equal(data[:, :128], under)
    assert "b.tif" in source.info.notes[0]
    assert not read_all(open_image(tmp_path, mosaic=True, nodata="none"))[0][5, 100].any()


def test_band_files_share_a_collar_and_one_band_of_zeros_is_none(tmp_path):
    for number in range(2):
        write_raster(tmp_path / f"B{number}.tif", collared()[..., [number]])
    write_raster(tmp_path / "dem.tif", noise(100, 100, 1), **shifted(-10, -10, 2))
    assert read_all(open_image(tmp_path, mosaic=True))[1].mean() == 0.75
    write_raster(tmp_path / "B1.tif", noise(128, 128, 1))
    assert read_all(open_image(tmp_path, mosaic=True))[1].all()


def test_the_option_overrides_the_files_value(tmp_path):
    data = np.array([[[1], [2]]], np.int16)
    path = write_raster(tmp_path / "a.tif", data, nodata=1)
    for nodata, valid in ((None, [False, True]), ("2", [True, False]), ("none", [True, True])):
        source = open_image(open_image(path, nodata=nodata), pixel_size=1)
        assert read_all(open_image(**source.recipe()))[1].tolist() == [valid]
    assert read_all(open_image(data, nodata=2))[1].tolist() == [[True, False]]
    with pytest.raises(GigactfError, match="such as"):
        open_image(path, nodata="black")


def without_second_tile(path):
    sizes = spans(path)[1]
    return set_tags(path, TileByteCounts=[sizes[0], 0, *sizes[2:]])


def test_a_tile_that_full_resolution_lacks_is_missing_at_every_level(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for step in (1, 4):
            tiff.write(noise(512, 512)[::step, ::step], tile=(128, 128), subfiletype=int(step > 1), metadata=None)
    philips = slide_writers.write_philips(tmp_path / "b.tiff", noise(512, 512))
    for path, side in ((tmp_path / "a.tif", 32), (philips, 64)):
        valid = read_all(open_image(without_second_tile(path)), 1)[1]
        assert not valid[:side, side : 2 * side].any() and (~valid).sum() == side**2


@pytest.mark.parametrize("nodata", [None, 255])
def test_the_missing_tiles_of_a_mask_are_as_gdal_reads_them(tmp_path, nodata):
    data = np.ones((256, 512, 1), np.uint8)
    data[:, 256:] = nodata or 0
    path = write_raster(tmp_path / "a.tif", data, tiled=True, sparse_ok=True, nodata=nodata)
    assert spans(path)[1][1] == 0
    found, valid = read_all(open_image(path, palette=False))
    assert np.array_equal(found, data) and valid[:, 256:].all() == (nodata is None)


def test_a_missing_tile_of_one_band_holds_the_no_data_value(tmp_path):
    data = noise(256, 512, 2, "int16")
    data[:, 256:, 1] = -9999
    path = write_raster(tmp_path / "a.tif", data, tiled=True, sparse_ok=True, nodata=-9999, interleave="band")
    assert read_all(open_image(path))[1].mean() == 0.5


@pytest.mark.parametrize("compress", ["lerc", "lerc_zstd"])
@pytest.mark.parametrize(("dtype", "bands"), [("float32", 1), ("float32", 3), ("uint8", 4)])
def test_lerc_keeps_nan_and_alpha_in_a_mask_of_its_own(tmp_path, compress, dtype, bands):
    data, profile = noise(bands=bands, dtype=dtype), {}
    if dtype == "uint8":
        data[..., 3], profile = 255, {"photometric": "rgb", "alpha": "yes"}
    data[50:90, 60:300] = 0 if dtype == "uint8" else np.nan
    found, valid = read_all(
        open_image(write_raster(tmp_path / "a.tif", data, compress=compress, tiled=True, **profile))
    )
    assert not valid[50:90, 60:300].any() and (~valid).sum() == 40 * 240
    np.testing.assert_array_equal(found[valid], data[valid][:, :3])


@pytest.mark.parametrize("layout", [{"tiled": True}, {"blockysize": 64}, {"interleave": "band"}])
@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_lerc_bands_with_gaps_of_their_own(tmp_path, layout, dtype):
    data = noise(dtype=dtype)
    if dtype == "float32":
        data[:20, :, 0] = data[280:, :, 2] = np.nan
    path = write_raster(tmp_path / "a.tif", data, compress="lerc_deflate", **layout)
    with rasterio.open(path) as dataset:
        expected = dataset.read().transpose(1, 2, 0)  # an older GDAL writes no such gaps
    found, valid = read_all(open_image(path))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(valid, np.isfinite(expected).all(axis=2))


@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [
        ("float32", np.finfo("f4").min, "-3.40282e+38"),
        ("float32", np.finfo("f4").min, "-3.4028235e+38"),
        ("float32", np.finfo("f4").min, "-3.4e+38"),
        ("float32", np.finfo("f4").max, "3.40282e+38"),
        ("float32", 9.969209968386869e36, "9.96921e+36"),
        ("float64", np.finfo("f4").min, "-3.40282e+38"),
        ("float64", np.finfo("f8").min, "-1.79769e+308"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_float_value_that_is_printed_short(tmp_path, dtype, value, text):
    data = noise(8, 8, 1, dtype)
    data[:2] = value
    path = write_tiff(tmp_path / "a.tif", data, extratags=[(42113, "s", 0, text)])
    assert read_all(open_image(path))[1].mean() == 0.75


@pytest.mark.parametrize("mosaic", [False, True])
def test_nodata_values_name_a_colour(tmp_path, mosaic):
    data = noise(8, 8)
    data[0], data[1] = (255, 0, 254), (255, 0, 0)
    path = write_raster(tmp_path / "a.tif", data, lambda dataset: dataset.update_tags(NODATA_VALUES="255 0 254"))
    with rasterio.open(path) as dataset:
        expected = dataset.dataset_mask() > 0
    assert expected.mean() == 7 / 8
    np.testing.assert_array_equal(read_all(open_image(tmp_path if mosaic else path, mosaic=mosaic))[1], expected)


def test_each_band_of_a_vrt_has_its_own_value(tmp_path):
    data = np.full((8, 8, 2), 9, np.uint8)
    data[0, :, 0], data[1, :, 1], data[2] = 1, 2, (2, 1)
    write_tiff(tmp_path / "a.tif", data)
    path = write_vrt(tmp_path / "a.vrt", data.shape, {"a.tif": Window.of(data.shape)}, bands=2)
    for n in "12":
        path.write_text(path.read_text().replace(f'band="{n}">', f'band="{n}"><NoDataValue>{n}</NoDataValue>'))
    assert read_all(open_image(path))[1][:, 0].tolist() == [False] * 2 + [True] * 6
