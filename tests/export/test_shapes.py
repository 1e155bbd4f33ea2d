import json

import numpy as np
import pyogrio
import pytest
import shapely
from pyproj import CRS, Geod

import gigactf
from gigactf.annotations import open_dataset, read_regions
from gigactf.export import formats, generalising, grids
from gigactf.grid import Window
from gigactf.sources import Georeference
from tests.export.results import NORTH_UP, PLACES, UTM, features, make_result, object_sizes, painted, speckled
from tests.scenes import NAMES, layout, run, scene, write_slide


def read_gis(path):
    meta, _, shapes, columns = pyogrio.raw.read(path)
    shapes = shapely.from_wkb(shapes)
    assert shapely.is_valid(shapes).all()
    return meta["crs"], shapes, dict(zip(meta["fields"], columns, strict=True))


@pytest.mark.parametrize("name", ["a.geojson", "a.geojson.gz"])
def test_a_labelled_slide_reads_back_as_its_labels(model, tmp_path, name):
    slide = write_slide(tmp_path / "slide.tif", scene((301, 398), seed=3, region=80)[0])
    result = model.label(slide).save(tmp_path / "out" / "slide")
    assert "Dropped" not in run("export", result.path, "-o", tmp_path / name).output
    example = open_dataset(slide, tmp_path / name, known=model.classes).examples[0]
    assert (result.label_scale, result.labels_per_leaf) == (1, 4)
    expected = result.labels.compute()
    np.testing.assert_array_equal(example[1].raster(Window(0, 0, 301, 398)), expected)


@pytest.mark.parametrize(("seed", "noise", "scale"), [(0, 0.15, 4), (1, 0.5, 1), (2, 1, 7.3), (3, 0.3, 1 / 3)])
def test_each_object_is_one_valid_polygon(tmp_path, seed, noise, scale):
    labels = speckled((51, 39), seed, noise)
    gigactf.export_result(make_result(tmp_path / "r", labels, scale=scale), path := tmp_path / "a.geojson")
    _, shapes = features(path)
    assert {shape.geom_type for shape in shapes} == {"Polygon"}
    assert len(shapes) == sum(len(object_sizes(labels, id)) for id in NAMES)
    assert shapely.coverage_is_valid(shapes)
    np.testing.assert_array_equal(painted(path, labels.shape, scale), labels)


def test_qupath_gets_names_colours_and_its_own_origin(tmp_path):
    result = make_result(tmp_path / "r", np.full((20, 30), 3), image_shape=(78, 119), origin=(7, 100))
    gigactf.export_result(result, tmp_path / "a.geojson")
    rows, shapes = features(tmp_path / "a.geojson")
    assert rows == [{"objectType": "annotation", "classification": {"name": "tumour", "color": [44, 160, 44]}}]
    assert shapes[0].equals(shapely.box(-100, -7, 19, 71))


def test_specks_go_only_when_qupath_would_have_too_many(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "QUPATH_SHAPES", 40)
    labels = speckled()
    result = make_result(tmp_path / "r", labels)
    said = run("export", result.path, "-o", tmp_path / "a.geojson").stdout
    kept = painted(tmp_path / "a.geojson", labels.shape)
    assert 10 < len(features(tmp_path / "a.geojson")[1]) <= 40
    assert f"changing {np.mean((kept != labels)[labels > 0]):.2%}" in said and "--min-area 0" in said

    limit = said.split("under ")[1].split(",")[0]
    run("export", result.path, "-o", tmp_path / "b.geojson", "--min-area", limit)
    assert (tmp_path / "b.geojson").read_bytes() == (tmp_path / "a.geojson").read_bytes()
    assert "Dropped" not in run("export", result.path, "-o", tmp_path / "c.geojson", "--min-area", 0).stdout
    np.testing.assert_array_equal(painted(tmp_path / "c.geojson", labels.shape), labels)
    assert gigactf.export_result(result, tmp_path / "a.gpkg").notes == []


@pytest.mark.parametrize(("most", "grid"), [(2000, 4), (500, 16)])
def test_outlines_are_simplified_only_when_qupath_would_have_too_many_vertices(tmp_path, monkeypatch, most, grid):
    monkeypatch.setattr(generalising, "VERTICES", most)
    monkeypatch.setattr(grids, "BAND_STEP", 64)
    labels = layout((201, 263), 0, 50)
    command = "export", make_result(tmp_path / "r", labels).path, "-o", (path := tmp_path / "a.geojson")
    said = run(*command).stdout
    shapes = features(path)[1]
    assert f"a grid of {grid}px" in said and shapely.get_num_coordinates(shapes).sum() <= most
    assert shapely.coverage_is_valid(shapes) and shapely.area(shapes).sum() == pytest.approx(labels.size * 16)
    changed = np.mean(painted(path, labels.shape) != labels)
    assert changed < 0.02 * grid / 2 and changed == pytest.approx(
        float(said.split("which ")[1].split("%")[0]) / 100, abs=0.03
    )
    for option in ("--simplify", "--min-area"):
        assert "vertices" not in run(*command, option, 0).stdout
        np.testing.assert_array_equal(painted(path, labels.shape), labels)


