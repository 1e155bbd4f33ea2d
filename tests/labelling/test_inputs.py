"""The pixel size and the bands that a model is given, in training and afterwards."""

import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import tifffile

import gigactf
from gigactf.api import training
from gigactf.sources import BandChoice
from gigactf.training import codebook_sample
from tests.parts.samples import SMALL
from tests.scenes import NAMES, refusal, run, scene, write_slide

IMAGE, LABELS = scene((256, 256), region=100)
BANDS = ("B04", "B03", "B02")
TINY = {"classes": NAMES, "tile": 32, "settings": SMALL}


def with_spec(model, **changes):
    return replace(model, input_spec=model.input_spec._replace(**changes))


def write_cohort(folder, **microns):
    """An image for each keyword in `folder`/images, and its mask in `folder`/masks."""
    for name in ("images", "masks"):
        (folder / name).mkdir()
    for stem, size in microns.items():
        write_slide(folder / "images" / f"{stem}.tif", IMAGE, levels=(1,), microns=size)
        tifffile.imwrite(folder / "masks" / f"{stem}.tif", LABELS)
    return folder / "images", folder / "masks"


def write_bands(path, order, names=BANDS):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 5e6), "photometric": "minisblack"}
    with rasterio.open(path, "w", "GTiff", 256, 256, 3, dtype="uint8", **place) as file:
        file.write(IMAGE.transpose(2, 0, 1)[list(order)])
        file.descriptions = [names[band] for band in order]
    return path


@pytest.fixture
def unfitted(monkeypatch):
    """`train` returns what it would fit a model to: the dataset and the options."""
    monkeypatch.setattr(training, "fit", lambda kind, dataset, options, executor: (dataset, options))


@pytest.fixture(scope="module")
def tile_model(tmp_path_factory):
    return gigactf.train_tiles(write_bands(tmp_path_factory.mktemp("tiles") / "a.tif", (0, 1, 2)), LABELS, **TINY)


def test_among_several_images_a_pixel_size_only_fills_in(model, tmp_path):
    images, masks = write_cohort(tmp_path, stated=0.5, unstated=None)
    sized = with_spec(model, pixel_size=0.5e-6)
    sized.save(tmp_path / "m.model")
    said = run("label", tmp_path / "m.model", images, "-o", tmp_path / "out", "--pixel-size", "1um").stderr
    assert "stated.tif: its own pixel size is kept" in said
    sizes = [gigactf.open_result(tmp_path / "out" / stem).pixel_size for stem in ("stated", "unstated")]
    assert sizes == pytest.approx([0.5e-6, 1e-6])
    leaves = (256 // model.leaf) ** 2
    assert sized.evaluate(images, masks, pixel_size="1um")["leaves"] == leaves + 4 * leaves
    (alone,) = sized.plan(images / "stated.tif", tmp_path / "other", pixel_size="1um")
    assert alone.work.image.info.pixel_size == 1e-6


def test_so_it_does_for_tiles(tile_model, tmp_path):
    images, _ = write_cohort(tmp_path, unstated=None)
    write_bands(images / "stated.tif", (0, 1, 2))
    planned = tile_model.plan(images, tmp_path / "out", pixel_size="2m")
    assert [member.work.image.info.pixel_size for member in planned] == pytest.approx([1, 2])
    verdicts = tile_model.label_files(images, tmp_path / "table", pixel_size="1um")  # far too fine for the model
    assert [verdict.error is None for verdict in verdicts.values()] == [True, False]


def test_a_model_with_no_pixel_size_takes_one_size_a_run(model, model_path, tmp_path):
    images, masks = write_cohort(tmp_path, fine=0.25, rough=0.5)
    for command in (("label", "-o", tmp_path / "out"), ("label", "-o", tmp_path / "out", "--part", "2/2")):
        assert "train it with --pixel-size" in refusal(command[0], model_path, images, *command[1:])
    assert "rough.tif are 0.5" in refusal("evaluate", model_path, images, masks)
    assert not (tmp_path / "out").exists()
    assert (
        "assumed to suit pixels of 0.5" in run("label", model_path, images / "rough.tif", "-o", tmp_path / "out").stderr
    )
    assert "assumed" in model.evaluate(images / "rough.tif", LABELS)["notes"][-1]


def test_nor_does_a_tile_model_mix_sizes(tile_model, tmp_path):
    images, _ = write_cohort(tmp_path, fine=0.25, rough=0.5)
    reader = replace(tile_model.reader, input_spec=tile_model.input_spec._replace(pixel_size=None))
    replace(tile_model, reader=reader).save(tmp_path / "t.model")
    command = "tiles", "label", tmp_path / "t.model", images, "-o", tmp_path / "out"
    for way in ("--whole", "--cut"):
        assert "the model has no pixel size" in refusal(*command, way)
    (images / "fine.tif").unlink()
    assert "assumed to suit pixels of 0.5" in run(*command, "--whole").stderr


def test_the_scale_and_the_images_own_size_are_two_options(tmp_path, unfitted):
    images, masks = write_cohort(tmp_path, stated=0.25, unstated=None)

    def sizes(*inputs, **options):
        dataset, settings = gigactf.train(*inputs, **options)
        return pytest.approx([each.image.info.pixel_size for each in dataset.examples]), settings.pixel_size

    assert sizes(IMAGE, LABELS, pixel_size="0.5um", scale="2um") == ([0.5e-6], 2e-6)
    assert sizes(images, masks, pixel_size="0.5um") == ([0.25e-6, 0.5e-6], None)
    assert sizes(images / "stated.tif", LABELS, pixel_size="0.5um", scale="2um") == ([0.5e-6], 2e-6)
    for command in (("train",), ("tiles", "train")):
        for stem, option, advice in (("stated", "--pixel-size", "--scale"), ("unstated", "--scale", "--pixel-size")):
            files = images / f"{stem}.tif", masks / f"{stem}.tif"
            line = refusal(*command, *files, "-o", tmp_path / "m.model", option, "2um")
            assert f"{stem}.tif" in line and advice in line.partition(";")[2]


def test_the_images_own_size_places_ndpa_shapes(tmp_path, unfitted):
    def square(title, left):
        corners = ((left, -20_000), (left + 40_000, -20_000), (left + 40_000, 20_000), (left, 20_000))
        points = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in corners)
        shape = f'<annotation type="freehand"><closed>1</closed><pointlist>{points}</pointlist></annotation>'
        return f"<ndpviewstate><title>{title}</title>{shape}</ndpviewstate>"

    (tmp_path / "a.ndpa").write_text(f"<annotations>{square('left', -50_000)}{square('right', 10_000)}</annotations>")
    dataset, _ = gigactf.train(IMAGE, tmp_path / "a.ndpa", pixel_size="0.5um")
    assert dataset.examples[0].labels.census()[:, 3].tolist() == [80 * 80] * 2


