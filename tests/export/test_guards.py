import shutil
import subprocess
import sys

import h5py
import numpy as np
import pyogrio
import pytest

import gigactf
from tests.export.results import NORTH_UP, make_result, speckled
from tests.scenes import refusal, run

FILES = ["a.geojson", "a.geojson.gz", "a.gpkg", "a.shp", "a.fgb", "a.tif", "a.ome.tif", "a.h5", "a.csv"]


@pytest.fixture
def result(tmp_path):
    (tmp_path / "image.tif").write_text("pixels")
    return make_result(tmp_path / "out" / "r", speckled((20, 20)), source={"image": str(tmp_path / "image.tif")})


def command(result, path):
    tiles = ("--tile", 16) if path.suffix == ".h5" else ()
    return "measure" if path.suffix == ".csv" else "export", result.path, "-o", path, *tiles


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.kml", "names no format"),
        ("a.geojson --confidence", "--confidence is for rasters"),
        ("a.gpkg --image-grid", "--image-grid is for rasters"),
        ("a.tif --simplify 3", "--simplify is for shapes"),
        ("a.zarr --uncertain 3", "--uncertain is for shapes"),
        ("a.gpkg --coordinates pixels", "is for GeoJSON"),
        ("a.geojson --coordinates map", "needs a georeferenced image"),
        ("a.geojson --uncertain 0", "1 or more"),
        ("a.geojson --uncertain 2 --min-area 4", "does not go with"),
        ("a.geojson --size 64", "both or neither"),
        ("a.geojson --min-area 5um", "is not an area"),
        ("a.geojson --min-area -5", "is not an area"),
        ("a.geojson --min-area 1e999", "is not an area"),
        ("a.geojson --simplify nan", "is not a length"),
        ("a.tif --min-area 5um2", "has no pixel size"),
        ("a.tif --class fat", "one of: glass, stroma, tumour"),
        ("a.tif --ome-version 0.4", "is for OME-Zarr"),
        ("a.tif --sample 50", "--sample is for shapes"),
        ("a.fgb --sample 50", "reads back"),
        ("a.json --sample 5", "give 6 to 100,000 points"),
        ("a.json --sample 50 --class tumour", "--class does not go with --sample"),
        ("a.json --sample 50 --uncertain 2", "does not go with"),
        ("a.json --sample 50 --seed -1", "0 or more"),
        ("a.json --seed 0", "both or neither"),
        ("a.json --tile 16", "--tile is for tiles"),
        ("a.csv", "gigactf measure"),
        ("a.csv --tile 16 --clam", "is for the .h5"),
        ("a.h5 --tile 0", "1 or more"),
        ("a.h5 --tile 81", "does not suit its 80 x 80 px"),
        ("a.h5 --tile 16 --overlap 16", "less than --tile"),
        ("a.h5 --tile 16 --min-share 50", "0 to 1"),
        ("a.h5 --tile 16 --min-share nan", "0 to 1"),
        ("a.h5 --tile 16 --scale 20", "has no unit"),
        ("a.h5 --tile 16 --scale 20x", "no known magnification"),
        ("a.h5 --tile 16 --scale 0.5um", "has no pixel size"),
        ("a.h5 --tile 16 --canvas", "is for rasters"),
        ("a.tif --format gpkg", "names a file"),
        ("folder --format kml", "is not known"),
        ("image.tif/a.tif", "the image"),
        ("image.tif --overwrite", "the image"),
        ("out/r/labels.tif --overwrite", "result's own"),
        ("out/r/summary.json --overwrite", "result's own"),
        ("out/r/labels.zarr --overwrite", "result's own"),
        ("out/r/index.zarr/a.gpkg", "result's own"),
    ],
)
def test_refusals_change_nothing(result, tmp_path, arguments, cause):
    before, (name, *options) = contents(tmp_path), arguments.split()
    assert cause in refusal("export", result.path, "-o", tmp_path / name, *options)
    assert contents(tmp_path) == before


def test_the_cohorts_table_and_links_to_the_image_are_kept(result, tmp_path):
    assert "result's own" in refusal(*command(result, tmp_path / "out" / "areas.csv"), "--overwrite")
    (tmp_path / "link.tif").hardlink_to(tmp_path / "image.tif")
    assert "the image" in refusal(*command(result, tmp_path / "link.tif"), "--overwrite")


