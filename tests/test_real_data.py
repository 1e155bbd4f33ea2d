"""Training and labelling on the public samples."""

import numpy as np
import pyogrio
import pytest
import rasterio

import gigactf
from gigactf.grid import Window
from gigactf.training import gather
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
        model = gigactf.train(path, mask)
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


def test_landsat_polygons_that_were_held_out_are_labelled_right(tmp_path):
    folder = DATA / "gis" / "landsat7"
    image = folder / "LE70220491999322EDC01_stack.gtif"
    meta, _, shapes, fields = pyogrio.raw.read(folder / "training_data.shp")
    held = np.arange(len(shapes)) % 3 == 1
    for name, kept in (("train.gpkg", ~held), ("held.gpkg", held)):
        columns = [field[kept] for field in fields]
        pyogrio.raw.write(
            tmp_path / name, shapes[kept], columns, meta["fields"], crs=meta["crs"], geometry_type="Polygon"
        )
    model = gigactf.train(image, tmp_path / "train.gpkg", class_field="class")
    assert model.tree.leaf == 1
    assert model.evaluate(image, tmp_path / "held.gpkg", class_field="class")["accuracy"] >= 90
    model.label(image).save(tmp_path / "out")
    with rasterio.open(image) as source, rasterio.open(tmp_path / "out" / "labels.tif") as labels:
        assert (labels.crs, labels.bounds) == (source.crs, source.bounds)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_stopping_short_changes_no_label_of_the_aerial_test_images(preset, monkeypatch):
    monkeypatch.setattr(gather, "STEPS", (300, 300))
    monkeypatch.setattr(gather, "MAX_CROPS", 120)
    monkeypatch.setattr(gather, "PLAIN_LEAVES", 10_000)
    model = gigactf.train(DATA / "aerial/train/images", DATA / "aerial/train/labels", preset=preset)
    assert model.training["validation"]["accuracy"] > 65
    for path in sorted((DATA / "aerial/test/images").iterdir()):
        short, full = (model.label(path, exhaustive=exhaustive) for exhaustive in (False, True))
        assert (short.read(Window.of(short.shape)) == full.read(Window.of(full.shape))).all()
