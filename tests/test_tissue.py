"""The bundled model of tissue, and the marks of glass that training takes from it."""

import json
import pickle

import numpy as np
import pytest
import tifffile
from PIL import Image

import gigactf
from gigactf.annotations import open_dataset
from gigactf.api.tissue import find_tissue, load_tissue_model
from gigactf.classes import LabelClass
from gigactf.grid import Window
from gigactf.pipeline.executor import Executor
from gigactf.tissue.glass_marks import add_glass
from gigactf.tissue.model import CLASSES, GLASS, PEN, TISSUE
from tests.scenes import refusal, run, whole, write_slide
from tests.shared_data import DATA, needs_data

SECTION, FRAGMENT = np.s_[80:280, 100:300], np.s_[400:408, 120:128]
STROKE = np.abs(np.hypot(*np.ogrid[-200:312, -410:102]) - 60) < 8
BORDER, EDGE, CLEAR = np.s_[:, :30], np.s_[470:473, 60:], np.s_[320:380, 60:340]
NAMES = {0: None, 1: "left", 3: "right"}


@pytest.fixture(scope="module")
def picture():
    """Of a slide at low power."""
    rng = np.random.default_rng(0)
    pixels = rng.normal(240, 1, (512, 512, 1)).repeat(3, 2)
    for piece in (SECTION, FRAGMENT):
        pixels[piece] *= np.exp(-rng.uniform(0.5, 1.3, (*pixels[piece].shape[:2], 1)) * (0.2, 0.6, 0.25))
    pixels[STROKE] *= np.exp(-rng.uniform(0.8, 1.2, (STROKE.sum(), 1)) * (2, 1.4, 0.35))
    pixels[BORDER], pixels[EDGE] = 0, 150
    return pixels.astype(np.uint8)


@pytest.fixture(scope="module")
def marks():
    """Two classes in the section, and none on glass."""
    mask = np.zeros((512, 512), np.uint8)
    mask[100:260, 110:180], mask[100:260, 220:290] = 1, 3
    return mask


def test_it_keeps_tissue_and_leaves_out_the_rest(picture):
    labels = whole(find_tissue(picture))
    assert (labels[SECTION] == TISSUE).mean() > 0.98
    assert (labels[FRAGMENT] == TISSUE).mean() > 0.5
    assert (labels[STROKE] == PEN).mean() > 0.9
    assert (labels[CLEAR] == GLASS).all()
    for left_out in (BORDER, EDGE):
        assert (labels[left_out] == TISSUE).mean() < 0.1


def test_stopping_short_changes_no_label(picture):
    assert np.array_equal(whole(find_tissue(picture)), whole(find_tissue(picture, exhaustive=True)))


@pytest.mark.parametrize(
    ("side", "pixel_size", "scale"),
    [
        (100_000, "0.5um", 16),
        (100_000, "0.25um", 32),
        (20_000, "2um", 4),
        (1000, "30um", 1),
        (3000, "0.5um", 8),
        (100_000, None, 16),
        (200_000, None, 32),
        (5000, None, 4),
        (1000, None, 1),
        (3, None, 1),
    ],
)
def test_each_image_gets_its_scale(side, pixel_size, scale):
    import dask.array

    image = dask.array.zeros((side // 2, side, 3), dtype=np.uint8, chunks=4096)
    assert find_tissue(image, pixel_size=pixel_size).label_scale == scale


def test_the_model_keeps_its_choice_of_scale_on_the_way_to_a_cluster():
    image = gigactf.open_image(np.zeros((8, 4096, 3), np.uint8))
    assert pickle.loads(pickle.dumps(load_tissue_model())).scale_of(image) == 4


def test_a_cohort_may_mix_magnifications_and_only_overviews_are_read(picture, tmp_path, decoded):
    large = picture.repeat(4, 0).repeat(4, 1)
    slide = write_slide(tmp_path / "fine.tif", large, levels=(1, 4), microns=2)
    write_slide(tmp_path / "coarse.tif", picture, levels=(1,), microns=8)
    Image.fromarray(picture).save(tmp_path / "thumbnail.png")
    run("tissue", slide, "-o", tmp_path / "out")
    assert {level for level, _, _ in decoded} == {1}

    assert "assumed" not in run("tissue", tmp_path, "-o", tmp_path / "out").output
    for stem in ("fine", "coarse", "thumbnail"):
        result = gigactf.open_result(tmp_path / "out" / stem)
        assert result.classes == list(CLASSES)
        assert np.array_equal(whole(result), whole(find_tissue(picture)))
    tissue = json.loads((tmp_path / "out" / "fine" / "summary.json").read_text())["areas"][0]
    assert tissue["area_m2"] == pytest.approx((200 * 8e-6) ** 2, rel=0.1)


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "cause"),
    [
        ((64, 64, 8), np.uint8, (), "8 bands of uint8"),
        ((64, 64), np.uint8, (), "1 band of uint8"),
        ((64, 64, 3), np.uint16, (), "3 bands of uint16"),
        ((64, 64, 3), np.uint8, ("--pixel-size", "10m"), "too large for a slide"),
    ],
)
def test_what_is_no_slide_is_refused(tmp_path, shape, dtype, options, cause):
    layout = {"photometric": "minisblack", "planarconfig": "contig"} if shape[2:] == (8,) else {}
    tifffile.imwrite(tmp_path / "map.tif", np.ones(shape, dtype), **layout)
    line = refusal("tissue", tmp_path / "map.tif", "-o", tmp_path / "out", *options)
    assert "map.tif" in line and cause in line


