"""Pixel size, position, levels and the roles of bands."""

import json

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image, ImageCms
from rasterio import Affine
from rasterio.control import GroundControlPoint

from gigactf.cli.info import info
from gigactf.errors import GigactfError, ImageError
from gigactf.sources import find_images, open_image, parse_bands, parse_length, stem_of
from tests.sources import slide_writers
from tests.sources.samples import SAMPLES
from tests.sources.writers import UTM, noise, read_all, smooth, write_raster, write_tiff


@pytest.mark.parametrize(
    ("resolution", "unit", "metres"),
    [(40000, "centimeter", 2.5e-7), (50800, "inch", 5e-7), (40000, "none", None), (28, "centimeter", None)]
    + [(dpi, "inch", None) for dpi in (72, 96, 300, 2400)],
)
def test_print_resolutions_are_not_pixel_sizes(tmp_path, resolution, unit, metres):
    path = write_tiff(tmp_path / "a.tif", noise(8, 8), resolution=(resolution, resolution), resolutionunit=unit)
    assert open_image(path).info.pixel_size == metres
    assert open_image(path, pixel_size=2.0).info.pixel_size == 2.0


def test_imagej_states_its_own_unit(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), imagej=True, resolution=(4, 4), metadata={"unit": "micron"})
    assert open_image(tmp_path / "a.tif").info.pixel_size == 2.5e-7


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:2263", Affine(2, 0, 1e6, 0, -2, 2e5), 0.6096),  # US survey feet
        ("EPSG:4326", Affine(1e-4, 0, 10, 0, -1e-4, 60), (5.580 * 11.141) ** 0.5),
        ("EPSG:3857", Affine(10, 0, 0, 0, -10, 8_399_738), 5.008),  # at 60 degrees north
        ("EPSG:32633", UTM["transform"] @ Affine.rotation(30), 10),
        ("EPSG:32633", Affine(10, 0, 500_000, 0, 10, 4e6), 10),  # south-up
        ("EPSG:4326", Affine(1, 0, 5000, 0, -1, 5000), None),  # not on the globe
        (None, Affine(10, 0, 0, 0, -10, 0), None),
    ],
)
def test_pixel_size_is_true_metres_and_the_transform_is_kept(tmp_path, crs, transform, metres):
    found = open_image(write_raster(tmp_path / "a.tif", noise(8, 8), crs=crs, transform=transform)).info
    assert found.pixel_size == (metres and pytest.approx(metres, rel=1e-3))
    assert found.geo.transform == pytest.approx(transform[:6])


def test_control_points_are_kept(tmp_path):
    points = [(row, column, 500_000 + 3 * column, 4e6 - 3 * row, 0) for row in (0, 8) for column in (0, 8)]
    gcps = [GroundControlPoint(*point) for point in points]
    found = open_image(write_raster(tmp_path / "a.tif", noise(8, 8), transform=None, gcps=gcps)).info
    assert (found.geo.transform, found.geo.gcps) == (None, tuple(points))
    assert "32633" in found.geo.crs
    assert found.pixel_size == pytest.approx(3)


def test_a_world_file_places_a_plain_tiff(tmp_path):
    (tmp_path / "a.tfw").write_text("2\n0\n0\n-2\n101\n199\n")
    assert open_image(write_tiff(tmp_path / "a.tif", noise(8, 8))).info.geo.transform == (2, 0, 100, 0, -2, 200)


def test_label_macro_and_thumbnail_are_not_levels(tmp_path):
    assert [level.scale for level in open_image(SAMPLES["svs rgb"](tmp_path).image).info.levels] == [(1, 1), (4, 4)]


def test_inexact_levels_reach_the_far_corner(tmp_path):
    data = noise(1003, 1501)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for step in (1, 4, 16):
            tiff.write(data[step - 1 :: step, step - 1 :: step], tile=(256, 256), subfiletype=int(step > 1))
    source = open_image(tmp_path / "a.tif")
    assert source.info.levels[2][:2] == ((62, 93), (1003 / 62, 1501 / 93))
    np.testing.assert_array_equal(read_all(source, 2)[0], data[15::16, 15::16])


def test_a_padded_philips_level_is_cut_to_the_slide(tmp_path):
    sample = SAMPLES["philips"](tmp_path)
    np.testing.assert_array_equal(read_all(open_image(sample.image), 1)[0], sample.data[::2, ::2])


def test_the_origin_is_where_the_scan_begins(tmp_path):
    assert open_image(slide_writers.write_scn(tmp_path / "a.scn", noise(), 40, 70)).info.origin == (40, 70)


@pytest.mark.parametrize(
    ("kind", "bands"),
    [
        ("ome-tiff", "A B C"),
        ("qptiff", "A B"),
        ("alpha", "red green blue"),
        ("list of bands", "scene_B2 scene_B9 scene_B11"),
    ],
)
def test_bands_keep_their_names(tmp_path, kind, bands):
    assert open_image(SAMPLES[kind](tmp_path).image).info.bands == tuple(bands.split())


