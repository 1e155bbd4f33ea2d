"""Faults of the disk and the inputs end in the right labels or a clear error, and results never mix."""

import errno
import itertools
import os
import shutil
import warnings

import numpy as np
import pytest
import zarr

import gigactf
from gigactf.errors import StoreError
from gigactf.pipeline.labelling import TreeWork
from tests.pipeline.outputs import contents, finished_blocks, flip, summary_of
from tests.pipeline.processes import Process
from tests.scenes import refusal, run, scene, write_slide


def failing_from(count, function, number):
    """`function`, on a disk that fails for good after so many calls."""
    calls = itertools.count()

    def call(*arguments):
        if next(calls) >= count:
            raise OSError(number, os.strerror(number))
        return function(*arguments)

    return call


def test_a_disk_that_fills_at_each_write_of_a_second_model(model, other_model, images, tmp_path, monkeypatch):
    image, out = images / "a.tif", tmp_path / "out"
    other_model.label(image).save(tmp_path / "second")
    second = contents(tmp_path / "second")
    model.label_all(image, tmp_path / "first")
    first = contents(tmp_path / "first" / "a")
    assert first["labels"] != second["labels"]
    for writes in itertools.count():
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(tmp_path / "first", out)
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", failing_from(writes, os.replace, errno.ENOSPC))
            with pytest.raises(StoreError, match=r"out.*No space left on device.*make room") as caught:
                other_model.label_all(image, out)
        assert not (out / "areas.csv").exists() or "report.html" in str(caught.value)
        if (out / "a" / "summary.json").exists():
            assert contents(out / "a") == second
        # Either model may come next.
        chosen, wanted = ((model, first), (other_model, second))[writes % 2]
        chosen.label_all(image, out)
        assert contents(out / "a") == wanted
        if "report.html" in str(caught.value):
            break
    assert writes > 12


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_a_write_that_the_system_cuts_short(model_path, slide, expected, tmp_path):
    command = "label", model_path, slide, "-o", tmp_path / "out"
    with Process(tmp_path, "gigactf", *command, prefix=("prlimit", "--fsize=20000")) as client:
        line = client.refusal()
    assert "out/slide" in line and "make room" in line
    run(*command)
    assert contents(tmp_path / "out" / "slide") == expected


def test_a_read_only_output(model_path, images, tmp_path):
    prefix = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-all") if os.geteuid() == 0 else ()
    if prefix and not shutil.which("setpriv"):
        pytest.skip("file modes do not stop root")
    (tmp_path / "out").mkdir(0o555)
    with Process(tmp_path, "gigactf", "label", model_path, images, "-o", tmp_path / "out", prefix=prefix) as client:
        assert "out: cannot write there (Permission denied)" in client.refusal()


@pytest.mark.parametrize("command", ["label", "index"])
def test_an_output_that_turns_read_only_or_is_a_file(model_path, images, tmp_path, monkeypatch, command):
    arguments = command, model_path, images / "a.tif", "-o"
    assert "b.tif: cannot" in refusal(*arguments, images / "b.tif")
    run(*arguments, tmp_path / "out")
    for name in ("remove", "replace"):
        monkeypatch.setattr(os, name, failing_from(0, None, errno.EROFS))
    assert "Read-only file system" in refusal(*arguments, tmp_path / "out")


def test_an_input_that_changes_between_runs(model, images, tmp_path):
    image = images / "a.tif"
    model.label(image).save(tmp_path / "out")
    old, times = contents(tmp_path / "out"), image.stat()
    shutil.copyfile(images / "b.tif", image)  # of the same size, and given the same time
    os.utime(image, ns=(times.st_atime_ns, times.st_mtime_ns))
    model.label(image).save(tmp_path / "out")
    model.label(images / "b.tif").save(tmp_path / "b")
    assert contents(tmp_path / "out") == contents(tmp_path / "b") != old