@pytest.mark.parametrize("area", [80, "80px", "20um2", "20 µm²", "2e-5mm2"])
def test_min_area_fills_holes_and_keeps_the_rest(tmp_path, area):
    labels = np.ones((40, 40), np.uint8)
    labels[:, 30:] = 0
    labels[14:19, 5] = 2  # just large enough, and across a seam
    labels[30, 3] = 0  # no-data is never filled
    expected = labels.copy()
    labels[15:17, 10:12] = labels[5, 35] = 3  # a speck, and an island that is one
    labels[20:22, 34:36], labels[22, 34:36], expected[20:23, 34:36] = 2, 3, 2  # specks that make a large island
    gigactf.export_result(make_result(tmp_path / "r", labels, pixel_size=5e-7), tmp_path / "a.json", min_area=area)
    np.testing.assert_array_equal(painted(tmp_path / "a.json", labels.shape), expected)


def test_a_speck_joins_the_neighbour_with_the_longest_border(tmp_path):
    labels = np.ones((20, 40), np.uint8)
    labels[:, 30:], labels[15:17, 30:32] = 2, 3
    gigactf.export_result(make_result(tmp_path / "r", labels), tmp_path / "a.json", min_area=100)
    assert (painted(tmp_path / "a.json", labels.shape)[:, 30:] == 2).all()


@pytest.mark.parametrize(("seed", "length"), [(0, "4um"), (1, 6), (2, "40px")])
def test_simplified_neighbours_neither_overlap_nor_part(tmp_path, seed, length):
    result = make_result(tmp_path / "r", np.maximum(speckled(seed=seed, noise=0.04), 1), pixel_size=5e-7)
    gigactf.export_result(result, tmp_path / "exact.json")
    gigactf.export_result(result, tmp_path / "simple.json", simplify=length)
    exact, simple = (features(tmp_path / name)[1] for name in ("exact.json", "simple.json"))
    assert len(simple) == len(exact) and shapely.coverage_is_valid(simple)
    assert shapely.area(simple).sum() == pytest.approx(200 * 280)
    assert shapely.get_num_coordinates(simple).sum() < 0.75 * shapely.get_num_coordinates(exact).sum()


def test_classes_are_chosen_by_name_or_id(tmp_path):
    labels = speckled()
    run(
        "export", make_result(tmp_path / "r", labels).path, "-o", tmp_path / "a.json", "--class", "Tumour", "--class", 1
    )
    np.testing.assert_array_equal(painted(tmp_path / "a.json", labels.shape), labels * (labels != 2))


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.shp", "a.fgb"])
@pytest.mark.parametrize("place", PLACES)
def test_map_shapes_lie_on_the_image(tmp_path, name, place):
    labels = np.zeros((50, 70), np.uint16)
    labels[10:40, 20:25], labels[0, 0] = 300, 65535
    result = make_result(tmp_path / "r", labels, {0: "soil", 300: "forêt"}, geo=PLACES[place])
    gigactf.export_result(result, tmp_path / name)
    crs, shapes, table = read_gis(tmp_path / name)
    assert CRS(crs) == CRS(UTM)
    assert sorted(zip(*table.values(), strict=True)) == [("forêt", 300, 150 * 1600), ("soil", 0, 3349 * 1600)]
    centre = {"north-up": (900, -1000), "south-up": (900, 1000)}.get(place, (1320, -260))
    forest = shapes[table["class_id"] == 300][0]
    assert forest.centroid.coords[0] == pytest.approx(np.add(centre, (500_000, 4_000_000)), abs=1e-3)
    assert forest.area == pytest.approx(150 * 1600)


def test_a_crs_without_a_code_is_kept(tmp_path):
    own = CRS("+proj=laea +lat_0=12.5 +lon_0=33.25 +datum=WGS84")
    result = make_result(tmp_path / "r", speckled(), geo=Georeference(own.to_wkt(), (10, 0, 0, 0, -10, 0)))
    gigactf.export_result(result, tmp_path / "a.geojson")
    assert CRS(read_gis(tmp_path / "a.geojson")[0]).equals(own)