@pytest.mark.parametrize("name", FILES)
def test_only_our_own_files_are_replaced_unasked(result, tmp_path, name):
    path = tmp_path / name
    path.write_text("a week of annotating")
    assert "--overwrite" in refusal(*command(result, path))
    assert path.read_text() == "a week of annotating"
    run(*command(result, path), "--overwrite")
    run(*command(result, path))


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson"])
def test_shapes_edited_in_place_are_kept(result, tmp_path, name):
    run(*command(result, path := tmp_path / name))
    meta, _, shapes, columns = pyogrio.raw.read(path, max_features=1)
    layer = pyogrio.list_layers(path)[0][0]
    pyogrio.raw.write(path, shapes, columns, meta["fields"], layer=layer, geometry_type="Unknown", append=True)
    assert b"gigactf export" in path.read_bytes()
    assert "was edited" in refusal(*command(result, path))


def test_a_shapefile_is_replaced_whole_or_not_at_all(result, tmp_path):
    on_map = make_result(tmp_path / "map", speckled((9, 9)), geo=NORTH_UP)
    run(*command(on_map, path := tmp_path / "a.shp"))
    (tmp_path / "a.qix").write_text("an index of the old shapes")
    run(*command(result, path))
    assert sorted(file.suffix for file in tmp_path.glob("a.*")) == [".cpg", ".dbf", ".shp", ".shx"]

    (table := tmp_path / "a.dbf").write_bytes(table.read_bytes().replace(b"tumour", b"stroma"))
    before = contents(tmp_path)
    assert "a.dbf: it was edited" in refusal(*command(result, path))
    assert contents(tmp_path) == before


def test_features_added_to_tiles_are_kept(result, tmp_path):
    run(*command(result, path := tmp_path / "a.h5"))
    with h5py.File(path, "r+") as file:
        file["features"] = np.ones((3, 8))
    assert "was edited" in refusal(*command(result, path))


def test_an_open_geopackage_is_kept(result, tmp_path):
    run(*command(result, tmp_path / "a.gpkg"))
    (tmp_path / "a.gpkg-wal").touch()
    assert "open in another program" in refusal(*command(result, tmp_path / "a.gpkg"))


def test_only_our_own_folders_are_replaced(result, tmp_path):
    path = tmp_path / "a.zarr"
    run(*command(result, path))
    run(*command(result, path), "--ome-version", "0.4")
    assert not (path / "zarr.json").exists()
    run(*command(result, path), "--confidence")
    assert "image-label" not in (path / "zarr.json").read_text()
    (path / "notes.txt").touch()
    assert "did not export" in refusal(*command(result, path), "--overwrite")
    assert "name a file" in refusal(*command(result, path.rename(tmp_path / "a.tif")), "--overwrite")


@pytest.mark.parametrize("name", [*FILES, "a.zarr"])
def test_a_failure_leaves_the_earlier_output(result, tmp_path, name):
    run(*command(result, tmp_path / name))
    (tmp_path / "out" / "r" / "labels.zarr" / "c.0.0").unlink()
    before = contents(tmp_path)
    assert "c.0.0 is missing" in refusal(*command(result, tmp_path / name))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", [*FILES, "a.zarr"])
def test_an_unwritable_place(result, tmp_path, name):
    (tmp_path / "file").touch()
    assert "cannot write it" in refusal(*command(result, tmp_path / "file" / name))


def test_what_is_not_a_result(result, tmp_path, model):
    assert "name one, such as" in refusal("export", tmp_path / "out", "-o", tmp_path / "a.tif")
    assert "no result is there" in refusal("export", tmp_path / "missing", "-o", tmp_path / "a.tif")
    with pytest.raises(gigactf.GigactfError, match="LazyResult is not a saved result"):
        gigactf.measure(model.label(np.zeros((8, 8, 3), np.uint8)))


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
@pytest.mark.parametrize("room", [20_000, 150_000])
def test_a_geopackage_without_room_blames_the_disk(tmp_path, room):
    result = make_result(tmp_path / "r", speckled())
    run(*command(result, tmp_path / "roomy.gpkg"))  # so that the kernels are stored
    arguments = "prlimit", f"--fsize={room}", sys.executable, "-m", "gigactf", *command(result, tmp_path / "a.gpkg")
    (line,) = subprocess.run(arguments, capture_output=True, text=True).stderr.splitlines()
    assert "a.gpkg: cannot write it (File too large); make room" in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r", "roomy.gpkg"]
