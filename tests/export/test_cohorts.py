import json
import shutil

import h5py
import numpy as np
import pytest
import shapely

import gigactf
from gigactf.results.tables import read_csv
from tests.export.results import NORTH_UP, make_result, painted, speckled, write_regions
from tests.scenes import refusal, run

LABELS = {stem: speckled((20, 24), seed) for seed, stem in enumerate(["=a", "b.1", "c"])}


@pytest.fixture
def out(tmp_path):
    for stem, labels in LABELS.items():
        make_result(tmp_path / "out" / stem, labels, pixel_size=5e-7)
    (tmp_path / "out" / "notes").mkdir()
    (tmp_path / "out" / "areas.csv").touch()
    return tmp_path / "out"


def files(folder):
    return sorted(path.name for path in folder.iterdir())


def test_each_result_gets_a_file(out, tmp_path):
    assert "3 files named STEM.geojson" in run("export", out, "-o", tmp_path / "shapes").stdout
    for stem, labels in LABELS.items():
        np.testing.assert_array_equal(painted(tmp_path / "shapes" / f"{stem}.geojson", labels.shape), labels)
    run("export", out / "c", "-o", tmp_path / "one", "--format", ".OME.tif")
    assert files(tmp_path / "one") == ["c.ome.tif"]
    assert "name one, such as" in refusal("export", out, "-o", tmp_path / "a.geojson")
    assert "--confidence is for rasters" in refusal("export", out, "-o", tmp_path / "shapes", "--confidence")
    assert "is not an area" in refusal("export", out, "-o", tmp_path / "shapes", "--min-area", "big")


@pytest.mark.parametrize(("clam", "name"), [(False, "{}_patches.h5"), (True, "{}.h5")])
def test_tiles_have_the_names_that_their_readers_look_for(out, tmp_path, clam, name):
    count = gigactf.export_result(out, tmp_path / "patches", tile=16, classes="tumour", clam=clam).shapes
    assert files(tmp_path / "patches") == [name.format(stem) for stem in LABELS]
    for stem, labels in LABELS.items():
        with h5py.File(tmp_path / "patches" / name.format(stem)) as file:
            assert len(file["coords"]) == np.sum((labels == 3).reshape(5, 4, 6, 4).mean((1, 3)) >= 0.5)
            count -= len(file["coords"])
    assert count == 0


def test_a_bad_result_fails_alone(out, tmp_path):
    (out / "b.1" / "labels.zarr" / "c.0.0").unlink()
    (out / "unfinished").mkdir()
    (out / "unfinished" / "run.json").touch()
    shutil.copytree(out / "c", out / "stale")
    (out / "failures.json").write_text(json.dumps({"failures": {"stale": "its image is damaged"}}))
    for command, target in (("export", "shapes"), ("measure", "a.csv")):
        said = run(command, out, "-o", tmp_path / target, code=1).output
        assert said.count("Error: ") == 2 and "did not finish" in said and "last labelled: stale" in said
    assert files(tmp_path / "shapes") == ["=a.geojson", "c.geojson"]
    assert {row["image"] for row in read_csv(str(tmp_path / "a.csv"))} == {"'=a", "c"}
    with pytest.raises(gigactf.CohortError, match=r"c\.0\.0 is missing.*1 more") as failed, pytest.warns(match="stale"):
        gigactf.measure(out, each_image=True)
    assert [row["image"] for row in failed.value.done] == ["=a", "c"]


def test_outlines_are_paired_by_stem(out, tmp_path):
    (folder := tmp_path / "outlines").mkdir()
    write_regions(folder / "B.1.geojson", {"left": shapely.box(0, 0, 40, 80), "top": shapely.box(0, 0, 96, 40)})
    write_regions(folder / "c.svs.json", {"all": shapely.box(0, 0, 96, 80)})
    write_regions(folder / "d.geojson", {"all": shapely.box(0, 0, 96, 80)})
    said = run("measure", out, folder, "-o", tmp_path / "a.csv").stderr
    assert "no outlines for =a" in said and "stem of d.geojson" in said
    rows = read_csv(str(tmp_path / "a.csv"))
    assert [(row["image"], row["region"]) for row in rows[::3]] == [("b.1", "left"), ("b.1", "top"), ("c", "all")]
    assert int(rows[2]["pixels"]) == 16 * np.sum(LABELS["b.1"][:, :10] == 3)
    assert "area_mm2" in rows[0] and not any(name.endswith("_ha") for name in rows[0])
    assert gigactf.measure(out / "c", folder) == gigactf.measure(out / "c", folder / "c.svs.json")

    run("measure", out, folder, "-o", tmp_path / "a.csv", "--each-image")
    first, _ = read_csv(str(tmp_path / "a.csv"))
    assert int(first["tumour pixels"]) == 16 * (np.sum(LABELS["b.1"] == 3) - np.sum(LABELS["b.1"][10:, 10:] == 3))
    run("measure", out, folder, "-o", tmp_path / "a.csv", "--each-image", "--margin", "4um")
    assert "outer 0 to 4um: tumour area_mm2" in read_csv(str(tmp_path / "a.csv"))[0]

    command = "measure", out, "-o", tmp_path / "a.csv"
    assert "give a folder" in refusal(*command, folder / "d.geojson")
    assert "holds no outlines" in refusal(*command, out / "notes")
    (folder / "c.gpkg").touch()
    assert "could each be the outlines of c" in refusal(*command, folder)
    assert "result's own" in refusal("measure", out, "-o", out / "areas.csv", "--overwrite")


def test_one_row_an_image_matches_classes_by_name(out, tmp_path):
    make_result(out / "map", np.array([[5, 5, 5, 9]]), {5: "Tumour", 9: "+fat"}, geo=NORTH_UP)
    *slides, on_map = gigactf.measure(out, path=tmp_path / "a.csv", each_image=True)
    for row, labels in zip(slides, LABELS.values(), strict=True):
        assert row["tumour share"] == pytest.approx(np.sum(labels == 3) / np.sum(labels > 0))
        assert row["tumour area_mm2"] == pytest.approx(np.sum(labels == 3) * 4e-6)
        assert row["tumour area_ha"] is row["+fat pixels"] is None
    assert (on_map["tumour area_ha"], on_map["glass pixels"]) == (pytest.approx(0.48), None)
    assert "'+fat share" in read_csv(str(tmp_path / "a.csv"))[0]
    assert {row["image"] for row in gigactf.measure(out) if row["area_ha"]} == {"map"}
