"""Training and labelling on the public samples."""

from itertools import count

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.features import rasterize
from sklearn.ensemble import RandomForestClassifier

import gigactf
from gigactf.grid import Window
from gigactf.training import paper
from tests.conftest import limit_steps
from tests.shared_data import DATA, needs_data

pytestmark = needs_data

ENDINGS = {".svs", ".ndpi", ".tif", ".tiff", ".gtif", ".vrt"}
IMAGES = [
    path
    for folder in ("slides", "geotiffs", "gis")
    for path in sorted((DATA / folder).rglob("*"))
    if path.suffix in ENDINGS and path.parent.name != "tiles"
]


def halves(source):
    """A mask that splits the valid pixels into two classes."""
    levels = source.info.levels
    level = min((i for i, stored in enumerate(levels) if max(stored.shape) <= 4096), default=len(levels) - 1)
    pixels = source.read(level, Window.of(levels[level].shape))
    valid = np.ones(levels[level].shape, bool) if pixels.valid is None else pixels.valid
    counts = valid.sum(0).cumsum()
    return (valid * (1 + (counts > counts[-1] / 2)).astype(np.uint8)), valid


@pytest.mark.parametrize("path", IMAGES, ids=lambda path: path.name)
def test_every_sample_can_be_trained_on_and_labelled(path, tmp_path, briefly):
    source = gigactf.open_image(path)
    mask, valid = halves(source)
    if valid.any():
        model = gigactf.train(path, mask, classes={1: "left", 2: "right"})
    else:
        pixels = np.random.default_rng(0).integers(0, 99, (40, 40, len(source.info.bands))).astype(source.info.dtype)
        model = gigactf.train(pixels, halves(gigactf.open_image(pixels))[0], leaf=16)
    result = model.label(path).save(tmp_path / "out")
    share = sum(row["pixels"] for row in result.areas()) / Window.of(source.shape).area
    assert share == pytest.approx(valid.mean(), rel=0.03)
    assert result.labels.any().compute() == valid.any()


def test_a_mosaic_of_100_tiles_gives_the_labels_of_its_whole_image(briefly):
    folder = DATA / "gis" / "spacenet-100-tiles"
    whole = folder / "sample_geotiff.tif"
    model = gigactf.train(whole, halves(gigactf.open_image(whole))[0])
    expected = model.label(whole).labels.compute()
    assert len(np.unique(expected)) == 2
    assert (model.label(folder / "tiles", mosaic=True).labels.compute() == expected).all()
    assert (model.label(folder / "mosaic_made_here.vrt").labels.compute() == expected).all()


def test_landsat_polygons_that_were_held_out_are_labelled_about_as_well_as_by_a_forest(tmp_path, monkeypatch):
    """Each class's polygons are split in two, and each half is held out in turn: one polygon can be a sixth of it."""
    limit_steps(monkeypatch, 300)
    image = DATA / "spectral" / "landsat" / "image.tif"
    meta, _, shapes, (names,) = pyogrio.raw.read(image.with_name("shapes.gpkg"), columns=["class"])
    with rasterio.open(image) as source:
        owner = rasterize(zip(shapely.from_wkb(shapes), count(1)), source.shape, transform=source.transform)
        pixels, owner = source.read()[:, owner > 0].T, owner[owner > 0] - 1
    even = np.array([np.count_nonzero(names[:i] == name) % 2 == 0 for i, name in enumerate(names)])
    right = forest_right = 0
    for number, kept in enumerate((even, ~even)):
        paths = tmp_path / f"train{number}.gpkg", tmp_path / f"held{number}.gpkg"
        for path, part in zip(paths, (kept, ~kept), strict=True):
            pyogrio.raw.write(path, shapes[part], [names[part]], ["class"], crs=meta["crs"], geometry_type="Unknown")
        model = gigactf.train(image, paths[0])
        right += np.trace(model.evaluate(image, paths[1])["confusion"])
        forest = RandomForestClassifier(random_state=0).fit(pixels[kept[owner]], names[owner][kept[owner]])
        forest_right += np.sum(forest.predict(pixels[~kept[owner]]) == names[owner][~kept[owner]])
    assert right >= forest_right - 0.02 * len(pixels)
    assert model.label(image).label_scale == 1
    model.label(image).save(tmp_path / "out")
    with rasterio.open(image) as source, rasterio.open(tmp_path / "out" / "labels.tif") as labels:
        assert (labels.crs, labels.bounds) == (source.crs, source.bounds)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_stopping_short_changes_no_label_of_the_aerial_test_images(preset, monkeypatch):
    limit_steps(monkeypatch, 300)
    monkeypatch.setattr(paper, "LEAVES", 10_000)
    model = gigactf.train(
        DATA / "aerial/train/images",
        DATA / "aerial/train/labels",
        preset=preset,
        leaf=None if preset == "paper" else 16,
    )
    assert model.training["validation"]["accuracy"] > 65
    for path in sorted((DATA / "aerial/test/images").iterdir()):
        short, full = (model.label(path, exhaustive=exhaustive) for exhaustive in (False, True))
        assert (short.read(Window.of(short.shape)) == full.read(Window.of(full.shape))).all()


# What docs/benchmarks.md states for default settings: accuracy and mean IoU on the test split.
STATED = {"colon": (90.5, 81.6), "aerial": (84.9, 69.1)}


@pytest.mark.timeout(480)
@pytest.mark.parametrize("name", STATED)
def test_default_training_is_within_two_points_of_the_stated_accuracy(name):
    model = gigactf.train(DATA / name / "train/images", DATA / name / "train/labels", workers=1)
    found = model.evaluate(DATA / name / "test/images", DATA / name / "test/labels", workers=1)
    assert found["accuracy"] >= STATED[name][0] - 2
    assert found["miou"] >= STATED[name][1] - 2
    assert found["calibration_error"] < 0.05