def with_glass(picture, marks, names=NAMES, earlier=()):
    dataset = add_glass(open_dataset(picture, marks, classes=names), earlier, Executor(1))
    ids = np.array([0, *(c.id for c in dataset.classes)])
    return dataset, ids[dataset.examples[0].labels.raster(Window.of(marks.shape))]


def test_marks_of_glass_lie_on_glass_and_change_no_other(picture, marks):
    dataset, ids = with_glass(picture, marks)
    assert [(c.id, c.name) for c in dataset.classes] == [(1, "left"), (2, "Glass*"), (3, "right")]
    assert np.array_equal(ids * (ids != 2), marks)
    assert (ids == 2).sum() == 24 * 32**2
    assert not any((ids[piece] == 2).any() for piece in (SECTION, FRAGMENT, STROKE))

    labels = dataset.examples[0].labels
    census = labels.census()
    assert census[census[:, 2] == 2, 3].sum() == (ids == 2).sum()
    assert np.array_equal(labels.raster(Window(10, 20, 120, 128), 4), ids[42:480:4, 82::4])


def test_glass_joins_a_class_of_that_name_or_keeps_its_earlier_id(picture, marks):
    dataset, ids = with_glass(picture, marks, NAMES | {3: "glass"})
    assert len(dataset.classes) == 2 and (ids == 3).sum() > (marks == 3).sum()
    before = LabelClass(9, "Glass*", (1, 2, 3))
    assert with_glass(picture, marks, earlier=[before])[0].classes[-1] == before
    assert with_glass(picture, marks, earlier=[LabelClass(2, "gone", (1, 2, 3))])[0].classes[-1].id == 4


def test_labels_that_leave_no_glass_get_none(picture, marks):
    dataset, _ = with_glass(picture, np.maximum(marks, 1))
    assert len(dataset.classes) == 2 and "No unlabelled glass" in dataset.notes[-1]


def test_train_learns_glass_that_nobody_marked(picture, marks, tmp_path, briefly):
    image, mask, names = tmp_path / "slide.png", tmp_path / "mask.png", tmp_path / "names.json"
    Image.fromarray(picture).save(image)
    Image.fromarray(marks).save(mask)
    names.write_text(json.dumps(NAMES))
    quick = "--preset", "paper", "--leaf", 8
    run("train", image, mask, "--classes", names, "--find-glass", *quick, "-o", tmp_path / "a.model")
    labels = whole(gigactf.load_model(tmp_path / "a.model").label(picture)).repeat(8, 0).repeat(8, 1)
    assert (labels[CLEAR] == 2).mean() > 0.95 and (labels[SECTION] == 2).mean() < 0.05


@needs_data
def test_pen_that_it_never_saw_is_not_tissue():
    stem = DATA / "thumbnails" / "histoqc_pen_green"
    tissue, pen = whole(find_tissue(f"{stem}.png")) == TISSUE, np.asarray(Image.open(f"{stem}_mask.png"))
    assert tissue[pen].mean() < 0.1 < tissue[~pen].mean()