def test_areas_in_degrees_are_true(tmp_path):
    geo = Georeference(CRS.from_epsg(4326).to_wkt(), (0.02, 0, 10, 0, -0.02, 65))
    labels = np.repeat([[1], [2]], 25, 0).repeat(70, 1)
    gigactf.export_result(make_result(tmp_path / "r", labels, geo=geo, pixel_size=1500.0), tmp_path / "a.geojson")
    rows, shapes = features(tmp_path / "a.geojson")
    true = [Geod(ellps="WGS84").geometry_area_perimeter(shape.segmentize(0.05))[0] for shape in shapes]
    assert [row["area_m2"] for row in rows] == pytest.approx(true, rel=1e-4)
    assert shapely.total_bounds(shapes) == pytest.approx((10, 61, 15.6, 65))


def test_a_map_can_go_to_qupath(tmp_path):
    result = make_result(tmp_path / "r", labels := speckled(), geo=NORTH_UP)
    run("export", result.path, "-o", tmp_path / "a.geojson", "--coordinates", "pixels")
    assert "crs" not in json.loads((tmp_path / "a.geojson").read_text())
    np.testing.assert_array_equal(painted(tmp_path / "a.geojson", labels.shape), labels)


def test_a_plain_image_gets_a_geopackage_as_qgis_shows_it(tmp_path):
    gigactf.export_result(make_result(tmp_path / "r", np.ones((20, 30))), tmp_path / "a.gpkg")
    _, shapes, table = read_gis(tmp_path / "a.gpkg")
    assert shapes[0].bounds == (0, -80, 120, 0) and np.isnan(table["area_m2"][0])
    assert read_regions(tmp_path / "a.gpkg", (80, 120))[0][1].equals(shapely.box(0, 0, 120, 80))


@pytest.mark.parametrize("options", [{}, {"min_area": 50, "simplify": 8}, {"uncertain": 3}])
@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson"])
def test_no_data_gives_no_shapes(tmp_path, name, options):
    result = make_result(tmp_path / "r", np.zeros((40, 40)), geo=NORTH_UP)
    assert gigactf.export_result(result, tmp_path / name, **options).shapes == 0
    assert pyogrio.read_info(tmp_path / name)["features"] == 0


@pytest.mark.parametrize("name", ["a.shp", "a.fgb"])
def test_other_gis_files_hold_what_a_geopackage_does(tmp_path, name):
    geo = Georeference(UTM, (1000, 0, 400_000, 0, -1000, 4_000_000))
    result = make_result(tmp_path / "r", speckled(), {1: "é" * 100, 2: "007", 3: "水"}, geo=geo, pixel_size=1000.0)
    found = []
    for path in (tmp_path / name, tmp_path / "a.gpkg"):
        gigactf.export_result(result, path)
        _, shapes, table = read_gis(path)
        outlines = shapely.to_wkt(shapely.normalize(shapely.get_parts(shapes)))
        found.append(sorted(zip(outlines, *table.values(), strict=True)))
    assert found[0] == found[1] and max(row[-1] for row in found[0]) > 1e9
    assert gigactf.export_result(make_result(tmp_path / "none", np.zeros((9, 9))), tmp_path / name).shapes == 0
    assert not len(pyogrio.raw.read(tmp_path / name)[2])


@pytest.fixture
def doubtful(tmp_path):
    """A wide patch unlike training, a lesser doubt far from it, and no-data, whose confidence is 0 too."""
    labels, confidence = np.ones((96, 96)), np.full((96, 96), 99)
    confidence[:16, :16], confidence[80:88, 40:48] = 0, 50
    labels[40:60] = confidence[40:60] = 0
    return make_result(tmp_path / "r", labels, confidence=confidence, geo=NORTH_UP)


def test_uncertain_squares_are_doubtful_and_apart(doubtful, tmp_path):
    run(
        "export",
        doubtful.path,
        "-o",
        tmp_path / "a.json",
        "--uncertain",
        2,
        "--size",
        "320m",
        "--coordinates",
        "pixels",
    )
    rows, shapes = features(tmp_path / "a.json")
    assert shapely.bounds(shapes).tolist() == [[0, 0, 32, 32], [160, 320, 192, 352]]
    assert rows[1] == {"objectType": "annotation", "measurements": {"rank": 2, "confidence": 50}}


def test_uncertain_squares_run_out_without_overlap(doubtful, tmp_path):
    exported = gigactf.export_result(doubtful, tmp_path / "a.gpkg", uncertain=1000, size=32)
    _, shapes, table = read_gis(tmp_path / "a.gpkg")
    assert len(shapes) == 120 and "Only 120" in exported.notes[0] and set(table["class"]) == {""}
    assert shapely.union_all(shapes).area == 120 * 320**2
