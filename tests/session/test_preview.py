"""The preview learns from the marks, does no work twice, and gives way to a full run."""

import numpy as np
import pytest
from shapely import box

from gigactf.api.annotating import open_project
from gigactf.errors import LabelError
from gigactf.grid import Window
from gigactf.session import observer
from gigactf.session.runs import Run
from gigactf.session.trainer import Trainer
from tests.scenes import write_slide
from tests.session.halves import halves


@pytest.fixture
def session(tmp_path):
    session = open_project(write_slide(tmp_path / "a.tif", halves()), tmp_path / "project", workers=1)
    session.paint("a", "Class 1", box(40, 40, 140, 90))
    with pytest.raises(LabelError, match="at least two classes"):
        session.preview()
    session.paint("a", "Class 2", box(500, 400, 600, 450))
    return session


def test_a_label_is_the_same_in_every_window_and_block(session, monkeypatch):
    preview = session.preview()
    every = Window.of(preview.shape("a"))
    planes = np.stack(preview.read("a", every))
    assert (planes[0, :, : every.x1 * 2 // 5] == 1).mean() > 0.99 < (planes[0, :, -every.x1 * 2 // 5 :] == 2).mean()
    window = Window(100, 117, 150, every.x1 - 3)
    assert np.array_equal(preview.read("a", window), planes[:, *window.slices])
    monkeypatch.setattr("gigactf.session.preview.BLOCK", 1024)
    monkeypatch.setattr(observer, "BLOCK", 1024)
    preview.observer._blocks.drop(lambda _: True)
    assert np.array_equal(preview.read("a", every), planes)


def test_a_stroke_samples_only_its_own_shape_and_a_far_view_learns_from_thin_ones(session, monkeypatch, decoded):
    session.preview().read("a", (0, 0, 8, 8))
    sampled, sample = [], Trainer._sample
    monkeypatch.setattr(Trainer, "_sample", lambda *given: sampled.append(given[2].shape.area) or sample(*given))
    session.paint("a", "Thin", box(200, 301, 260, 302))
    preview = session.preview()
    preview.read("a", (0, 0, 8, 8))
    assert sampled == [60]
    decoded.clear()
    preview.read("a", (0, 0, 64, 64))
    assert not decoded
    assert set(np.unique(preview.read("a", Window.of(preview.shape("a", 16)), 16).positions)) == {1, 2, 3}


def test_a_cancelled_run_stops_and_leaves_no_model(session, tmp_path, monkeypatch, briefly):
    advance = Run.advance
    monkeypatch.setattr(Run, "advance", lambda run, steps=1: (steps and run.cancel()) or advance(run, steps))
    run = session.start_run()
    run.wait()
    assert run.status()["state"] == "cancelled"
    assert not (tmp_path / "project" / "model.model").exists()
