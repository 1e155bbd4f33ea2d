"""Many images, and several runs, in one folder."""

import gc
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gigactf.errors import StoreError
from gigactf.pipeline import locks
from gigactf.pipeline.blocks import BLOCKS, block_shape
from tests.pipeline.outputs import images_in_table
from tests.scenes import refusal, run


def test_a_bad_image_fails_alone_and_is_listed_until_it_is_mended(model_path, images, tmp_path):
    out, whole = tmp_path / "out", (images / "b.tif").read_bytes()
    (images / "b.tif").write_text("not an image")
    assert "b.tif" in run("label", model_path, images, "-o", out, code=1).stderr.splitlines()[-1]
    run("label", model_path, images / "a.tif", "-o", out)
    assert images_in_table(out) == ["a", "c"] and "b.tif" in (out / "report.html").read_text()
    (images / "b.tif").write_bytes(whole)
    run("label", model_path, images, "-o", out)
    assert images_in_table(out) == ["a", "b", "c"] and "Failed" not in (out / "report.html").read_text()
    assert not (out / "failures.json").exists()


def test_parts_side_by_side_make_the_whole(model, images, tmp_path):
    (tmp_path / ".lock-1-of-1").touch()  # left by a killed run
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda i: model.label_all(images, tmp_path, part=(i, 4)), (1, 2, 3, 4)))
    assert [[os.path.basename(o.path) for o in part] for part in parts] == [["a"], ["b"], ["c"], []]
    assert images_in_table(tmp_path) == ["a", "b", "c"]


def test_a_dry_run_writes_nothing_and_bounds_the_real_one(model, model_path, slide, tmp_path):
    out = tmp_path / "out"
    header, row = run("label", model_path, slide, "-o", out, "--dry-run").stdout.splitlines()
    assert all(word in header for word in ("Tasks", "Memory", "Disk", "Files")) and not out.exists()
    estimate = model.plan(slide, out)[0].work.estimate()
    (outcome,) = model.label_all(slide, out, exhaustive=True)
    sizes = [path.stat().st_size for path in (out / "slide").rglob("*") if path.is_file()]
    assert int(row.split()[1]) == outcome.summary["blocks"] + 1
    assert len(sizes) <= estimate["files"] < 2 * len(sizes) and sum(sizes) <= estimate["disk_bytes"]


@pytest.mark.parametrize("striped", [False, True])
@pytest.mark.parametrize("chunks", [(1, 1), (9, 9), (25, 25), (1, 4000), (4000, 3), (1024, 1024)])
def test_the_blocks_of_an_image_are_few_at_any_size(chunks, striped):
    rows, columns = block_shape(chunks, striped)
    assert -(-chunks[0] // rows) * -(-chunks[1] // columns) <= BLOCKS


def test_each_image_of_a_large_cohort_takes_no_more_steps(model, images, tmp_path):
    def calls(count):
        folder, events = tmp_path / str(count), []
        folder.mkdir()
        for number in range(count):
            shutil.copyfile(images / "a.tif", folder / f"{number}.tif")
        gc.collect()  # or other tests' garbage might be finalised, and counted, on the way
        sys.setprofile(lambda *_: events.append(None))  # of this thread: planning, claiming and the report
        try:
            model.label_all(folder, folder / "out", workers=1)
        finally:
            sys.setprofile(None)
        return len(events)

    calls(1)
    few, some, many = calls(2), calls(6), calls(18)
    assert (many - some) / 12 <= 1.1 * (some - few) / 4


def test_one_stem_twice_is_refused_before_any_work(model_path, images, tmp_path):
    shutil.copyfile(images / "b.tif", images / "A.tiff")
    assert "would share the result folder" in refusal("label", model_path, images, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_result_of_another_image_is_kept(model, images, tmp_path):
    model.label(images / "a.tif").save(tmp_path / "x")
    with pytest.raises(StoreError, match="result of another image"):
        model.label(images / "b.tif").save(tmp_path / "x")


def test_two_runs_into_one_folder_are_refused_before_any_work(model, model_path, images, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE", 0)
    out, lazy = tmp_path / "out", model.label(images / "a.tif")
    command = "label", model_path, images, "-o", out
    with locks.exclusive(str(out), (1, 2)):
        for part in ("1/1", "1/2", "2/3"):
            assert "another run is writing there" in refusal(*command, "--part", part)
        with pytest.raises(StoreError, match="another run is writing there"):
            lazy.save(out / "a")
    with locks.exclusive_result(str(out / "a")):
        assert "another run is writing there" in refusal(*command)
        with pytest.raises(StoreError, match="another run is writing there"):
            lazy.save(out / "a")
        assert [path.name for path in out.rglob("*") if path.is_file()] == [".lock-1-of-1"]
        lazy.save(out / "other")
    run(*command)
