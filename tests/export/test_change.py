import numpy as np
import pytest
import rasterio
from pyproj import CRS, Transformer
from rio_cogeo import cog_validate

import gigactf
from gigactf.export import regridding
from gigactf.results.tables import read_csv
from gigactf.sources import Georeference
from tests.export.results import NORTH_UP, PLACES, UTM, make_result, speckled
from tests.scenes import NAMES, refusal, run

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

WEST, NORTH = Transformer.from_crs(UTM, 4326, always_xy=True).transform(500_310, 3_999_890)
OTHER_GRIDS = {
    "the same": (NORTH_UP, 4),
    "shifted": (Georeference(UTM, (10, 0, 500_330, 0, -10, 4_000_250)), 4),
    "half a label off": (Georeference(UTM, (10, 0, 499_980, 0, -10, 4_000_020)), 4),
    "coarser": (NORTH_UP, 7.3),
    "rotated": (Georeference(UTM, (8, 6, 500_001, 6, -8, 3_999_002)), 4),
    "in degrees": (Georeference(CRS.from_epsg(4326).to_wkt(), (1e-4, 0, WEST, 0, -1e-4, NORTH)), 5),
}


def pairs_in(folder):
    """The names of the class before and the class after at each pixel of the raster."""
    with rasterio.open(folder / "change.tif") as raster:
        values, tags = raster.read(1), raster.tags(1)
    rows = {int(row["value"]): row for row in read_csv(str(folder / "change.csv"))}
    assert tags == {f"class_{value}": f"{row['from']} to {row['to']}" for value, row in rows.items()}
    assert {value: int(row["pixels"]) for value, row in rows.items()} == {v: 16 * np.sum(values == v) for v in rows}
    return np.vectorize(lambda value: tags[f"class_{value}"] if value else "", [object])(values)


@pytest.mark.parametrize("grid", OTHER_GRIDS)
def test_each_label_is_compared_with_the_one_under_its_centre(tmp_path, monkeypatch, grid):
    monkeypatch.setattr(regridding, "PIECE", 2 * regridding.STEP)
    (geo, scale), old, new = (
        OTHER_GRIDS[grid],
        speckled(),
        speckled((41, 53), 1) if grid != "the same" else speckled(seed=1),
    )
    before = make_result(tmp_path / "a", old, geo=NORTH_UP)
    after = make_result(
        tmp_path / "b", np.array([65535, 300, 0, 7])[new], {7: "Tumour", 0: "stroma", 300: "fat"}, scale, geo=geo
    )
    said = run("change", before.path, after.path, "-o", tmp_path / "out").output
    assert "has the class glass, fat" in said and ("grids differ" in said) == (grid != "the same")

    expected, convert = np.full(old.shape, "", object), Transformer.from_crs(UTM, geo.crs, always_xy=True)
    inverse = np.linalg.inv(np.reshape((*geo.transform, 0, 0, 1), (3, 3)))
    for y, x in np.ndindex(old.shape):
        place = inverse @ (*convert.transform(500_020 + 40 * x, 3_999_980 - 40 * y), 1)
        column, row = np.floor(place[:2] / scale + 1e-6).astype(int)
        if 0 <= row < len(new) and 0 <= column < new.shape[1] and old[y, x] and new[row, column]:
            expected[y, x] = f"{NAMES[old[y, x]]} to {(NAMES | {1: 'fat'})[new[row, column]]}"
    assert np.count_nonzero(expected) > 500
    assert np.sum(pairs_in(tmp_path / "out") != expected) <= (2 if grid == "in degrees" else 0)


def test_the_finer_grid_is_used(tmp_path):
    fine = make_result(tmp_path / "fine", np.array([[1, 2, 2, 2]] * 2), geo=PLACES["south-up"])
    coarse = make_result(tmp_path / "coarse", np.array([[1, 3]]), scale=8, geo=PLACES["south-up"])
    rows, _ = gigactf.change(coarse, fine, tmp_path / "out")
    assert [(r["from"], r["to"], r["changed"], r["share"], round(r["area_ha"], 9)) for r in rows] == [
        ("glass", "glass", False, 0.25, 0.32),
        ("glass", "stroma", True, 0.25, 0.32),
        ("tumour", "stroma", True, 0.5, 0.64),
    ]
    assert cog_validate(tmp_path / "out" / "change.tif", quiet=True)[0]
    with rasterio.open(tmp_path / "out" / "change.tif") as raster:
        assert tuple(raster.transform)[:6] == (40, 0, 500_000, 0, 40, 4_000_000) and raster.nodata == 0
    assert "tumour to stroma" in (tmp_path / "out" / "change.tif.aux.xml").read_text()


def test_one_slide_at_two_magnifications_with_many_classes(tmp_path):
    names = {id: f"c{id}" for id in range(1, 40)} | {1: "Glass*"}
    before = make_result(tmp_path / "a", np.array([[1, 1, 39, 38]] * 2), names, pixel_size=2.5e-7)
    after = make_result(tmp_path / "b", np.array([[1, 39]]), names, pixel_size=5e-7)
    assert "50.00% of the area changed" in run("change", before.path, after.path, "-o", tmp_path / "out").stdout
    assert pairs_in(tmp_path / "out")[0].tolist() == ["Glass* to Glass*"] * 2 + ["c39 to c39", "c38 to c39"]
    assert "area_ha" not in read_csv(str(tmp_path / "out" / "change.csv"))[0]


def test_what_cannot_be_compared_writes_nothing(tmp_path):
    labels, far = speckled((9, 9)), Georeference(UTM, (10, 0, 600_000, 0, -10, 4_000_000))
    on_map, plain = make_result(tmp_path / "a", labels, geo=NORTH_UP), make_result(tmp_path / "b", labels)
    for before, after, cause in (
        (on_map, plain, "only one is georeferenced"),
        (on_map, make_result(tmp_path / "c", labels, geo=far), "no place has a label in both"),
        (plain, make_result(tmp_path / "d", labels, scale=5), "differ in size"),
        (plain, make_result(tmp_path / "e", labels, {1: "x", 2: "y", 3: "z"}), "share no name"),
    ):
        assert cause in refusal("change", before.path, after.path, "-o", tmp_path / "out")
    assert "name a folder" in refusal("change", plain.path, plain.path, "-o", tmp_path / "out.tif")
    assert not list(tmp_path.glob("out*"))


def test_an_edited_table_keeps_both_files(tmp_path):
    a, b = (make_result(tmp_path / name, speckled((9, 9), seed)).path for seed, name in enumerate("ab"))
    run("change", a, a, "-o", out := tmp_path / "out")
    run("change", a, b, "-o", out)
    raster = (out / "change.tif").read_bytes()
    (out / "change.csv").write_text((out / "change.csv").read_text() + "checked\n")
    assert "change.csv: it was edited" in refusal("change", b, a, "-o", out)
    assert (out / "change.tif").read_bytes() == raster
    run("change", b, a, "-o", out, "--overwrite")
