"""What counts in QuPath's files, also once GeoPandas has saved them again."""

import json

import pytest
from shapely import Polygon, box

from gigactf.annotations import open_dataset, read_regions
from tests.annotations.helpers import areas, blank, feature, geojson, geotiff, gis_file, noted, refused

SHAPES = [box(10, 10, 30, 30), box(50, 50, 60, 60)]
CLASSES = [{"name": "Tumor", "color": [200, 0, 0]}, {"name": "Stroma", "color": [0, 200, 0]}]
BOTH = list(map(feature, SHAPES, CLASSES))
AREAS = {"Stroma": 100, "Tumor": 400}
LON_LAT = {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}


def detection(shape, name, object_type="cell"):
    return feature(shape) | {"properties": {"objectType": object_type, "classification": name}}


@pytest.mark.parametrize("region", [box(0, 0, 100, 100), box(12, 12, 15, 15)])
def test_region_is_no_class_but_is_a_region(tmp_path, region):
    path = geojson(tmp_path / "a.geojson", feature(region, "Region*"), *BOTH)
    dataset = open_dataset(blank(), path)
    assert areas(dataset) == AREAS and noted(dataset, r"1 of 3 shapes are Region\*")
    assert read_regions(path, (100, 100))[0][0] == "Region*"


@pytest.mark.parametrize("object_type", ["cell", "detection", "tile", "tmaCore"])
def test_only_annotations_count_where_there_are_any(tmp_path, object_type):
    cell = detection(box(12, 12, 15, 15), "Positive", object_type)
    dataset = open_dataset(blank(), geojson(tmp_path / "a.geojson", *BOTH, cell))
    assert areas(dataset) == AREAS and noted(dataset, "1 of 3 shapes are detections")


def test_detections_of_old_versions(tmp_path):
    cell = {**BOTH[0], "id": "PathCellObject", "properties": {"classification": {"name": "Positive"}}}
    assert areas(open_dataset(blank(), geojson(tmp_path / "a.geojson", *BOTH, cell))) == AREAS


def test_detections_count_only_alone(tmp_path):
    cells = list(map(detection, SHAPES, CLASSES))
    assert areas(open_dataset(blank(), geojson(tmp_path / "a.geojson", *cells))) == AREAS
    around = feature(box(0, 0, 99, 99), objectType="annotation")
    refused("no shape has a class .*2 are detections", blank(), geojson(tmp_path / "a.geojson", around, *cells))


@pytest.mark.parametrize("plane", [{"c": -1, "z": 2, "t": 0}, {"c": -1, "z": 0, "t": 1}])
def test_other_planes_do_not_count(tmp_path, plane):
    above = feature(box(12, 12, 15, 15), "Stroma")
    above["geometry"]["plane"] = plane
    dataset = open_dataset(blank(), geojson(tmp_path / "a.geojson", *BOTH, above))
    assert areas(dataset) == AREAS and noted(dataset, "1 of 3 shapes lie on another z or t plane")
    refused("holds no shapes .*another z or t plane", blank(), geojson(tmp_path / "a.geojson", above))


@pytest.mark.parametrize("as_text", [dict, str, json.dumps])
def test_saved_again_by_geopandas(tmp_path, as_text):
    path = geojson(tmp_path / "a.geojson", *map(feature, SHAPES, map(as_text, CLASSES)), crs=LON_LAT)
    for image in (blank(), geotiff(tmp_path / "i.tif")):
        dataset = open_dataset(image, path)
        assert areas(dataset) == AREAS and dataset.classes[1].colour == (200, 0, 0)
        assert noted(dataset, "marked as longitude and latitude but is not")


@pytest.mark.parametrize(("name", "field"), [("a.gpkg", "classification"), ("a.shp", "classifica")])
def test_saved_again_for_a_gis(tmp_path, name, field):
    fields = {"id": ["f3-a", "9c-b"], "objectType": ["annotation"] * 2, field: list(map(str, CLASSES))}
    assert areas(open_dataset(blank(), gis_file(tmp_path / name, SHAPES, fields, "EPSG:4326"))) == AREAS


@pytest.mark.parametrize("text", ["{'name': open('x')}", "{" * 300, "{1, 2}", "{'name': '" + "a" * 400 + "'}"])
def test_a_classification_that_cannot_be_read(tmp_path, text):
    refused("which cannot be read", blank(), geojson(tmp_path / "a.geojson", feature(SHAPES[0], text)))


def test_shapes_that_mark_nothing_are_counted(tmp_path):
    flat = feature(Polygon([(0, 0), (5, 5), (9, 9)]), "Tumor")
    dataset = open_dataset(blank(), geojson(tmp_path / "a.geojson", *BOTH, flat, {**flat, "geometry": None}))
    assert noted(dataset, "1 of 4 shapes have no area") and noted(dataset, "1 of 4 shapes have no geometry")


def test_counts_are_summed_over_files(tmp_path):
    paths = [geojson(tmp_path / f"{n}.geojson", *BOTH, feature(box(0, 0, 5, 5))) for n in range(5)]
    (note,) = open_dataset([blank()] * 5, paths).notes
    assert "and 2 more: 5 of 15 shapes have no class" in note
