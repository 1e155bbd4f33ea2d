import csv

import numpy as np
import pytest
import shapely
from pyproj import CRS, Geod, Transformer

import gigactf
from gigactf.export.cover import cover, outline_edges
from gigactf.grid import Window
from gigactf.sources import Georeference
from tests.export.results import PLACES, make_result, object_sizes, slow_cover, speckled, write_regions
from tests.scenes import NAMES, refusal, run


@pytest.mark.parametrize("seed", range(6))
def test_cover_is_the_area_of_intersection(seed):
    corners = np.random.default_rng(seed).random((9, 2)) * 14
    polygon = shapely.make_valid(shapely.Polygon(corners.round() if seed % 2 else corners), method="structure")
    polygon = polygon.buffer(0) - shapely.Point(7, 7).buffer(1.5)
    found = cover(outline_edges(polygon), Window(3, 0, 11, 12))
    np.testing.assert_allclose(found, slow_cover(polygon, (11, 12))[3:], atol=2e-6)


@pytest.mark.parametrize("noise", [0.1, 1])
def test_whole_image(tmp_path, noise):
    labels = speckled(noise=noise)
    result = make_result(tmp_path / "r", labels, image_shape=(199, 278), pixel_size=5e-7)
    pixels = slow_cover(shapely.box(0, 0, 278, 199), labels.shape, 4)
    for row, id in zip(gigactf.measure(result), NAMES, strict=True):
        sizes = object_sizes(labels, id, pixels)
        assert (row["region"], row["pixels"], row["objects"]) == ("r", sizes.sum(), len(sizes))
        assert row["area_mm2"] == pytest.approx(sizes.sum() * 0.25e-6)
        assert row["share"] == pytest.approx(sizes.sum() / pixels[labels > 0].sum())
        assert row["median_object_area_mm2"] == pytest.approx(np.median(sizes) * 0.25e-6)
        assert row["largest_object_pixels"] == sizes[-1]
        assert row["region_labelled"] == pytest.approx(pixels[labels > 0].sum() / pixels.sum(), abs=1e-6)


def test_regions_may_overlap_and_cut_objects(tmp_path):
    labels = speckled()
    shapes = {
        "ring": shapely.Point(150, 130).buffer(61) - shapely.Point(150, 130).buffer(20),
        "over the edge": shapely.Polygon([(-30, 11), (170, 30.5), (120, 150)]),
        "two": shapely.box(9, 9, 10, 10.5) | shapely.box(200, 100, 240, 180),
    }
    result = make_result(tmp_path / "r", labels, origin=(3, 5))
    rows = gigactf.measure(result, write_regions(tmp_path / "a.geojson", shapes))
    assert [row["region"] for row in rows[::3]] == list(shapes)
    for row in rows:
        pixels = slow_cover(shapely.transform(shapes[row["region"]], lambda xy: np.add(xy, (5, 3))), labels.shape, 4)
        sizes = object_sizes(labels * (pixels > 1e-4), row["id"], pixels)
        assert row["pixels"] == pytest.approx(sizes.sum(), abs=0.51) and row["objects"] == len(sizes)
        assert row["area_m2"] is None


@pytest.mark.parametrize("place", PLACES)
def test_exported_polygons_each_hold_one_object(tmp_path, place):
    result = make_result(tmp_path / "r", speckled((20, 24)), geo=PLACES[place])
    count = gigactf.export_result(result, tmp_path / "a.gpkg").shapes
    rows = [row for row in gigactf.measure(result, tmp_path / "a.gpkg", name_field="class") if row["objects"]]
    assert len(rows) == count > 20
    assert all((row["class"], row["objects"], row["share"]) == (row["region"], 1, 1) for row in rows)


def test_hectares_in_web_mercator_are_true(tmp_path):
    geo = Georeference(CRS.from_epsg(3857).to_wkt(), (1000, 0, 1e6, 0, -1000, 8.5e6))
    result = make_result(tmp_path / "r", np.ones((50, 70)), geo=geo, pixel_size=500.0)
    field = shapely.Polygon([(1.01e6, 8.49e6), (1.2e6, 8.45e6), (1.1e6, 8.31e6)]).segmentize(1000)
    field = shapely.transform(field, Transformer.from_crs(3857, 4326, always_xy=True).transform, interleaved=False)
    row = gigactf.measure(result, write_regions(tmp_path / "a.geojson", {"007": field}, crs="EPSG:4326"))[0]
    assert row["region"] == "007"
    assert row["area_ha"] == pytest.approx(abs(Geod(ellps="WGS84").geometry_area_perimeter(field)[0]) / 1e4, rel=1e-4)


def test_table_for_a_spreadsheet(tmp_path):
    labels = np.repeat([[0, 0, 7, 300]], 4, 0)
    result = make_result(tmp_path / "r", labels, {0: "=1+1", 7: "Ignore*", 300: "c", 301: "absent"})
    regions = write_regions(tmp_path / "a.geojson", {"@all": shapely.box(0, 0, 16, 16), "dot": shapely.Point(3, 3)})
    assert "points and lines" in run("measure", result.path, regions, "-o", tmp_path / "a.csv").stderr
    with open(tmp_path / "a.csv", newline="") as file:
        rows = [(r["region"], r["class"], r["share"], r["largest_object_pixels"]) for r in csv.DictReader(file)]
    assert rows == [
        ("'@all", "'=1+1", "0.6666666667", "128"),
        ("'@all", "Ignore*", "", "64"),
        ("'@all", "c", "0.3333333333", "64"),
        ("'@all", "absent", "0", ""),
    ]


def test_each_object_above_a_least_area(tmp_path):
    labels = np.zeros((40, 40))
    labels[10:30, 2:4] = labels[0, :3] = labels[39, 39] = 3
    result = make_result(tmp_path / "r", labels, geo=PLACES["north-up"])
    rows = gigactf.measure(result, each_object=True, min_area="0.48ha")
    assert [(r["class"], r["area_m2"], r["x"], r["y"]) for r in rows] == [
        ("tumour", 64000, 12, 80),
        ("tumour", 4800, 6, 2),
    ]
    row = gigactf.measure(result, min_area="0.48ha")[2]
    assert (row["objects"], row["pixels"]) == (2, 44 * 16)


def test_regions_without_labels(tmp_path):
    result = make_result(tmp_path / "r", np.zeros((10, 10)), image_shape=(60, 60))
    shapes = {"no-data": shapely.box(0, 0, 50, 50), "margin": shapely.box(45, 5, 55, 20)}
    rows = gigactf.measure(result, write_regions(tmp_path / "a.geojson", shapes))
    assert [(r["pixels"], r["share"], r["objects"], r["region_labelled"]) for r in rows] == [(0, None, 0, 0)] * 6


def test_bad_regions(tmp_path):
    command = "measure", make_result(tmp_path / "r", speckled()).path, "-o", tmp_path / "a.csv"
    assert "only points and lines" in refusal(*command, write_regions(tmp_path / "a.json", {"a": shapely.Point(3, 3)}))
    far = write_regions(tmp_path / "b.json", {"a": shapely.box(900, 900, 999, 999)})
    assert "lie outside" in refusal(*command, far)
    assert "give that file too" in refusal(*command, "--name-field", "a")
    assert "missing.gpkg" in refusal(*command, tmp_path / "missing.gpkg")
    assert "ends in .csv" in refusal(*command[:3], far)
    assert not (tmp_path / "a.csv").exists()
