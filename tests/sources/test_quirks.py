"""Tags that programs write in their own ways, and formats with a header apart."""

import logging
import os

import numpy as np
import pytest
import rasterio.shutil
import tifffile
from PIL import Image, ImageOps
from scipy.io import netcdf_file

from gigactf.errors import ImageError
from gigactf.sources import find_images, open_image
from tests.sources.samples import SAMPLES
from tests.sources.writers import UTM, noise, read_all, smooth, write_raster, write_tiff


def photograph(path, data, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(data).save(path, exif=exif, **({"lossless": True} if path.suffix == ".webp" else {}))
    return path


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_a_photograph_is_turned_as_viewers_show_it(tmp_path, name, orientation):
    data = smooth(530, 1100) if name == "a.jpg" else smooth(30, 50)
    source = open_image(photograph(tmp_path / name, data, orientation))
    shown = ImageOps.exif_transpose(Image.open(photograph(tmp_path / "shown.png", data, orientation)))
    np.testing.assert_allclose(read_all(source)[0], np.asarray(shown, int), atol=12)
    assert bool(source.info.notes) == (orientation > 1)


def test_a_map_is_not_turned(tmp_path):
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n101\n199\n")
    source = open_image(photograph(tmp_path / "a.png", noise(), 3))
    np.testing.assert_array_equal(read_all(source)[0], noise())
    assert "not applied" in source.info.notes[0]


@pytest.mark.parametrize(
    ("unit", "metres"),
    [("\\u03BCm", 5e-7), ("\\u00b5m", 5e-7), ("micrometres", 5e-7), ("\\u00C5", 5e-11), ("ells", None)],
)
def test_imagej_units(tmp_path, unit, metres):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), imagej=True, resolution=(2, 2), metadata={"unit": unit})
    found = open_image(tmp_path / "a.tif").info
    assert found.pixel_size == metres and bool(found.notes) == (metres is None)


def test_oblong_pixels_keep_their_area(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(8, 8), metadata={"PhysicalSizeX": 1, "PhysicalSizeY": 4})
    found = open_image(tmp_path / "a.ome.tif").info
    assert found.pixel_size == pytest.approx(2e-6) and "1 um x 4 um" in found.notes[0]


def test_a_tiff_that_gdal_decodes_keeps_its_pixel_size(tmp_path):
    Image.fromarray(smooth()).convert("CMYK").save(tmp_path / "a.tif", dpi=(50800, 50800))
    assert open_image(tmp_path / "a.tif").info.pixel_size == 5e-7


def test_xmp_typed_as_text(tmp_path):
    path = write_tiff(tmp_path / "a.tif", noise(), extratags=[(700, "s", 0, "<x:xmpmeta/>")])
    np.testing.assert_array_equal(read_all(open_image(path))[0], noise())


def test_a_cut_is_found_with_logging_disabled(tmp_path):
    path = SAMPLES["svs rgb"](tmp_path).image
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages[1].offset
    os.truncate(path, end)
    logging.disable()
    try:
        with pytest.raises(ImageError, match="cut short"):
            open_image(path)
    finally:
        logging.disable(logging.NOTSET)


@pytest.mark.parametrize(("name", "driver"), [("a.bsq", "ENVI"), ("a", "ENVI"), ("a.img", "ENVI"), ("a.bil", "EHdr")])
def test_samples_with_a_header_beside(tmp_path, name, driver):
    data = noise(dtype="int16")
    data[0, 0, 0] = int.from_bytes(b"BM", "little")
    path = write_raster(tmp_path / name, data, driver=driver)
    assert find_images(tmp_path) == [str(path)]
    for source in (open_image(path), open_image(tmp_path / "a.hdr")):
        np.testing.assert_array_equal(read_all(source)[0], data)
        assert source.info.pixel_size == 10
    source = open_image(tmp_path / "a.hdr")
    for changed in (path, tmp_path / "a.hdr"):
        before = source.fingerprint()
        os.utime(changed, (0, 0))
        assert source.fingerprint() != before
    os.truncate(path, data.nbytes - 1000)
    with pytest.raises(ImageError, match=r"cut short|cannot read"):
        read_all(open_image(path))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("version", ["NC", "NC4"])
def test_netcdf_as_gdal_writes_it(tmp_path, bands, version):
    data = noise(bands=bands, dtype="int16")
    data[:30] = -9999
    rasterio.shutil.copy(
        write_raster(tmp_path / "a.tif", data, nodata=-9999), tmp_path / "a.nc", "netCDF", FORMAT=version
    )
    source = open_image(tmp_path / "a.nc")
    found, valid = read_all(source)
    assert np.array_equal(found, data) and valid.mean() == 0.9
    assert (source.info.pixel_size, source.info.geo.transform) == (10, UTM["transform"][:6])
    (tmp_path / "b.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:-100])
    with pytest.raises(ImageError, match=r"b\.nc"):
        open_image(tmp_path / "b.nc")


def test_netcdf_grids_are_series_and_steps_are_bands(tmp_path):
    with netcdf_file(tmp_path / "a.nc", "w") as file:
        for name, size in {"time": 2, "y": 8, "x": 9, "v": 3, "u": 4}.items():
            file.createDimension(name, size)
        for value, (name, axes) in enumerate({"angle": "vu", "red": "yx", "ndvi": ("time", "y", "x")}.items(), 1):
            file.createVariable(name, "f", tuple(axes))[:] = value
    source = open_image(tmp_path / "a.nc")
    assert sorted(read_all(source)[0][0, 0]) == [2, 3, 3]
    assert "2 steps of ndvi" in source.info.notes[0] and "angle" in source.info.notes[1]
    assert open_image(tmp_path / "a.nc", series="angle").shape == (3, 4)
