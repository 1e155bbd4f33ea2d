import gzip
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import shapely
from shapely import LineString, MultiPoint, Point, Polygon, box

from gigactf.annotations import open_dataset, read_regions
from gigactf.errors import LabelError
from gigactf.grid import Window
from gigactf.sources import Source, open_image
from tests.annotations.helpers import areas, blank, direct_census, feature, geojson, positions, refused

OTHER = feature(box(90, 90, 100, 100), "other")


def read(tmp_path, *features, image=None):
    return open_dataset(blank() if image is None else image, geojson(tmp_path / "a.geojson", *features, OTHER))


@pytest.mark.parametrize(
    ("classification", "name", "colour"),
    [
        ("Tumor", "Tumor", None),
        ({"name": "Ignore*", "color": [1, 2, 3]}, "Ignore*", (1, 2, 3)),
        ({"names": ["Tumor", "Positive"], "color": [1.0, 2.0, 3.0]}, "Tumor: Positive", (1, 2, 3)),
        ({"name": "Tumor", "colorRGB": -3670016}, "Tumor", (200, 0, 0)),
    ],
)
def test_forms_of_classification(tmp_path, classification, name, colour):
    dataset = read(tmp_path, feature(box(10, 20, 30, 25), classification))
    assert areas(dataset) == {name: 100, "other": 100}
    (found,) = (c for c in dataset.classes if c.name == name)
    assert found.ignored == (name == "Ignore*")
    assert colour in (None, found.colour)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [lambda f: {"type": "FeatureCollection", "features": [f]}, lambda f: [f], lambda f: f, lambda f: f["geometry"]],
)
def test_top_levels(tmp_path, wrap, packed):
    data = json.dumps(wrap(feature(box(1, 2, 3, 4)))).encode()
    path = tmp_path / ("a.geojson.gz" if packed else "a.geojson")
    path.write_bytes(gzip.compress(data) if packed else data)
    assert read_regions(path, (10, 10)) == [("region 1", box(1, 2, 3, 4))]


@pytest.mark.parametrize(
    ("shape", "pixels"),
    [
        (box(0, 0, 40, 40) - box(10, 10, 20, 20), 1500),
        (Polygon([(0, 0), (40, 20), (40, 0), (0, 20)]), 400),
        (box(-50, -1e6, 10, 10), 100),
        (shapely.MultiPolygon([box(0, 0, 5, 5), box(100, 0, 120, 50)]), 25),
        (shapely.GeometryCollection([box(0, 0, 5, 5), MultiPoint([(10, 10), (20.9, 20.1)])]), 27),
        (shapely.force_3d(box(0, 0, 5, 5)), 25),
    ],
)
def test_holes_crossings_and_overhangs(tmp_path, shape, pixels):
    assert areas(read(tmp_path, feature(shape, "a")))["a"] == pixels


def test_a_small_region_shows_through_a_later_large_one(tmp_path):
    dataset = read(tmp_path, feature(box(10, 10, 20, 20), "focus"), feature(box(0, 0, 50, 50), "around"))
    assert areas(dataset) == {"around": 2400, "focus": 100, "other": 100}


