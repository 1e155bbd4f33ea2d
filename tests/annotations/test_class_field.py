"""Which attribute, or layer, is the class."""

import pytest
from shapely import box

from gigactf.annotations import open_dataset
from tests.annotations.helpers import geotiff, gis_file, names, noted, on_map, refused

SHAPES = [on_map(box(x, 0, x + 10, 10)) for x in (0, 20, 40, 60)]


def two_layers(path, fields):
    for layer, rows in (("forest", slice(2)), ("water", slice(2, 4))):
        gis_file(path, SHAPES[rows], {name: values[rows] for name, values in fields.items()}, layer=layer)
    return path


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ["forest", "water"]),
        ({"id": [1, 2, 1, 2]}, ["forest", "water"]),
        ({"id": [1, 2, 3, 4]}, ["forest", "water"]),
        ({"id": [1, 2, 1, 2], "cover": "abab"}, ["a", "b"]),
        ({"class": [5, 6, 5, 6]}, ["class 5", "class 6"]),
    ],
)
def test_layers(tmp_path, fields, expected):
    dataset = open_dataset(geotiff(tmp_path / "i.tif"), two_layers(tmp_path / "a.gpkg", fields))
    assert list(names(dataset).values()) == expected


@pytest.mark.parametrize("values", [[2020, 2021, 2020, 2020], ["f1", "f2", "w1", "w2"], ["wet", "dry", "", ""]])
def test_layers_or_a_field(tmp_path, values):
    image, path = geotiff(tmp_path / "i.tif"), two_layers(tmp_path / "a.gpkg", {"other": values})
    refused("--class-field one of: other, layer", image, path)
    assert names(open_dataset(image, path, class_field="layer")) == {1: "forest", 2: "water"}


def test_a_lone_text_wins_over_numbers(tmp_path):
    path = gis_file(tmp_path / "a.shp", SHAPES, {"year": [1, 1, 1, 2], "class_id": [7, 8, 7, 8], "cover": "abab"})
    dataset = open_dataset(geotiff(tmp_path / "i.tif"), path)
    assert names(dataset) == {1: "a", 2: "b"} and noted(dataset, "taken from 'cover'.*year, class_id")


@pytest.mark.parametrize(
    "fields",
    [
        {"id": [1, 2, 3, 4]},
        {"cover": "abab", "owner": "xxyy"},
        {"class_id": [1, 2, 1, 2], "name": "wxyz"},
        {"code": [1, 2, 1, 2], "comment": ["wet", "", "", ""]},
    ],
)
def test_fields_in_doubt(tmp_path, fields):
    path = gis_file(tmp_path / "a.gpkg", SHAPES, fields)
    refused(f"--class-field one of: {', '.join(fields)}", geotiff(tmp_path / "i.tif"), path)


def test_a_field_called_class_settles_a_doubt(tmp_path):
    path = gis_file(tmp_path / "a.gpkg", SHAPES, {"remarks": "wxyz", "Class": "abab"})
    assert names(open_dataset(geotiff(tmp_path / "i.tif"), path)) == {1: "a", 2: "b"}


def test_an_id_that_repeats_is_a_class(tmp_path):
    path = gis_file(tmp_path / "a.shp", SHAPES, {"id": [3, 5, 3, 5]})
    assert list(names(open_dataset(geotiff(tmp_path / "i.tif"), path))) == [3, 5]
