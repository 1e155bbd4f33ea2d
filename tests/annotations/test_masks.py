import pickle
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image, ImageFilter
from rasterio.warp import calculate_default_transform, reproject

from gigactf.annotations import open_dataset
from gigactf.grid import Window
from gigactf.sources import open_image
from tests.annotations.helpers import (
    NORTH_UP,
    UTM,
    blank,
    compose,
    direct_census,
    geotiff,
    ids,
    names,
    positions,
    refused,
    save,
    stripes,
)

RED, GREEN, BLACK, WHITE = (200, 0, 0), (0, 150, 0), (0, 0, 0), (255, 255, 255)


def patches(shape, side=7):
    coarse = np.random.default_rng(0).integers(0, 4, (shape[0] // side + 1, shape[1] // side + 1), "uint8")
    return coarse.repeat(side, 0).repeat(side, 1)[: shape[0], : shape[1]]


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int64", "uint64", "float32"])
def test_ids_stay_as_given(tmp_path, dtype):
    top = 200 if dtype == "uint8" else 3000
    tifffile.imwrite(tmp_path / "m.tif", stripes(0, 7, top, dtype=dtype))
    np.testing.assert_array_equal(ids(open_dataset(blank(), tmp_path / "m.tif")), stripes(-1, 7, top, dtype=int))


@pytest.mark.parametrize("wrap", [np.asarray, open_image, lambda array: da.from_array(array, chunks=37)])
def test_arrays_and_sources(wrap):
    np.testing.assert_array_equal(positions(open_dataset(wrap(blank()), wrap(stripes(0, 1, 2)))), stripes(0, 1, 2))


def test_nan_negative_and_nodata_are_unlabelled(tmp_path):
    mask = geotiff(tmp_path / "m.tif", stripes(np.nan, -3, 99, 1, 2, dtype="float32"), nodata=99)
    np.testing.assert_array_equal(positions(open_dataset(blank(), mask)), stripes(0, 0, 0, 1, 2))


def test_palette_gives_ids_and_colours(tmp_path):
    dataset = open_dataset(blank(), save(tmp_path / "m.png", stripes(0, 1, 3), [BLACK, RED, WHITE, GREEN]))
    assert [(c.id, c.colour) for c in dataset.classes] == [(1, RED), (3, GREEN)]


def test_palettes_in_different_orders_are_read_by_colour(tmp_path):
    first = save(tmp_path / "a.png", stripes(0, 1, 2), [BLACK, RED, GREEN])
    second = save(tmp_path / "b.png", stripes(2, 0, 1), [RED, GREEN, BLACK])
    dataset = open_dataset([blank(), blank()], [first, second])
    assert names(dataset) == {1: "#009600", 2: "#c80000"}
    for index in (0, 1):
        np.testing.assert_array_equal(positions(dataset, index), stripes(0, 2, 1))


def test_rgb_colours_are_classes(tmp_path):
    mask = save(tmp_path / "m.png", stripes(BLACK, RED, GREEN))
    dataset = open_dataset(blank(), mask, classes={"#C80000": "tumour", "5": "tumour"})
    assert dataset.classes == [(1, "#009600", GREEN), (5, "tumour", RED)]
    np.testing.assert_array_equal(ids(dataset), stripes(-1, 5, 1, dtype=int))
    # A model keeps the colours, so evaluating it needs no classes file.
    np.testing.assert_array_equal(ids(open_dataset(blank(), mask, known=dataset.classes)), ids(dataset))


def test_transparent_pixels_are_unlabelled(tmp_path):
    mask = save(tmp_path / "m.png", stripes((*WHITE, 0), (*RED, 255), (*GREEN, 255)))
    np.testing.assert_array_equal(positions(open_dataset(blank(), mask)), stripes(0, 2, 1))


def test_grey_saved_as_rgb_holds_ids_unless_other_masks_have_colours():
    grey = stripes(BLACK, (1, 1, 1), (9, 9, 9))
    assert list(names(open_dataset(blank(), grey))) == [1, 9]
    both = open_dataset([blank(), blank()], [grey, stripes(RED, (9, 9, 9))])
    assert list(names(both).values()) == ["#010101", "#090909", "#c80000"]


@pytest.mark.parametrize(("mask", "value"), [(stripes(0, 255), 255), (stripes(0, 1), 1), (stripes(0, 1) > 0, 1)])
def test_one_value_makes_two_classes(tmp_path, mask, value):
    for labels in (mask, save(tmp_path / "m.png", mask)):
        dataset = open_dataset(blank(), labels)
        assert names(dataset) == {0: "background", value: f"class {value}"}
        assert len(dataset.notes) == 1 and "second class" in dataset.notes[0]
        np.testing.assert_array_equal(ids(dataset), stripes(0, value))


def test_one_value_a_mask_is_not_binary_in_company():
    assert list(names(open_dataset([blank(), blank()], [stripes(0, 1, 1), stripes(0, 2)]))) == [1, 2]


@pytest.mark.parametrize(
    ("image", "mask", "step"),
    [
        ((1100, 700), (1100, 700), (1, 1)),
        ((1001, 1500), (126, 188), (8, 8)),
        ((900, 1000), (121, 134), (900 / 121, 1000 / 134)),
        ((1536, 1024), (3, 2), (512, 512)),
        ((300, 400), (900, 1200), (1 / 3, 1 / 3)),
    ],
)
def test_any_resolution_matches_a_direct_lookup(tmp_path, image, mask, step):
    values = patches(mask, 1 if mask[0] < 10 else 7)
    tifffile.imwrite(tmp_path / "m.tif", values, tile=(128, 128))
    dataset = open_dataset(blank(*image), tmp_path / "m.tif", classes={"1": "a", "2": "b", "3": "c"})
    labels = pickle.loads(pickle.dumps(dataset.examples[0].labels))
    np.testing.assert_array_equal(labels.census(), direct_census(positions(dataset)))
    for window, scale in [(Window(-5, -9, 700, 640), 1), (Window(3, 50, 500, 400), 2.7), (Window(-9, 0, -1, 5), 4)]:
        y, x = ((np.arange(a, b) + 0.5) * scale for a, b in (window[::2], window[1::2]))
        inside = np.outer((y >= 0) & (y < image[0]), (x >= 0) & (x < image[1]))
        direct = values.take((y / step[0]).astype(int), 0, mode="clip").take((x / step[1]).astype(int), 1, mode="clip")
        np.testing.assert_array_equal(labels.raster(window, scale), direct * inside)


def test_a_large_png_is_decoded_once(tmp_path):
    values = patches((2100, 2200), 150)
    path = save(tmp_path / "m.png", values)
    labels = open_dataset(blank(2100, 2200), path).examples[0].labels
    path.unlink()
    np.testing.assert_array_equal(labels.raster(Window(1900, 400, 2100, 1300)), values[1900:, 400:1300])


def test_a_mask_is_scanned_once_and_plain_blocks_are_not_read_again():
    seen = []

    def block(block_id):
        seen.append(block_id)
        return np.full((512, 512), 1 + block_id[1] % 2, "uint8")

    mask = da.map_blocks(block, chunks=((512,) * 3, (512,) * 4), meta=np.empty((0, 0), "uint8"))
    assert positions(open_dataset(blank(1536, 2048), mask))[0, ::512].tolist() == [1, 2, 1, 2]
    assert sorted(seen) == list(np.ndindex(3, 4))


@pytest.mark.parametrize(
    "grid",
    [
        rasterio.Affine.translation(13, 21),
        compose(rasterio.Affine.translation(-40, -8), rasterio.Affine.scale(32)),
        compose(rasterio.Affine.translation(0, 90), rasterio.Affine.scale(1, -1)),
        compose(rasterio.Affine.translation(300, 0), rasterio.Affine.rotation(31), rasterio.Affine.scale(3)),
        rasterio.Affine.scale(0.3),
        compose(rasterio.Affine.translation(-95.25, 7.25), rasterio.Affine.scale(7, 5)),
    ],
)
def test_a_mask_on_another_grid(tmp_path, grid):
    values = patches((90, 120))
    image = geotiff(tmp_path / "i.tif", np.ones((300, 600), "uint8"))
    dataset = open_dataset(image, geotiff(tmp_path / "m.tif", values, compose(NORTH_UP, grid)))
    expected = np.zeros((300, 600), "uint8")
    reproject(values, expected, compose(NORTH_UP, grid), src_crs=UTM, dst_transform=NORTH_UP, dst_crs=UTM)
    assert np.mean(positions(dataset) != expected) < 1e-4
    np.testing.assert_array_equal(dataset.examples[0].labels.census(), direct_census(positions(dataset)))


def test_a_mask_in_another_crs(tmp_path):
    values = patches((100, 100), 25)
    bounds = rasterio.transform.array_bounds(100, 100, NORTH_UP)
    transform, width, height = calculate_default_transform(UTM, "EPSG:4326", 100, 100, *bounds, resolution=3e-5)
    warped = np.zeros((height, width), "uint8")
    reproject(values, warped, NORTH_UP, src_crs=UTM, dst_transform=transform, dst_crs="EPSG:4326")
    dataset = open_dataset(geotiff(tmp_path / "i.tif"), geotiff(tmp_path / "m.tif", warped, transform, "EPSG:4326"))
    np.testing.assert_array_equal(positions(dataset), values)


def test_a_mask_elsewhere_on_the_map(tmp_path):
    mask = geotiff(tmp_path / "m.tif", stripes(1, 2), compose(NORTH_UP, rasterio.Affine.translation(500, 0)))
    refused(r"m\.tif: lies outside .*i\.tif", geotiff(tmp_path / "i.tif"), mask)


@pytest.mark.parametrize(
    ("mask", "pattern"),
    [
        (stripes(1, 2, shape=(50, 80)), "80 x 50 px .* 100 x 100 px"),
        (stripes(0, 0.5, 1, dtype=float), "0.5, which is no class id"),
        (np.arange(10_000).reshape(100, 100), "more than 250 values"),
        (stripes(1, 70_000, dtype=int), "70000 is not from 0 to 65534"),
        (np.full((100, 100, 5), 7, "uint8"), "5 bands, and holds 7"),
        (stripes(0), "no pixel is labelled"),
        (stripes(3), "single class"),
    ],
)
def test_bad_masks(mask, pattern):
    refused(pattern, blank(), mask)


def test_lossy_and_smoothed_masks(tmp_path):
    refused(r"m\.jpg: is a JPEG", blank(), save(tmp_path / "m.jpg", stripes(0, 255)))
    disc = np.hypot(*np.mgrid[-50:50, -50:50]) < 30
    Image.fromarray(disc * np.uint8(255)).filter(ImageFilter.GaussianBlur(0.7)).save(tmp_path / "m.png")
    refused(r"m\.png: holds \d+ values, so it is anti-aliased", blank(), tmp_path / "m.png")


def test_many_real_classes_are_not_taken_for_smoothing():
    assert len(open_dataset(blank(), stripes(*range(1, 101))).classes) == 100


def test_missing_and_truncated_masks(tmp_path):
    refused(r"m\.png: no such file", blank(), tmp_path / "m.png")
    path = save(tmp_path / "m.png", patches((100, 100), 1))
    path.write_bytes(path.read_bytes()[:900])
    refused(r"m\.png", blank(), path)


def test_plain_masks_load_no_geodata_library(tmp_path):
    tifffile.imwrite(tmp_path / "m.tif", stripes(1, 2))
    code = (
        "import sys; from gigactf.annotations import open_dataset; open_dataset(*sys.argv[1:]);"
        "print({'shapely', 'pyogrio', 'pyproj', 'rasterio'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, save(tmp_path / "i.png", blank()), tmp_path / "m.tif"]
    assert subprocess.check_output(command, text=True).strip() == "set()"