def test_the_brush_is_in_pixels_of_the_grid(tmp_path):
    stroke, dot = LineString([(10, 42), (70, 42)]), Point(41, 81)
    labels = read(tmp_path, feature(stroke, "a"), feature(dot, "b")).examples[0].labels
    for scale in (1, 2):
        wide = labels.raster(Window(0, 0, 100, 100), scale, brush=6)
        assert np.sum(wide[:, 40 // scale] == 1) == 6
        assert np.sum(wide == 2) == pytest.approx(9 * np.pi, abs=5)
    assert np.argwhere(labels.raster(Window(0, 0, 25, 25), 4) == 2).tolist() == [[20, 10]]


def test_windows_agree_with_the_whole(tmp_path):
    disc, wave = (
        Point(300, 280).buffer(250, quad_segs=200),
        LineString([(x, 300 + 90 * np.sin(x / 40)) for x in range(600)]),
    )
    dataset = read(tmp_path, feature(disc, "a"), feature(wave, "b"), image=blank(520, 610))
    labels = pickle.loads(pickle.dumps(dataset.examples[0].labels))
    outer = Window(-20, -20, 330, 330)
    whole = labels.raster(outer, 2, 3)
    assert not whole[:20].any() and not whole[280:].any()
    centres = 2 * np.mgrid[-20:330, -20:330] + 1
    inside = shapely.contains_xy(disc, centres[1], centres[0]) & (centres[0] < 520)
    np.testing.assert_array_equal((whole == 1)[whole != 2], inside[whole != 2])
    windows = list(outer.split(70, 90))
    with ThreadPoolExecutor(3) as pool:
        for window, part in zip(windows, pool.map(lambda w: labels.raster(w, 2, 3), windows), strict=True):
            assert np.sum(part != whole[window.within(outer)]) <= 1
    np.testing.assert_array_equal(labels.census(), direct_census(positions(dataset, brush=16)))


def test_the_census_of_a_huge_slide_misses_no_speck(tmp_path):
    speck, region = box(70_001, 50_001, 70_003, 50_003), Point(20_000, 30_000).buffer(2000)
    shapes = feature(speck, "a"), feature(region, "b"), feature(Point(99_000, 300), "c")
    census = read(tmp_path, *shapes, image=blank(100_000, 100_000)).examples[0].labels.census()
    assert census[census[:, 2] == 1, :2].tolist() == [[195, 273]]
    assert census[census[:, 2] == 2, 3].sum() == pytest.approx(region.area, rel=0.02)
    assert census[census[:, 2] == 3, :2].tolist() == [[1, 386]]


class BoundedSlide(Source):
    name = stem = "slide"
    info = replace(open_image(blank(200, 200)).info, origin=(30, 70))
    read_tile = fingerprint = None


def test_coordinates_start_at_the_slides_bounds(tmp_path):
    dataset = read(tmp_path, feature(box(1, 2, 2, 3), "a"), image=BoundedSlide())
    assert np.argwhere(positions(dataset) == 1).tolist() == [[32, 71]]


def test_unclassified_shapes_are_left_out_and_noted(tmp_path):
    dataset = read(tmp_path, feature(box(0, 0, 80, 80)), feature(box(0, 0, 5, 5), "a"))
    assert areas(dataset) == {"a": 25, "other": 100}
    assert "1 of 3 shapes have no class" in dataset.notes[0]


def test_regions_are_named_and_clipped(tmp_path):
    shapes = [
        feature(box(-5, 0, 10, 10), "Tumor", name="core 1", parcel="007"),
        feature(box(200, 0, 210, 10), name="elsewhere"),
        feature(box(0, 0, 5, 5), "Tumor", parcel=12),
        feature(box(0, 0, 2, 2)),
    ]
    path = geojson(tmp_path / "a.geojson", *shapes)
    with pytest.warns(UserWarning, match="1 of 4 shapes lie outside"):
        regions, parcels = (read_regions(path, (99, 99), name_field=field) for field in (None, "Parcel"))
    assert [(name, shape.area) for name, shape in regions] == [("core 1", 100), ("Tumor", 25), ("region 4", 4)]
    assert [name for name, _ in parcels] == ["007", "12", "region 4"]
    with pytest.raises(LabelError, match="lie outside the image"):
        read_regions(path, (99, 99), origin=(500, 0))


@pytest.mark.parametrize(
    ("document", "pattern"),
    [
        ([], "holds no shapes"),
        ({"1": "tumour"}, "not GeoJSON"),
        (7, "not GeoJSON"),
        ([OTHER], "holds a single class"),
        ([feature(box(0, 0, 5, 5))], "no shape has a class"),
        ([feature(box(200, 0, 300, 5), "a")], r"all of its shapes \(x 200 to 300, y 0 to 5\) lie outside"),
        ([feature(box(200, 0, 300, 5), "a"), OTHER], "class 'a' .* has no pixels, as its shapes lie outside"),
        ([OTHER, {"type": "Polygon", "coordinates": [[["x", 1]]]}], "feature 2 has no readable geometry"),
        ([{"type": "Feature", "geometry": 5}], "feature 1 has no readable geometry"),
        ([{"type": "LineString", "coordinates": [[0, 0], [np.nan, 1]]}], "coordinate nan"),
        ([feature(Point(1, 1), f"cell {n}") for n in range(300)], "300 classes"),
    ],
)
def test_bad_files(tmp_path, document, pattern):
    (tmp_path / "a.geojson").write_text(json.dumps(document))
    refused(rf"a\.geojson: .*{pattern}", blank(), tmp_path / "a.geojson")
