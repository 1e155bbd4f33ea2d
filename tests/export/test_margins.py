import numpy as np
import pytest
import shapely
from pyproj import CRS

import gigactf
from gigactf.export.distances import INSIDE, OUTSIDE, nearness
from gigactf.grid import Window
from gigactf.results.tables import read_csv
from gigactf.sources import Georeference
from tests.export.results import make_result, object_sizes, speckled, write_regions
from tests.scenes import NAMES, layout, refusal, run


def slow_reach(sides, down, across):
    """Whether each label's centre is that near to a corner which both sides touch."""
    height, width = sides.shape
    y, x = np.indices(sides.shape) + 0.5
    reached = np.zeros(sides.shape, bool)
    for row, column in np.ndindex(height + 1, width + 1):
        if {INSIDE, OUTSIDE} <= set(sides[max(row - 1, 0) : row + 1, max(column - 1, 0) : column + 1].ravel()):
            reached |= np.hypot((y - row) / down, (x - column) / across) <= 1
    return reached


def by_zone(rows, key="pixels"):
    return {zone: sum(row[key] for row in rows if row["zone"] == zone) for zone in (row["zone"] for row in rows)}


@pytest.mark.parametrize("seed", range(6))
def test_nearness_is_euclidean(seed):
    rng = np.random.default_rng(seed)
    sides = np.where(layout((49, 64), seed, 40) == 1, INSIDE, OUTSIDE).astype(np.uint8)
    sides[rng.random(sides.shape) < 0.002], sides[rng.random(sides.shape) < 0.1] = INSIDE, 0
    widths = np.sort(rng.uniform(1, (3, 8, 20 + 20 * seed)))[:, None] * (1, (1, 1.9, 0.6)[seed % 3])
    found = nearness(lambda window: sides[window.slices], sides.shape, widths.tolist())(Window.of(sides.shape))
    np.testing.assert_array_equal(found, sum(slow_reach(sides, *width) for width in widths))


@pytest.mark.parametrize("against", [(), "stroma"])
def test_bands_along_a_class(tmp_path, against):
    labels = speckled((45, 60), noise=0.002)
    result = make_result(tmp_path / "r", labels, pixel_size=5e-7)
    rows = gigactf.measure(result, margin=["9um", 8], around="tumour", against=against)
    inside = labels == 3
    sides = np.where(inside, INSIDE, OUTSIDE * (labels == 2 if against else labels > 0))
    near, far = slow_reach(sides, 2, 2), slow_reach(sides, 4.5, 4.5)
    zones = {
        "core": inside & ~far,
        "inner 8px to 9um": inside & far & ~near,
        "inner 0 to 8px": inside & near,
        "outer 0 to 8px": ~inside & near,
        "outer 8px to 9um": ~inside & far & ~near,
        "rest": ~inside & ~far,
    }
    assert list(by_zone(rows)) == list(zones) and min(by_zone(rows).values()) > 0
    for row in rows:
        sizes = object_sizes(labels * zones[row["zone"]], row["id"], 16)
        assert (row["pixels"], row["objects"]) == (sizes.sum(), len(sizes))
    objects = gigactf.measure(result, margin=["9um", 8], around="tumour", against=against, each_object=True)
    assert by_zone(objects) == by_zone(rows) and len(objects) == sum(row["objects"] for row in rows)


def test_specks_make_no_border_but_are_measured(tmp_path):
    labels = np.full((40, 60), 2)
    labels[:, :20], labels[20, 5], labels[10, 22], labels[30, 50] = 3, 2, 3, 3
    result = make_result(tmp_path / "r", labels, scale=1)
    rows = gigactf.measure(result, margin=5, around=3, min_area=2)
    assert by_zone(rows) == {"core": 600, "inner 0 to 5px": 200, "outer 0 to 5px": 200, "rest": 1400}
    assert [row["pixels"] for row in rows if row["class"] == "tumour"] == [599, 200, 1, 1]
    top = write_regions(tmp_path / "a.json", {"top": shapely.box(0, 0, 60, 10)})
    assert by_zone(gigactf.measure(result, top, margin=5, around=3, min_area=2))["outer 0 to 5px"] == 50


def test_a_class_with_no_border_gets_a_note(tmp_path):
    result = make_result(tmp_path / "r", np.repeat([[3, 0, 1]], 5, 0))
    with pytest.warns(match="margins are empty"):
        assert by_zone(gigactf.measure(result, margin=8, around=3)) == {
            **{"core": 80, "inner 0 to 8px": 0},
            **{"outer 0 to 8px": 0, "rest": 80},
        }


def test_bands_along_outlines(tmp_path):
    labels = np.repeat([[2, 3]], 100, 0).repeat(50, 1)
    shapes = {
        "disc": shapely.Point(200, 200).buffer(100, 64),
        "edge": shapely.box(-50, -50, 90, 450),
        "thin": shapely.box(250, 50, 260, 90),
    }
    command = (
        "measure",
        make_result(tmp_path / "r", labels, pixel_size=5e-7).path,
        write_regions(tmp_path / "a.json", shapes),
    )
    run(*command, "-o", tmp_path / "a.csv", "--margin", "10um")
    run(*command, "-o", tmp_path / "a.csv", "--margin", "10um")
    found = {(r["region"], r["zone"][:5], r["class"]): int(r["pixels"]) for r in read_csv(str(tmp_path / "a.csv"))}
    halves = np.pi / 2 * np.diff([0, 80**2, 100**2, 120**2])
    zones = "core", "inner", "outer"
    for name in ("stroma", "tumour"):
        assert [found["disc", zone, name] for zone in zones] == pytest.approx(halves, rel=1e-3)
    assert [found["edge", zone, "stroma"] for zone in zones] == [70 * 400, 20 * 400, 20 * 400]
    assert [found["thin", zone, "tumour"] for zone in zones] == [0, 400, pytest.approx(2000 + np.pi * 400, abs=2)]


@pytest.mark.parametrize("around", [None, "tumour"])
def test_bands_in_degrees_have_their_width_on_the_ground(tmp_path, around):
    geo = Georeference(CRS.from_epsg(4326).to_wkt(), (1e-4, 0, 10, 0, -1e-4, 60.01))
    labels = np.pad(np.full((40, 160), 3), ((80, 80), (60, 60)), constant_values=1)
    result = make_result(tmp_path / "r", labels, scale=1, geo=geo, pixel_size=7.885)
    field = write_regions(tmp_path / "a.json", {"a": shapely.box(10.006, 59.998, 10.022, 60.002)}, crs="EPSG:4326")
    rows = gigactf.measure(result, None if around else field, margin="223m", around=around)
    ring = 2 * 223 * (40 * 11.14 + 160 * 5.58) + np.pi * 223**2
    assert by_zone(rows, "area_m2")["outer 0 to 223m"] == pytest.approx(ring, rel=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--margin 8", "needs a border"),
        ("--around tumour", "give --margin too"),
        ("--against tumour", "give that too"),
        ("--around fat --margin 8", "give --around one of"),
        ("--around 1 --against 1 --margin 8", "no class is outside"),
        ("--around 1 --margin 0", "above 0"),
        ("--around 1 --margin 1e9", "within the image's"),
        ("--around 1 --margin 2", "narrower than a label"),
        ("--around 1 --margin 1mm", "has no pixel size"),
        ("--each-image --each-object", "leave one out"),
    ],
)
def test_bad_margins(tmp_path, options, cause):
    result = make_result(tmp_path / "r", speckled((9, 9)), NAMES)
    assert cause in refusal("measure", result.path, "-o", tmp_path / "a.csv", *options.split())
