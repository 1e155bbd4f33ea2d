import json

import numpy as np
import pyogrio
import pytest
import shapely
from pyproj import CRS
from scipy.stats import sem

import gigactf
from gigactf.export import grids
from gigactf.export.sampling import allocate
from gigactf.sources import Georeference
from tests.export.results import NORTH_UP, PLACES, features, make_result, speckled
from tests.scenes import NAMES, layout, refusal, run


def write_points(path, points, names):
    found = [
        {"type": "Feature", "geometry": point.__geo_interface__, "properties": {"classification": {"name": name}}}
        for point, name in zip(points, names, strict=True)
    ]
    path.write_text(json.dumps(found))
    return path


def classify(path, truth, scale=4, origin=(0, 0), names=NAMES):
    """As in QuPath, which keeps the measurements and rounds to two decimals."""
    document = json.loads(path.read_text())
    for feature in document["features"]:
        x, y = feature["geometry"]["coordinates"] = [round(value, 2) for value in feature["geometry"]["coordinates"]]
        if name := names.get(truth[int((y + origin[0]) / scale), int((x + origin[1]) / scale)]):
            feature["properties"]["classification"] = {"name": name, "color": [0, 0, 0]}
    path.with_name("done.geojson").write_text(json.dumps(document))
    return path.with_name("done.geojson")


def test_the_published_example(tmp_path):
    """Olofsson et al. (2014), table 8. A label here is 10 x 10 of its pixels of 30 m."""
    names = {1: "deforestation", 2: "gain", 3: "forest", 4: "non-forest"}
    counts = np.array([(66, 0, 5, 4), (0, 55, 8, 12), (1, 0, 153, 11), (2, 1, 9, 313)])
    labels = np.repeat([1, 2, 3, 4], [2000, 1500, 32_000, 64_500]).reshape(200, 500)
    result = make_result(tmp_path / "r", labels, names, scale=10, pixel_size=30.0)
    rows = np.repeat([0, 4, 7, 71], counts.sum(1))
    points = shapely.points(np.arange(len(rows)) + 0.5, rows * 10 + 5)
    path = write_points(tmp_path / "a.geojson", points, np.tile(list(names.values()), 4).repeat(counts.ravel()))

    found = json.loads(run("assess", result.path, path, "--json").stdout)
    column = lambda key, factor=1: [c[key] * factor for c in found["classes"]]  # noqa: E731
    assert found["counts"] == counts.tolist() and round(found["accuracy"], 1) == 94.7
    assert np.round(column("area_m2", 1e-4)).tolist() == [21_158, 11_686, 285_770, 581_386]
    assert np.round(column("area_m2_ci95", 1e-4)).tolist() == [6158, 3756, 15_510, 16_282]
    assert column("mapped_pixels") == [200_000, 150_000, 3_200_000, 6_450_000]
    for row, right, points in zip(found["classes"], counts.diagonal(), counts.sum(1), strict=True):
        hits = 100 * (np.arange(points) < right)
        assert (row["users_accuracy"], row["users_accuracy_ci95"]) == pytest.approx((hits.mean(), 1.96 * sem(hits)))
    assert "21,158 ± 6,158" in run("assess", result.path, path).stdout


def test_intervals_hold_the_truth_as_often_as_they_say(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "BAND_STEP", 64)
    truth, rng = layout((100, 120), 1, 25), np.random.default_rng(0)
    labels = np.where(rng.random(truth.shape) < 0.15, 1, np.roll(truth, 3, 1))
    result, areas = make_result(tmp_path / "r", labels), np.bincount(truth.ravel())[1:] * 16
    wanted = {"pixels": areas, "producers_accuracy": [100 * np.mean(labels[truth == id] == id) for id in NAMES]}
    held = {key: [] for key in (*wanted, "accuracy")}
    for seed in range(200):
        gigactf.export_result(result, tmp_path / "a.geojson", sample=240, seed=seed)
        found = gigactf.assess(result, classify(tmp_path / "a.geojson", truth))
        held["accuracy"].append(abs(found["accuracy"] - 100 * np.mean(labels == truth)) <= found["accuracy_ci95"])
        for key, values in wanted.items():
            held[key] += [abs(c[key] - v) <= c[f"{key}_ci95"] for c, v in zip(found["classes"], values, strict=True)]
    shares = {key: np.mean(hits) for key, hits in held.items()}
    assert all(0.92 <= share <= 0.98 for share in shares.values()), shares