def test_the_codebook_is_fitted_at_the_models_scale(monkeypatch):
    """A checkerboard of single pixels is plain grey at half the resolution."""
    board = gigactf.open_image((np.indices((256, 256)).sum(0) % 2 * 200).astype(np.uint8))
    monkeypatch.setattr(codebook_sample.Codebook, "fit_rasters", lambda rasters, *_: np.ptp(rasters[0].data))
    assert [codebook_sample.fit_codebook([board], [scale], False) for scale in (1, 2)] == [200, 0]


def test_training_records_the_bands_and_matches_its_images(tmp_path, briefly):
    images, masks = write_cohort(tmp_path, a=None, b=None)
    write_bands(images / "a.tif", (0, 1, 2))
    write_bands(images / "b.tif", (2, 1, 0))
    said = run("train", images, masks, "-o", tmp_path / "m.model", "--leaf", 4).output
    assert "3 bands of uint8 (B04, B03, B02), at 1 m a pixel" in said and "b.tif: bands 3,2,1 match those of" in said
    trained = gigactf.load_model(tmp_path / "m.model")
    first, second = (trained.label(images / name).labels.compute() for name in ("a.tif", "b.tif"))
    assert np.array_equal(first, second)
    other = write_bands(tmp_path / "other.tif", (0, 1, 2), ("B08", "B11", "B12"))
    assert "--bands" in refusal("label", tmp_path / "m.model", other, "-o", tmp_path / "out")


def test_the_choice_of_bands_is_taken_again_everywhere(model, tmp_path):
    wider = np.dstack([IMAGE[..., :2] // 2, IMAGE])
    chooser = with_spec(model, band_choice=BandChoice.of(gigactf.open_image(wider, bands="3,4,5")))
    assert np.array_equal(chooser.label(wider).labels.compute(), model.label(IMAGE).labels.compute())
    assert chooser.evaluate(wider, LABELS)["accuracy"] == model.evaluate(IMAGE, LABELS)["accuracy"]
    chooser.index(wider, tmp_path / "index.zarr")
    assert chooser.label(wider, index=tmp_path / "index.zarr").save(tmp_path / "out").summary["pixels_decoded"] == 0


def test_a_model_that_recorded_no_bands_takes_them_as_they_come(model, tmp_path):
    with_spec(model, band_choice=None).save(tmp_path / "old.model")
    labels = gigactf.load_model(tmp_path / "old.model").label(write_bands(tmp_path / "a.tif", (2, 1, 0))).labels
    assert np.array_equal(labels.compute(), model.label(IMAGE[..., ::-1]).labels.compute())


def test_a_tile_model_takes_its_own_bands(tile_model, tmp_path):
    tile_model.save(tmp_path / "t.model")
    loaded = gigactf.load_tile_model(tmp_path / "t.model")
    paths = [write_bands(tmp_path / "a.tif", (0, 1, 2)), write_bands(tmp_path / "b.tif", (2, 1, 0))]
    first, second = (loaded.label(path, tmp_path / "out") for path in paths)
    assert np.array_equal(first.labels.compute(), second.labels.compute()) and np.array_equal(
        first.confidence.compute(), second.confidence.compute()
    )
    assert len(set(loaded.predict(paths))) == 1


def test_every_reading_option_reaches_the_image(model, tile_model, tmp_path, unfitted):
    holed = IMAGE.copy()
    holed[:64] = 7
    valid, options = 192 * 256, {"nodata": 7, "pixel_size": "1m"}
    (outcome,) = model.label_all(holed, tmp_path / "out", **options)
    tiled = tile_model.label(holed, tmp_path / "tiles", **options)
    for rows in (model.label(holed, **options).areas(), outcome.summary["areas"], tiled.areas()):
        assert sum(row["pixels"] for row in rows) == valid
    assert sum(row["count"] for row in model.evaluate(holed, LABELS, **options)["classes"]) == valid
    assert "7" in gigactf.train(holed, LABELS, **options)[0].examples[0].image.info.nodata


def test_label_prints_what_the_reader_left_out(model_path, tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", np.stack([IMAGE, IMAGE]), metadata={"axes": "ZYXS"})
    (note,) = gigactf.open_image(tmp_path / "a.ome.tif").info.notes
    assert note in run("label", model_path, tmp_path / "a.ome.tif", "-o", tmp_path / "out").stderr
    assert json.loads((tmp_path / "out" / "a" / "summary.json").read_text())["notes"] == [note]