def test_an_input_that_changes_during_a_run(model_path, images, tmp_path, monkeypatch):
    finish = TreeWork.finish

    def change_then_finish(*arguments):
        write_slide(images / "a.tif", scene((256, 320), 9)[0])
        return finish(*arguments)

    monkeypatch.setattr(TreeWork, "finish", change_then_finish)
    assert "a.tif: it changed" in refusal("label", model_path, images / "a.tif", "-o", tmp_path)
    assert not (tmp_path / "a" / "summary.json").exists()


def test_a_flipped_byte_in_the_index(model, slide, expected, tmp_path):
    store = tmp_path / "index"
    whole = model.index(slide, store).query(0, 0, 512, 512)
    with warnings.catch_warnings(action="error"):
        assert list(zarr.open_group(store, mode="r").arrays())
    assert model.label(slide, index=store).save(tmp_path / "intact").summary["pixels_decoded"] == 0
    for shard in store.glob("r*/c.0.0.0"):
        flip(shard, shard.stat().st_size // 2)
    with pytest.raises(StoreError, match="damaged"):
        for y, x in np.ndindex(2, 2):  # the whole section would be answered from its sums
            gigactf.IntegralHistogram.open(store).query(512 * y, 512 * x, 512 * (y + 1), 512 * (x + 1))
    assert model.label(slide, index=store).save(tmp_path / "out").summary["pixels_decoded"] > 0
    assert contents(tmp_path / "out") == expected
    np.testing.assert_array_equal(model.index(slide, store).query(0, 0, 512, 512), whole)


def test_only_what_is_damaged_is_redone(model, slide, expected, tmp_path):
    lazy = model.label(slide)
    lazy.save(tmp_path)
    before = finished_blocks(tmp_path)
    flip(tmp_path / "confidence.zarr" / "c.1.1", 100)
    (tmp_path / "run.json").write_bytes(b"")  # as a power cut leaves it
    assert lazy.save(tmp_path).summary["blocks_reused"] == 8
    assert [name for name, mark in finished_blocks(tmp_path).items() if mark != before[name]] == ["c.1.1"]
    flip(tmp_path / "labels.tif", 500)
    assert lazy.save(tmp_path).summary["blocks_reused"] == 9
    assert contents(tmp_path) == expected
    summary = summary_of(tmp_path)
    assert lazy.save(tmp_path).summary == summary


def test_a_task_that_outlives_its_run_spoils_nothing(model, other_model, images, tmp_path, monkeypatch):
    (member,) = model.plan(images / "a.tif", tmp_path)
    member.work.prepare()
    label, second = TreeWork.label, []

    def overtaken(*arguments):
        monkeypatch.undo()
        other_model.label_all(images / "a.tif", tmp_path)
        second.append(contents(tmp_path / "a"))
        return label(*arguments)

    monkeypatch.setattr(TreeWork, "label", overtaken)
    with pytest.raises(StoreError, match="taken it over"):
        member.work.run_block(member.work.blocks()[0], model)
    assert [contents(tmp_path / "a")] == second


@pytest.mark.parametrize("name", ["areas.csv", "report.html", "a/labels.tif", "a/summary.json", "a/labels.zarr/c.0.0"])
def test_files_of_others_are_not_replaced(model_path, images, tmp_path, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("field,area_m2")
    assert "gigactf did not write" in refusal("label", model_path, images / "a.tif", "-o", tmp_path / "out")
    assert theirs.read_text() == "field,area_m2"


def test_files_of_others_survive_a_new_model(model, other_model, images, tmp_path):
    model.label_all(images / "a.tif", tmp_path)
    theirs = [tmp_path / name for name in ("notes", "a/notes", "a/labels.zarr/c.txt", "a/index.zarr/preview/.notes")]
    for path in theirs:
        path.write_text("mine")
    assert other_model.label_all(images / "a.tif", tmp_path)[0].summary["blocks_reused"] == 0
    assert all(path.read_text() == "mine" for path in theirs)
