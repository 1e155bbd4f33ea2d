import numpy as np
import pytest
import zarr
from PIL import Image

from tests.scenes import refusal, run
from tests.tiles.samples import read_table, write_classes


def test_a_folder_of_tiles_gives_one_table_and_its_features(tiler, tiler_path, tmp_path):
    folder, out = write_classes(tmp_path / "in", 44, seed=1), tmp_path / "out"
    assert "132 tiles" in run("tiles", "label", tiler_path, folder, "-o", out, "--dry-run").stdout
    run("tiles", "label", tiler_path, folder, "-o", out, "--features")
    rows, features = read_table(out / "tiles.csv"), zarr.open_array(out / "features.zarr")
    assert len(rows) == features.shape[0] == 132
    assert np.mean([row["file"].startswith(f"{row['class']}/") for row in rows]) > 0.95
    last = np.asarray(Image.open(folder / rows[-1]["file"]))
    np.testing.assert_array_equal(features[-1], tiler.parts.features.vector(last))
    run("tiles", "label", tiler_path, folder / "rings", "-o", out)
    assert len(read_table(out / "tiles.csv")) == 44
    assert not list((out / "features.zarr").iterdir())


def test_a_bad_file_fails_alone(tiler_path, tmp_path):
    Image.new("L", (64, 64), 200).save(tmp_path / "blank.png")
    Image.new("RGBA", (64, 64)).save(tmp_path / "clear.png")
    (tmp_path / "damaged.jpg").write_bytes(b"\xff\xd8\xff")
    Image.new("1", (5000, 4000)).save(tmp_path / "huge.png")
    (tmp_path / "notes.txt").write_text("stray")
    shown = run("tiles", "label", tiler_path, tmp_path, "-o", tmp_path / "out", code=1).stderr
    note, damaged, huge = shown.splitlines()
    assert "unlike anything in training: 1" in note
    assert "damaged.jpg" in damaged
    assert "too large for one tile" in huge
    classed = {row["file"]: bool(row["class"]) for row in read_table(tmp_path / "out" / "tiles.csv")}
    assert classed == {"blank.png": True, "clear.png": False, "damaged.jpg": False, "huge.png": False}


def test_many_failures_are_counted_and_not_all_printed(tiler_path, tmp_path):
    for number in range(12):
        Image.new("I;16", (64, 64)).save(tmp_path / f"{number}.png")
    lines = run("tiles", "label", tiler_path, tmp_path, "-o", tmp_path / "out", code=1).stderr.splitlines()
    assert "12 files failed" in lines[0]
    assert len(lines) == 11


@pytest.mark.parametrize("name", ["tiles.csv", "features.zarr/c.0.0"])
def test_files_of_others_are_not_replaced(tiler_path, class_folders, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert "did not write it" in refusal("tiles", "label", tiler_path, class_folders, "-o", tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_options_for_large_images_are_refused(tiler_path, class_folders, tmp_path):
    assert "--stride does not" in refusal("tiles", "label", tiler_path, class_folders, "-o", tmp_path, "--stride", 8)


@pytest.mark.parametrize("cut", [False, True])
def test_an_edited_table_is_kept(tiler_path, class_folders, tmp_path, cut):
    first = min((class_folders / "rings").iterdir())
    command = "tiles", "label", tiler_path, first, "-o", tmp_path, "--cut" if cut else "--whole"
    run(*command)
    run(*command)
    (table,) = tmp_path.rglob("tiles.csv")
    table.write_bytes(edited := table.read_bytes().replace(b"\r\n", b",checked\r\n"))
    assert "tiles.csv: it was edited" in refusal(*command)
    assert table.read_bytes() == edited