def test_near_infrared_tagged_as_alpha_is_data(tmp_path):
    data = noise(bands=4)
    data[:200, :, 3] = 0  # water
    path = write_raster(tmp_path / "a.tif", data, photometric="rgb", alpha="yes")
    for options, expected in (
        ({}, data),
        ({"bands": [4, 1, 2]}, data[..., [3, 0, 1]]),
        ({"bands": [1]}, data[..., :1]),
    ):
        found, valid = read_all(open_image(path, **options))
        np.testing.assert_array_equal(found, expected)
        assert valid.all()


def test_bands_can_make_data_of_a_true_alpha(tmp_path):
    path = SAMPLES["alpha"](tmp_path).image
    data, valid = read_all(open_image(open_image(path, pixel_size=2), bands=[1, 2, 3, 4]))
    assert data.shape[2] == 4 and valid.all()
    with pytest.raises(ImageError, match="bands 1 to 4"):
        open_image(path, bands=[5])


def test_options_add_to_those_of_a_source():
    source = open_image(noise(), pixel_size=2)
    assert open_image(source) is source
    found = open_image(source, bands=[3]).info
    assert (found.pixel_size, found.bands) == (2, ("blue",))


@pytest.mark.parametrize(("dtype", "nodata", "valid"), [("uint8", 0, True), ("int16", -9999, False)])
def test_nodata_in_one_band_spoils_a_pixel_only_if_it_is_no_colour(tmp_path, dtype, nodata, valid):
    data = noise(8, 8, dtype=dtype)
    data[0, 0, 1] = nodata
    assert read_all(open_image(write_raster(tmp_path / "a.tif", data, nodata=nodata)))[1][0, 0] == valid


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_an_icc_profile_is_shown_and_not_applied(tmp_path, name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    Image.fromarray(smooth()).save(tmp_path / name, icc_profile=profile)
    source = open_image(tmp_path / name)
    assert "not applied" in source.info.details["ICC profile"]
    np.testing.assert_array_equal(read_all(source)[0], smooth())


def test_a_jpeg_file_says_so(tmp_path):
    assert open_image(SAMPLES["jpeg"](tmp_path).image).info.format == "JPEG"


def test_find_images_skips_everything_else(tmp_path):
    images = ["a.SVS", "b.ome.tif", "c.png", "d.dat"]
    for name in [*images, ".a.tif", "._b.tif", "b.tif.ovr", "b.tif.msk"]:
        (tmp_path / name).write_bytes(b"II*\0....")
    for name in ["b.tif.aux.xml", "b.tfw", "b.prj", "Thumbs.db", "notes.txt", "a.geojson", "a.xml"]:
        (tmp_path / name).write_text("text")
    for name in ["e.ome.zarr", "old.tif", "more"]:
        (tmp_path / name).mkdir()
    assert find_images(tmp_path) == [str(tmp_path / name) for name in [*images, "e.ome.zarr"]]


def test_the_files_of_a_dicom_slide_are_one_image(tmp_path):
    for series in ("1.1", "1.2"):
        slide_writers.write_dicom(tmp_path, noise(64, 128), series)
    assert [stem_of(path) for path in find_images(tmp_path)] == ["1.1.1", "1.2.1"]
    with pytest.raises(ImageError, match="2 DICOM slides"):
        open_image(tmp_path)


@pytest.mark.parametrize(
    "path", ["x/a.b.svs", "a.b.ome.tif", "a.b.OME.TIFF", "a.b.ome.zarr/", "https://h/a.b.tif?k=1.2"]
)
def test_stem(path):
    assert stem_of(path) == "a.b"


def test_band_files_take_the_name_that_they_share(tmp_path):
    assert open_image(SAMPLES["list of bands"](tmp_path).image).stem == "scene"


def test_lengths_and_band_lists():
    texts = ["0.5um", "0.25 \N{MICRO SIGN}m", "250nm", "10m", "1e1 M", "30cm"]
    assert [parse_length(text) for text in texts] == [5e-7, 2.5e-7, 2.5e-7, 10, 10, 0.3]
    assert parse_bands("4, 1-3") == (4, 1, 2, 3)


@pytest.mark.parametrize("text", ["0.5.", "um", "0m", "-1m", "3 parsecs", "", "3-1"])
@pytest.mark.parametrize("parse", [parse_length, parse_bands])
def test_what_is_no_length_or_band_list(parse, text):
    with pytest.raises(GigactfError, match="such as"):
        parse(text)


def test_the_info_command(tmp_path):
    SAMPLES["mosaic"](tmp_path)
    text = CliRunner().invoke(info, [str(tmp_path), "--mosaic"]).output
    for fact in ("1,300 x 600", "red, green, blue", "10 m", "EPSG:32633", "the value 0", "level 2"):
        assert fact in text
    facts = json.loads(CliRunner().invoke(info, [str(tmp_path / "0.tif"), "--json", "--bands", "3,1"]).output)
    assert (facts["bands"], facts["pixel_size"], len(facts["levels"])) == (["blue", "red"], 10, 3)
