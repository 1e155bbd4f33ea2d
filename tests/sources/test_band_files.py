"""Folders of files that are bands, tiles or both, and the bands that a model asks for."""

import json

import numpy as np
import pytest

from gigactf.errors import ImageError, ModelError
from gigactf.sources import BandChoice, open_image, pick_bands
from tests.sources.writers import noise, read_all, shifted, write_raster


def band(path, value, shape=(60, 60), top=0, left=0, size=1, dtype="uint16", **profile):
    return write_raster(path, np.full((*shape, 1), value, dtype), **shifted(top, left, size), **profile)


def named(path, data, names, **profile):
    return write_raster(path, data, lambda dataset: setattr(dataset, "descriptions", names), **profile)


def test_bands_that_differ_by_a_coarse_pixel(tmp_path):
    band(tmp_path / "B01.tif", 100, (10, 10), size=6)
    band(tmp_path / "B02.tif", 200, (60, 62))
    band(tmp_path / "B11.tif", 1100, (30, 31), size=2)
    for source in (open_image(tmp_path, mosaic=True), open_image(sorted(tmp_path.iterdir()))):
        data, valid = read_all(source)
        assert data[20, 20].tolist() == [100, 200, 1100]
        assert valid[:, :60].all() and not valid[:, 60:].any()
        assert "B01.tif" in source.info.notes[0]


def test_a_panchromatic_band_half_a_pixel_inside_the_others(tmp_path):
    band(tmp_path / "LC08_B4.tif", 4, (30, 30), size=2)
    band(tmp_path / "LC08_B8.tif", 8, (59, 59), 0.5, 0.5)
    source = open_image(tmp_path, mosaic=True)
    assert read_all(source)[0][20, 20].tolist() == [4, 8]
    assert source.info.band_names == ("B4", "B8")


@pytest.mark.parametrize("name", ["a_dem.tif", "dem.tif"])
def test_a_larger_dem_is_a_band_and_is_cut_to_the_scene(tmp_path, name):
    scene = [band(tmp_path / f"b{number}.tif", number) for number in (2, 3)]
    heights = noise(50, 50, 1, "float32")
    write_raster(tmp_path / name, heights, **shifted(-30, -30, 3))
    source = open_image(tmp_path, mosaic=True)
    assert (source.shape, source.info.geo) == ((60, 60), open_image(scene[0]).info.geo)
    assert sorted(read_all(source)[0][3, 6]) == sorted([2, 3, heights[11, 12, 0]])
    assert name in source.info.notes[0]


@pytest.mark.parametrize("pattern", ["{0}_B0{1}.tif", "B0{1}_{0}.tif", "{0}B0{1}.tif", "S2_{0}_2020_B0{1}_10m.tif"])
def test_tiles_times_bands(tmp_path, pattern):
    for tile, left in (("west", 0), ("east", 55)):
        for number in (2, 3, 4):
            band(tmp_path / pattern.format(tile, number), 1000 * number + left, left=left, nodata=0)
    source = open_image(tmp_path, mosaic=True)
    data, valid = read_all(source)
    assert (source.shape, source.info.band_names) == ((60, 115), ("B02", "B03", "B04"))
    assert valid.all() and data[5, [5, 100]].tolist() == [[2000, 3000, 4000], [2055, 3055, 4055]]
    band(tmp_path / "dem.tif", 7, (40, 70), -4, -4, 2)
    assert read_all(open_image(tmp_path, mosaic=True))[0][5, 100].tolist() == [2055, 3055, 4055, 7]


@pytest.mark.parametrize(("east", "cause"), [((2, 3), "has the bands"), ((2, 3, 8), "has the bands"), ((2,), "alone")])
def test_a_tile_that_lacks_a_band(tmp_path, east, cause):
    for tile, left, numbers in (("west", 0, (2, 3, 4)), ("east", 60, east)):
        for number in numbers:
            band(tmp_path / f"{tile}_B{number}.tif", number, left=left)
    with pytest.raises(ImageError, match=cause):
        open_image(tmp_path, mosaic=True)


