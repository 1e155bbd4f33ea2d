"""Marks are saved whole, as training reads them, and nothing that happens to their file loses one."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
from rasterio import Affine
from shapely import box

from gigactf.annotations import open_dataset
from gigactf.api.annotating import open_project
from gigactf.errors import GigactfError, LabelError, StoreError
from gigactf.grid import Window
from gigactf.session import marks as marks_module
from tests.scenes import scene, write_slide
from tests.sources.slide_writers import write_scn
from tests.sources.writers import write_raster

IMAGE = scene((256, 256))[0]
IN_DEGREES = Affine(1e-4, 0, 11, 0, -1e-4, 48)
WRITERS = {
    "plain": lambda path: write_slide(path / "a.tif", IMAGE),
    "scan bounds": lambda path: write_scn(path / "a.scn", IMAGE, 16, 32),
    "metres": lambda path: write_raster(path / "a.tif", IMAGE),
    "degrees": lambda path: write_raster(path / "a.tif", IMAGE, crs="EPSG:4326", transform=IN_DEGREES),
    "a CRS without a code": lambda path: write_raster(path / "a.tif", IMAGE, crs="+proj=laea +lat_0=3 +lon_0=7"),
}


@pytest.fixture
def slide(tmp_path):
    return WRITERS["plain"](tmp_path)


@pytest.fixture
def project(slide, tmp_path):
    return open_project(slide, tmp_path / "project")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "project" / "annotations" / "a.geojson"


def areas(project):
    found = {}
    for _, mark, _ in project.snapshot().marks:
        found[mark.label.name] = found.get(mark.label.name, 0) + round(mark.shape.area)
    return found


def feature(shape, name, /, **properties):
    properties |= {"objectType": "annotation"} | ({"classification": {"name": name}} if name else {})
    return {"type": "Feature", "geometry": shapely.geometry.mapping(shape), "properties": properties}


def write_features(path, *features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("kind", WRITERS)
def test_training_reads_what_was_drawn_and_the_later_stroke_wins(kind, tmp_path):
    image = WRITERS[kind](tmp_path)
    project = open_project(image, tmp_path / "project")
    project.paint("a", "Tumour", box(60, 60, 80, 100))
    project = open_project(image, tmp_path / "project")
    project.paint("a", "Stroma", box(70, 50, 200, 120))
    project.erase("a", box(100, 60, 110, 70))
    dataset = open_dataset(image, tmp_path / "project" / "annotations")
    expected = np.zeros((256, 256), np.uint8)
    expected[60:100, 60:80], expected[50:120, 70:200], expected[60:70, 100:110] = 2, 1, 0
    assert np.array_equal(dataset.examples[0].labels.raster(Window.of(expected.shape)), expected)
    assert {c[1:] for c in dataset.classes} < {c[1:] for c in project.classes()}
    assert areas(open_project(image, tmp_path / "project")) == {"Tumour": 400, "Stroma": 9000}


def test_undo_and_redo_walk_through_every_state(project):
    states = [areas(project)]
    for edit in (("A", box(0, 0, 50, 50)), ("B", box(40, 0, 90, 50)), (box(0, 0, 45, 50),)):
        (project.paint if len(edit) == 2 else project.erase)("a", *edit)
        states.append(areas(project))
    assert states == [{}, {"A": 2500}, {"A": 2000, "B": 2500}, {"B": 2250}]
    for step, expected in ((project.undo, [*states[-2::-1], {}]), (project.redo, [*states[1:], states[-1]])):
        assert [step("a") or areas(project) for _ in expected] == expected


def test_two_sessions_on_one_project_keep_every_stroke(project, slide, tmp_path):
    sessions = project, open_project(slide, tmp_path / "project")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: sessions[n % 2].paint("a", "A", box(10 * n, 0, 10 * n + 5, 4)), range(12)))
    assert areas(project) == {"A": 12 * 20}


def test_what_another_program_adds_is_kept_as_it_is(project, file):
    project.paint("a", "A", box(0, 0, 10, 10))
    theirs = feature(box(50, 50, 60, 60), "B", name="core 7"), feature(box(0, 0, 99, 99), None, name="a note")
    write_features(file, *json.loads(file.read_text())["features"], *theirs)
    project.paint("a", "A", box(55, 50, 65, 60))
    assert areas(project) == {"A": 200, "B": 50}
    saved = {f["properties"].get("name"): f for f in json.loads(file.read_text())["features"]}
    assert saved["a note"] == json.loads(json.dumps(theirs[1])) and "core 7" in saved
    assert not (file.parent.parent / "backups").exists()


def test_a_save_from_a_stale_copy_leaves_a_backup(project, file):
    project.paint("a", "A", box(0, 0, 10, 10))
    stale = file.read_bytes()
    project.paint("a", "B", box(20, 0, 30, 10))
    newest = file.read_bytes()
    file.write_bytes(stale)
    assert areas(project) == {"A": 100}
    (backup,) = (file.parent.parent / "backups").iterdir()
    assert backup.read_bytes() == newest and backup.name in project.files["a"].notice
    with pytest.raises(LabelError, match="another program has changed"):
        project.undo("a")


@pytest.mark.parametrize("text", ['{"features": [', '{"type": "Point"}', None])
def test_a_file_that_cannot_be_read_is_never_replaced(project, file, text):
    project.paint("a", "A", box(0, 0, 10, 10))
    upwards = {"type": "Feature", "geometry": box(9, -90, 50, -50).__geo_interface__, "properties": {"class": "A"}}
    file.write_text(text := text or json.dumps({"features": [upwards]}))
    with pytest.raises(StoreError, match=r"a\.geojson: is"):
        project.paint("a", "A", box(20, 0, 30, 10))
    assert file.read_text() == text


def test_a_write_that_fails_leaves_the_file_and_the_session_as_they_were(project, file, monkeypatch):
    project.paint("a", "A", box(0, 0, 10, 10))
    before = file.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match=r"a\.geojson"):
        project.paint("a", "A", box(20, 0, 30, 10))
    assert (file.read_bytes(), areas(project), os.listdir(file.parent)) == (before, {"A": 100}, [file.name])


def test_no_link_leads_a_write_out_of_the_project(project, file, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    file.parent.symlink_to(elsewhere)
    with pytest.raises(StoreError, match="leads out of the project"):
        project.paint("a", "A", box(0, 0, 10, 10))
    assert not os.listdir(elsewhere)


def test_classes_are_renamed_with_their_marks(project, slide, file, tmp_path):
    project.paint("a", "Class 1", box(0, 0, 10, 10))
    project.change_class("Class 1", "Tumour", (1, 2, 3))
    project.remove_class("Class 2")
    assert open_project(slide, tmp_path / "project").classes() == [(1, "Tumour", (1, 2, 3))]
    (saved,) = json.loads(file.read_text())["features"]
    assert saved["properties"]["classification"] == {"name": "Tumour", "color": [1, 2, 3]}
    project.add_class("Stroma")
    for refused, words in (
        (lambda: project.remove_class("tumour"), "erase them first"),
        (lambda: project.change_class("Stroma", "TUMOUR"), "already"),
        (lambda: project.add_class("7"), "cannot name a class"),
    ):
        with pytest.raises(LabelError, match=words):
            refused()


@pytest.mark.parametrize("as_folder", [False, True])
def test_labels_are_brought_in_once_and_never_changed(slide, tmp_path, as_folder):
    (folder := tmp_path / "labels").mkdir()
    labels = write_features(folder / "a.geojson", feature(box(0, 0, 10, 10), "A"), feature(box(20, 0, 30, 10), "B"))
    before, images = labels.read_bytes(), [slide] + [write_slide(tmp_path / "bare.tif", IMAGE)] * as_folder
    for expected in ({"A": 100, "B": 100}, {"B": 100}):
        project = open_project(images, tmp_path / "project", labels=folder if as_folder else labels)
        assert areas(project) == expected
        project.erase("a", box(0, 0, 15, 15))
    assert labels.read_bytes() == before


def test_what_cannot_be_a_project_is_refused(project, slide, tmp_path, monkeypatch):
    (tmp_path / "project.json").write_text('{"name": "mine"}')
    for images, folder, options, words in (
        (slide, tmp_path, {}, "gigactf did not write it"),
        (slide, "s3://bucket/project", {}, "a folder on this machine"),
        (slide, tmp_path / "p", {"labels": slide}, "a mask cannot be drawn on"),
        (write_slide(tmp_path / "annotations.tif", IMAGE), tmp_path / "p", {}, "a name that the project needs"),
        ([slide, write_slide(tmp_path / "grey.tif", IMAGE[..., 0])], tmp_path / "p", {}, "it has 1 band"),
    ):
        with pytest.raises(GigactfError, match=words):
            open_project(images, folder, **options)
    monkeypatch.setattr(marks_module, "MAX_MARKS", 0)
    with pytest.raises(LabelError, match="past the limit"):
        project.paint("a", "A", box(0, 0, 10, 10))
