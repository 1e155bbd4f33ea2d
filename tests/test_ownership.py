"""What a user has put work into is never replaced unasked; what gigactf wrote and nobody changed, is."""

import csv
import gzip
import shutil
import subprocess
import zlib

import numpy as np
import pytest
import rasterio
import tifffile
import zarr

from gigactf import archive, ownership
from gigactf.errors import StoreError
from tests.export.results import features, make_result, speckled
from tests.scenes import refusal, run, scene, write_slide


def rewrite(path, change, **dialect):
    with open(path, newline="") as file:
        rows = list(csv.reader(file))
    with open(path, "w", newline="") as file:
        csv.writer(file, **dialect).writerows(change(rows))


EDITS = {
    "last column": lambda rows: [[*row, "grade"] for row in rows],
    "first column": lambda rows: [["grade", *row] for row in rows],
    "remark": lambda rows: [*rows[:-1], [*rows[-1], "check this"]],
    "cell": lambda rows: [*rows[:-1], ["patient 7", *rows[-1][1:]]],
    "row": lambda rows: rows[:-1],
}


def without_checksums(folder):
    """As version 0.1.0 left its tables."""
    for path in folder.glob(".*.gigactf"):
        path.unlink()


@pytest.fixture
def result(tmp_path):
    return make_result(tmp_path / "r", speckled((20, 20)))


@pytest.fixture(params=["areas", "measure"])
def table(request, result, model_path, tmp_path):
    """A table, and the command that wrote it."""
    if request.param == "areas":
        slide = write_slide(tmp_path / "a.tif", scene((64, 64))[0])
        path, command = tmp_path / "out" / "areas.csv", ("label", model_path, slide, "-o", tmp_path / "out")
    else:
        path, command = tmp_path / "a.csv", ("measure", result.path, "-o", tmp_path / "a.csv")
    run(*command)
    return path, command


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_is_kept(table, edit):
    path, command = table
    run(*command)
    rewrite(path, EDITS[edit])
    before = path.read_bytes()
    assert f"{path}: it was edited" in refusal(*command)
    assert path.read_bytes() == before
    path.rename(path.with_name("mine.csv"))
    run(*command)


@pytest.mark.parametrize("edit", [None, "last column", "first column", "remark"])
def test_a_table_of_the_first_version(table, edit):
    path, command = table
    if path.name == "areas.csv":
        rewrite(path, lambda rows: [row[:9] for row in rows])
    without_checksums(path.parent)
    if edit:
        rewrite(path, EDITS[edit])
    run(*command, code=int(edit is not None))


def test_an_edited_report_is_kept_and_one_of_the_first_version_is_not(model_path, tmp_path):
    command = "label", model_path, write_slide(tmp_path / "a.tif", scene((64, 64))[0]), "-o", tmp_path
    report = tmp_path / "report.html"
    report.write_text('<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta name="generator" content="gigactf">\n')
    run(*command)
    report.write_bytes(report.read_bytes() + b"<p>Checked on Monday</p>")
    assert "report.html: it was edited" in refusal(*command)
    assert (tmp_path / "areas.csv").exists()


def test_a_results_changed_raster_is_set_aside(model_path, tmp_path):
    command = "label", model_path, write_slide(tmp_path / "a.tif", scene((64, 64))[0]), "-o", tmp_path
    run(*command)
    original = (path := tmp_path / "a" / "labels.tif").read_bytes()
    for number in (1, 2):
        tifffile.imwrite(path, np.full((16, 16), number, np.uint8))
        assert "labels.edited-1.tif" in run(*command).stderr
    run(*command)
    assert path.read_bytes() == original
    assert [tifffile.imread(kept).max() for kept in sorted(path.parent.glob("labels.edited-*"))] == [1, 2]


@pytest.mark.parametrize("mtime", [0, None])
def test_edited_compressed_shapes_are_kept(result, tmp_path, mtime):
    command = "export", result.path, "-o", (path := tmp_path / "a.geojson.gz")
    run(*command)
    assert len(features(path)[0]) > 3
    assert not shutil.which("gzip") or subprocess.run(["gzip", "--test", path]).returncode == 0
    text = gzip.decompress(path.read_bytes())
    with gzip.GzipFile(path, "wb", mtime=mtime) as file:
        file.write(text.replace(b"tumour", b"stroma"))
    assert "was edited" in refusal(*command)


def test_exports_of_the_first_version_are_ours(result, tmp_path):
    with gzip.GzipFile(tmp_path / "a.geojson.gz", "wb", 4, mtime=0) as file:
        file.write(b'{"type": "FeatureCollection", "generator": "gigactf export crc32=........", "features": [\n]}\n')
    (tmp_path / "a.geojson").write_bytes(b'{"generator": "gigactf export crc32=%08x"}' % zlib.crc32(b'"}'))
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 2), np.uint8), software="gigactf export")
    zarr.create_group(tmp_path / "a.zarr", attributes={"generator": "gigactf export"})
    for name in ("a.geojson.gz", "a.geojson", "a.tif", "a.zarr"):
        run("export", result.path, "-o", tmp_path / name)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.zarr"])
def test_a_raster_that_was_painted_on_is_kept(result, tmp_path, name):
    command = "export", result.path, "-o", (path := tmp_path / name)
    run(*command)
    if name == "a.zarr":
        zarr.open_array(path / "0", mode="r+")[:5] = 3
    else:
        with rasterio.open(path, "r+") as raster:
            raster.write(np.full((20, 20), 3, np.uint8), 1)
    assert "was edited" in refusal(*command)
    run(*command, "--overwrite")


def test_a_file_managers_litter_does_not_count(result, tmp_path):
    (path := tmp_path / "a.zarr").mkdir()
    for names in ([".DS_Store"], [".DS_Store", "._zarr.json", "0/Thumbs.db"]):
        for name in names:
            (path / name).write_text("litter")
        run("export", result.path, "-o", path)


def test_a_writer_that_dies_leaves_the_earlier_table_ours(table):
    path, command = table
    before = path.read_bytes()
    with ownership.writing(str(path), ownership.Kind(b"")) as scratch, open(scratch, "w") as file:
        file.write("the next table")
    path.write_bytes(before)  # as if only its checksum had been put in place
    run(*command)


def test_the_model_that_is_replaced_is_kept(model, tmp_path):
    path, (fields, arrays) = tmp_path / "a.model", model.to_parts()

    def save(note):
        return archive.save(path, "gigactf-model", 1, fields | {"note": note}, arrays)

    assert save("first") is None
    first = path.read_bytes()
    assert save("second") == f"{path}.previous"
    assert save("second") is None  # the same again does not push the first out
    assert (tmp_path / "a.model.previous").read_bytes() == first != path.read_bytes()

    (tmp_path / "a.model.previous").write_text("mine")
    with pytest.raises(StoreError, match=r"a\.model\.previous: it exists and is not a model"):
        save("third")
