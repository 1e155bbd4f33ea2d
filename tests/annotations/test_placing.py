"""Which frame a file's shapes are in, and those that miss the image."""

import numpy as np
import rasterio
import shapely
from shapely import box

from gigactf.annotations import open_dataset, placing
from tests.annotations.helpers import (
    NORTH_UP,
    areas,
    blank,
    compose,
    feature,
    geojson,
    geotiff,
    gis_file,
    noted,
    on_map,
    refused,
)

INSIDE = [box(0, 0, 10, 10), box(20, 20, 30, 30)]
OUTSIDE = [box(x, 0, x + 10, 10) for x in (200, 300, 400)]


def test_the_frame_that_fits_most_wins(tmp_path):
    shapes = feature(box(0, -40, 10, 3), cover="a"), feature(box(20, -50, 30, 3), cover="b")
    assert areas(open_dataset(blank(), geojson(tmp_path / "a.geojson", *shapes))) == {"a": 400, "b": 500}


def test_pixels_that_qgis_marks_as_degrees(tmp_path):
    path = gis_file(tmp_path / "a.gpkg", [box(0, -140, 10, -100), box(0, -200, 10, -150)], {"c": "ab"}, "EPSG:4326")
    assert areas(open_dataset(blank(200, 200), path)) == {"a": 400, "b": 500}


def test_large_shapes_in_degrees_are_not_taken_for_pixels(tmp_path):
    shapes = [box(14, 44, 16, 46), box(15.001, 45.147, 15.004, 45.15), box(30, 30, 40, 40), box(50, 50, 60, 60)]
    path = geojson(tmp_path / "a.geojson", *(feature(s, cover=c) for s, c in zip(shapes, "abab", strict=True)))
    assert sum(areas(open_dataset(geotiff(tmp_path / "i.tif"), path)).values()) == 100 * 100


def test_shapes_that_miss_the_image_are_counted(tmp_path):
    path = geojson(tmp_path / "a.geojson", *map(feature, INSIDE + OUTSIDE[:2], "abab"))
    assert noted(open_dataset(blank(), path), "2 of 4 shapes lie outside the image")


def test_most_shapes_may_miss_only_on_a_map(tmp_path):
    path = geojson(tmp_path / "a.geojson", *map(feature, INSIDE + OUTSIDE, "ababa"))
    refused("3 of its 5 shapes .* lie outside", blank(), path)
    path = gis_file(tmp_path / "a.gpkg", list(map(on_map, INSIDE + OUTSIDE)), {"cover": "ababa"})
    assert noted(open_dataset(geotiff(tmp_path / "i.tif"), path), "3 of 5 shapes lie outside the image")


def test_each_image_handles_only_the_shapes_near_it(tmp_path, monkeypatch):
    for number in range(20):
        geotiff(tmp_path / "i" / f"{number}.tif", None, compose(NORTH_UP, rasterio.Affine.translation(100 * number, 0)))
    shapes = [on_map(box(x + 20, 20, x + 30, 30)) for x in range(0, 2100, 50)]
    path = gis_file(tmp_path / "a.gpkg", shapes, {"cover": "ab" * 21})
    handled, transform = [], shapely.transform

    def counting(geometries, *arguments):
        handled.append(np.size(geometries))
        return transform(geometries, *arguments)

    monkeypatch.setattr(placing.shapely, "transform", counting)
    dataset = open_dataset(tmp_path / "i", path)
    assert sum(handled) <= 4 * len(shapes)
    assert all(areas(dataset, number) == {"a": 100, "b": 100} for number in range(20))
    assert noted(dataset, "2 of 42 shapes lie outside the images")
