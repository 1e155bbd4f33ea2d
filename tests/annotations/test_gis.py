import numpy as np
import pytest
import rasterio
import shapely
from pyproj import Transformer
from rasterio.control import GroundControlPoint
from shapely import box

from gigactf.annotations import open_dataset, read_regions
from gigactf.annotations.coordinates import map_to_pixels, pixels_to_map
from gigactf.sources import open_image
from tests.annotations.helpers import (
    NORTH_UP,
    UTM,
    areas,
    blank,
    compose,
    feature,
    geojson,
    geotiff,
    gis_file,
    ids,
    names,
    on_map,
    positions,
    refused,
)

BOXES = [box(10, 20, 30, 30), box(50, 5, 55, 85)]
MAPPED = [on_map(shape) for shape in BOXES]
CLASSES = {"cover": ["a", "b"]}
EXPECTED = np.zeros((100, 100), "uint8")
EXPECTED[20:30, 10:30], EXPECTED[5:85, 50:55] = 1, 2
ROTATED = compose(NORTH_UP, rasterio.Affine.rotation(25))


def in_crs(shapes, crs):
    return shapely.transform(shapes, Transformer.from_crs(UTM, crs, always_xy=True).transform, interleaved=False)


def plain_geojson(path, shapes, **members):
    return geojson(path, *(feature(shape, cover=name) for shape, name in zip(shapes, "ab", strict=True)), **members)


@pytest.fixture
def image(tmp_path):
    return geotiff(tmp_path / "image.tif")


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3035"])
@pytest.mark.parametrize("name", ["a!1.shp", "a.gpkg", "a.geojson"])
def test_any_format_and_crs(tmp_path, image, name, crs):
    gis_file(tmp_path / name.replace("!", ""), in_crs(MAPPED, crs), CLASSES, crs)
    for part in list(tmp_path.glob("a1.*")):
        part.rename(tmp_path / f"a!1{part.suffix}")
    np.testing.assert_array_equal(positions(open_dataset(image, tmp_path / name)), EXPECTED)


@pytest.mark.parametrize(
    ("shapes", "reading"), [(in_crs(MAPPED, "EPSG:4326"), "longitude"), (MAPPED, "image's CRS"), (BOXES, "pixels")]
)
def test_geojson_that_names_no_crs(tmp_path, image, shapes, reading):
    dataset = open_dataset(image, plain_geojson(tmp_path / "a.geojson", shapes))
    np.testing.assert_array_equal(positions(dataset), EXPECTED)
    assert reading in dataset.notes[0]
    classified = geojson(tmp_path / "b.geojson", *map(feature, shapes, "ab"))
    np.testing.assert_array_equal(positions(open_dataset(image, classified)), EXPECTED)


def test_degrees_that_miss_the_image_are_not_taken_for_pixels(tmp_path, image):
    shapes = [box(20, 50, 20.6, 50.6), box(30, 40, 30.6, 40.6)]
    refused("lie outside", image, plain_geojson(tmp_path / "a.geojson", shapes))


@pytest.mark.parametrize("by_gcps", [False, True])
def test_rotated_and_gcp_georeferencing(tmp_path, by_gcps):
    gcps = [
        GroundControlPoint(y, x, *on_map(shapely.Point(x, y), ROTATED).coords[0]) for y in (0, 100) for x in (0, 100)
    ]
    image = geotiff(tmp_path / "i.tif", **({"transform": None, "gcps": gcps} if by_gcps else {"transform": ROTATED}))
    shapes = in_crs([on_map(shape, ROTATED) for shape in BOXES], "EPSG:4326")
    path = gis_file(tmp_path / "a.gpkg", shapes, CLASSES, "EPSG:4326")
    np.testing.assert_array_equal(positions(open_dataset(image, path)), EXPECTED)
    geo, points = open_image(image).info.geo, np.array([[0.25, 7.5], [80, 3]])
    np.testing.assert_allclose(
        pixels_to_map(geo)(points), on_map(shapely.LineString(points), ROTATED).coords, rtol=0, atol=1e-4
    )
    np.testing.assert_allclose(
        map_to_pixels(geo, "EPSG:4326")(pixels_to_map(geo, "EPSG:4326")(points)), points, atol=1e-4
    )
    assert [round(shape.area) for _, shape in read_regions(path, (100, 100), geo)] == [200, 400]


def test_the_class_field(tmp_path, image):
    path = gis_file(tmp_path / "a.shp", MAPPED, {"code": [300, 0], "hectares": [2.5, 4.1], **CLASSES})
    assert names(open_dataset(image, path)) == {1: "a", 2: "b"}
    refused("'kind'.* one of: code, cover", image, path, class_field="kind")
    assert names(open_dataset(image, path, class_field="COVER")) == {1: "a", 2: "b"}
    np.testing.assert_array_equal(ids(open_dataset(image, path, class_field="code")), np.array([-1, 300, 0])[EXPECTED])


def test_layers_in_different_crs(tmp_path, image):
    gis_file(tmp_path / "a.gpkg", MAPPED[:1], {"cover": ["a"]}, layer="one")
    path = gis_file(tmp_path / "a.gpkg", in_crs(MAPPED[1:], "EPSG:4326"), {"cover": ["b"]}, "EPSG:4326", layer="two")
    np.testing.assert_array_equal(positions(open_dataset(image, path)), EXPECTED)


def test_one_file_for_a_folder_of_images(tmp_path):
    for name, left in (("east", 40), ("far", 900), ("west", 0)):
        geotiff(
            tmp_path / "i" / f"{name}.tif",
            np.ones((100, 40), "uint8"),
            compose(NORTH_UP, rasterio.Affine.translation(left, 0)),
        )
    dataset = open_dataset(tmp_path / "i", gis_file(tmp_path / "a.gpkg", MAPPED, CLASSES))
    assert [areas(dataset, n) for n in range(len(dataset.examples))] == [{"a": 0, "b": 400}, {"a": 200, "b": 0}]
    assert "far.tif" in dataset.notes[0]
    refused("cannot serve several images", [blank(), blank()], plain_geojson(tmp_path / "a.geojson", BOXES))


def test_a_shapefile_with_no_prj(tmp_path, image):
    upwards = [on_map(shape, rasterio.Affine.scale(1, -1)) for shape in BOXES]
    for picture, shapes in ((image, MAPPED), (blank(), upwards)):
        path = gis_file(tmp_path / "a.shp", shapes, CLASSES)
        path.with_suffix(".prj").unlink()
        np.testing.assert_array_equal(positions(open_dataset(picture, path)), EXPECTED)


def test_a_crs_that_cannot_be_used(tmp_path, image):
    refused("is in a CRS but array is not georeferenced", blank(), gis_file(tmp_path / "a.gpkg", MAPPED, CLASSES))
    crs = {"type": "name", "properties": {"name": "EPSG:999999"}}
    refused("CRS cannot be converted", image, plain_geojson(tmp_path / "a.geojson", MAPPED, crs=crs))


@pytest.mark.parametrize(
    ("name", "part"), [("a.shp", ".shp"), ("a.shp", ".shx"), ("a.shp", ".dbf"), ("a.gpkg", ".gpkg")]
)
def test_damaged_files(tmp_path, image, name, part):
    path = gis_file(tmp_path / name, MAPPED, CLASSES)
    damaged = path.with_suffix(part)
    damaged.write_bytes(damaged.read_bytes()[: damaged.stat().st_size * 9 // 10])
    refused(f"{name}: (is cut short|cannot read it)", image, path)
    damaged.unlink()
    refused(f"{name}: (no such file|its {part} file is missing)", image, path)