def test_single_bands_that_may_be_bands_or_tiles(tmp_path):
    band(tmp_path / "a.tif", 1)
    band(tmp_path / "b.tif", 2, left=4)
    with pytest.raises(ImageError, match="another band or another tile"):
        open_image(tmp_path, mosaic=True)
    band(tmp_path / "b.tif", 2, left=30)
    assert open_image(tmp_path, mosaic=True).shape == (60, 90)


def test_a_file_that_others_hide_wholly(tmp_path):
    write_raster(tmp_path / "a.tif", noise(20, 20), **shifted(0, 10))
    write_raster(tmp_path / "b.tif", noise(20, 20))
    cloudy = noise(20, 20)
    write_raster(tmp_path / "c.tif", cloudy, nodata=0, **shifted(0, 20))
    with pytest.raises(ImageError, match=r"a\.tif: it is wholly hidden"):
        open_image(tmp_path, mosaic=True)
    cloudy[5, 5] = 0
    write_raster(tmp_path / "c.tif", cloudy, nodata=0, **shifted(0, 20))
    assert read_all(open_image(tmp_path, mosaic=True))[1].all()


def test_the_bands_of_a_mosaics_files_go_by_name(tmp_path):
    data = noise(20, 40, dtype="uint16")
    named(tmp_path / "a.tif", data[:, :20], ("B2", "B3", "B4"))
    named(tmp_path / "b.tif", data[:, 20:, [2, 0, 1]], ("B4", "B2", "B3"), **shifted(0, 20))
    np.testing.assert_array_equal(read_all(open_image(tmp_path, mosaic=True))[0], data)
    named(tmp_path / "b.tif", data[:, 20:], ("B3", "B4", "B8"), **shifted(0, 20))
    with pytest.raises(ImageError, match=r"b\.tif.*B3, B4, B8"):
        open_image(tmp_path, mosaic=True)


def test_a_mosaic_says_what_it_leaves_out(tmp_path):
    (tmp_path / "R20m").mkdir()
    for name in ("a.tif", "R20m/b.tif"):
        band(tmp_path / name, 1)
    assert "R20m" in open_image(tmp_path, mosaic=True).info.notes[0]


def stored(image):
    return BandChoice(*json.loads(json.dumps(BandChoice.of(image))))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])  # GDAL calls any three bands of bytes red, green and blue
def test_a_model_gets_its_bands_by_name(tmp_path, dtype):
    data = noise(8, 8, 4, dtype)
    train = open_image(named(tmp_path / "a.tif", data[..., :3], ("B02", "B03", "B04")))
    assert train.info.band_names == ("B02", "B03", "B04")
    assert pick_bands(train, stored(train)) is train
    for order in ([2, 1, 0], [3, 2, 0, 1]):
        other = open_image(named(tmp_path / "b.tif", data[..., order], [f"b{n + 2}" for n in order]))
        np.testing.assert_array_equal(read_all(pick_bands(other, stored(train)))[0], data[..., :3])
    other = named(tmp_path / "c.tif", data[..., :3], ("B03", "B04", "B08"))
    with pytest.raises(ModelError, match=r"c\.tif.*B03, B04, B08.*B02, B03, B04.*--bands"):
        pick_bands(open_image(other), stored(train))
    assert pick_bands(open_image(other, bands=[3, 1, 2]), stored(train)).info.band_names == ("B08", "B03", "B04")


def test_a_model_repeats_the_choice_among_unnamed_bands(tmp_path):
    data = noise(8, 8, 5, "uint16")
    path = named(tmp_path / "a.tif", data, [f"Band {number}" for number in range(1, 6)])
    train = open_image(path, bands=[4, 3, 2])
    assert (train.info.band_names, train.info.chosen_bands) == ((), (4, 3, 2))
    np.testing.assert_array_equal(read_all(pick_bands(open_image(data), stored(train)))[0], data[..., [3, 2, 1]])
    for other in (open_image(data[..., :3]), open_image(data[..., :4])):
        assert pick_bands(other, stored(train)) is other


def test_band_files_of_another_scene_have_the_same_names(tmp_path):
    may = [band(tmp_path / f"may_B{number}.tif", number) for number in (2, 3)]
    june = [band(tmp_path / f"june_B{number}.tif", number) for number in (8, 3, 2)]
    assert read_all(pick_bands(open_image(june), stored(open_image(may))))[0][0, 0].tolist() == [2, 3]