def test_points_tell_no_class_and_repeat_with_their_seed(tmp_path):
    labels = np.ones((60, 60), int)
    labels[20:22, :9], labels[40:] = 3, 0
    result = make_result(tmp_path / "r", labels, scale=3.3, image_shape=(198, 196), origin=(7, 100))
    for name, seed in (("a", ()), ("b", ("--seed", 0)), ("c", ("--seed", 1))):
        run("export", result.path, "-o", tmp_path / f"{name}.json", "--sample", 100, *seed)
    a, b, c = ((tmp_path / f"{name}.json").read_text() for name in "abc")
    assert a == b != c and not any(name in a for name in (*NAMES.values(), "classification"))

    rows, points = features(tmp_path / "a.json")
    x, y = (shapely.get_coordinates(points) + np.array([100, 7])).T
    strata = labels[(y / 3.3).astype(int), (x / 3.3).astype(int)]
    assert np.bincount(strata).tolist() == [0, 75, 0, 25] and x.max() < 196
    assert np.count_nonzero(np.diff(strata)) > 20
    assert len({row["measurements"]["sample"] for row in rows}) == 1
    found = gigactf.assess(result, classify(tmp_path / "a.json", labels, 3.3, (7, 100)))
    assert found["accuracy"] == pytest.approx(100) and found["classes"][1]["users_accuracy"] is None


@pytest.mark.parametrize("count", [6, 7, 12, 13, 500])
def test_every_class_gets_two_points(count):
    counts = allocate(np.array([1e9, 0, 1, 5e8]), count)
    assert counts.sum() == count and counts[1] == 0 and min(counts[[0, 2, 3]]) >= max(2, count // 6)


def test_points_are_even_on_the_ground(tmp_path):
    geo = Georeference(CRS.from_epsg(4326).to_wkt(), (0.25, 0, 0, 0, -0.25, 80))
    result = make_result(tmp_path / "r", np.ones((80, 10)), geo=geo, pixel_size=2e4)
    gigactf.export_result(result, tmp_path / "a.geojson", sample=3000)
    north = np.mean(shapely.get_y(features(tmp_path / "a.geojson")[1]) > 40)
    assert north == pytest.approx(1 - np.sin(np.radians(40)) / np.sin(np.radians(80)), abs=0.03)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize(
    ("name", "geo"), [("a.gpkg", PLACES["rotated"]), ("a.shp", NORTH_UP), ("a.geojson", NORTH_UP), ("a.gpkg", None)]
)
def test_points_classified_in_a_gis(tmp_path, name, geo):
    labels = np.repeat([[1, 2, 2, 3]], 30, 0).repeat(10, 1)
    result = make_result(tmp_path / "r", labels, geo=geo)
    run("export", result.path, "-o", path := tmp_path / name, "--sample", 120)
    assert "fill in each point's field 'class'" in refusal("assess", result.path, path)
    meta, _, points, columns = pyogrio.raw.read(path)
    columns[0][:] = "Stroma "
    pyogrio.raw.write(path, points, columns, meta["fields"], layer="sample", crs=meta["crs"], geometry_type="Point")
    found = gigactf.assess(result, path)
    assert found["counts"] == [[0, 35, 0], [0, 50, 0], [0, 35, 0]] and found["notes"] == []
    assert found["accuracy"] == 50 and found["classes"][1]["pixels"] == 120 * 160
    assert "--overwrite" in refusal("export", result.path, "-o", path, "--sample", 120)


def test_what_may_bias_the_estimates_is_said(tmp_path):
    labels = speckled()
    result = make_result(tmp_path / "r", labels, NAMES | {1: "Glass*"})
    run("export", result.path, "-o", tmp_path / "a.json", "--sample", 150)
    truth = labels.copy()
    truth[:5], truth[5:10] = 0, 4
    done = classify(tmp_path / "a.json", truth, names=NAMES | {4: "ink"})
    found = gigactf.assess(result, done)
    assert [c["class"] for c in found["classes"]] == ["Glass*", "stroma", "tumour", "ink"]
    assert (
        f"left out {150 - found['points']} that have no class" in found["notes"][0]
        and "no class ink" in found["notes"][1]
    )
    assert sum(c["pixels"] for c in found["classes"]) == pytest.approx(np.count_nonzero(labels) * 16)
    assert "ink" in run("assess", result.path, done).stdout

    other = run("assess", make_result(tmp_path / "other", speckled(seed=1)).path, done).stderr
    assert "drawn from other labels" in other and "on no-data" in other


def test_bad_points(tmp_path):
    result = make_result(tmp_path / "r", np.repeat([[1, 2]], 10, 1))
    points, path = shapely.points([1, 2, 50, 51], 2), tmp_path / "a.json"
    for shapes, names, cause in (
        (points[:3], ["glass"] * 3, "under 2 classified points lie in what the result calls stroma"),
        (points, "abab", "none of its classes (a, b)"),
        (shapely.buffer(points, 1), ["glass"] * 4, "holds no points"),
        (shapely.points([900], 900), ["glass"], "lie outside"),
        (points, [None] * 4, "set each annotation's classification"),
    ):
        assert cause in refusal("assess", result.path, write_points(path, shapes, names))
    assert "did not draw them" in run("assess", result.path, write_points(path, points, "1122")).stderr
    assert "only no-data" in refusal(
        "export", make_result(tmp_path / "e", np.zeros((4, 4))).path, "-o", tmp_path / "b.json", "--sample", 9
    )
