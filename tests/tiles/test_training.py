import json
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import gigactf
from tests.parts.samples import SHAPES, SMALL, drawings
from tests.scenes import refusal, run, write_slide
from tests.tiles.samples import SIDE, coloured, enlarged, patchwork, write_classes

NAMES = dict(enumerate(SHAPES, 1))


def names(model, tiles):
    return [verdict.label.name for verdict in model.predict(tiles)]


def test_train_and_evaluate_on_untidy_class_folders(tmp_path):
    folder, model = write_classes(tmp_path / "train", 6), tmp_path / "m.model"
    grey = drawings(1, size=(50, 90))[0]
    Image.fromarray(grey[0]).save(folder / "boxes" / "grey.jpg")
    (folder / "rings" / "patient 1").mkdir()
    Image.fromarray(coloured(grey[1])).convert("RGBA").save(folder / "rings" / "patient 1" / "alpha.png")
    Image.fromarray(coloured(grey[2])).quantize().save(folder / "slashes" / "palette.png")
    Image.new("RGB", (3, 2)).save(folder / "slashes" / "blank.png")
    for stray in ("boxes/Thumbs.db", "README", "rings/._1.png", "__MACOSX/x.png"):
        (folder / stray).parent.mkdir(exist_ok=True)
        (folder / stray).write_text("not an image")
    trained = run("tiles", "train", folder, "-o", model, "--parts-only")
    assert trained.stderr.strip().endswith("README, Thumbs.db.")
    loaded = gigactf.load_tile_model(model)
    assert (loaded.training["tiles"], loaded.tile) == ({"boxes": 7, "rings": 7, "slashes": 8}, SIDE)
    assert all("_L" in group.name for group in loaded.parts.features.groups)
    test = write_classes(tmp_path / "test", 3, seed=1)
    assert json.loads(run("tiles", "evaluate", model, test, "--json").stdout)["accuracy"] == 100


def test_accuracy_is_the_mean_over_the_classes_that_have_tiles(tiler_path, tmp_path):
    folder = write_classes(tmp_path, 3, seed=1)
    for path in [*(folder / "slashes").iterdir()]:
        path.rename(folder / "rings" / path.name)
    found = json.loads(run("tiles", "evaluate", tiler_path, folder, "--json").stdout)
    assert (found["accuracy"], found["overall_accuracy"], found["tiles"]) == (75, 66.67, 9)
    assert "no tile of slashes" in run("tiles", "evaluate", tiler_path, folder).stderr
    (folder / "rings").rename(folder / "stars")
    assert "no class 'stars'" in refusal("tiles", "evaluate", tiler_path, folder)


def empty_class(folder):
    (folder / "stars").mkdir()


def one_class(folder):
    shutil.rmtree(folder / "rings")
    shutil.rmtree(folder / "slashes")


def cut_short(folder):
    (folder / "rings" / "1.png").write_bytes((folder / "rings" / "1.png").read_bytes()[:100])


def all_clear(folder):
    for path in folder.rglob("*.png"):
        Image.new("RGBA", (9, 9)).save(path)


def another_type(folder):
    tifffile.imwrite(folder / "boxes" / "0-deep.tif", np.zeros((9, 9), np.uint16))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (empty_class, "stars: this class has no image"),
        (one_class, "class folders in it, not 1"),
        (cut_short, "1.png"),
        (another_type, "0-deep.tif: its pixels are uint16"),
        (all_clear, "all no-data"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_unusable_class_folders_are_refused(tmp_path, spoil, message):
    spoil(write_classes(tmp_path / "train", 2))
    assert message in refusal("tiles", "train", tmp_path / "train", "-o", tmp_path / "m.model")
    assert not (tmp_path / "m.model").exists()


def test_parts_alone_refuse_tiles_without_edges(tmp_path):
    for name in ("black", "white"):
        (tmp_path / name).mkdir()
        Image.new("RGB", (32, 32), name).save(tmp_path / name / "a.png")
    assert "no edges" in refusal("tiles", "train", tmp_path, "-o", tmp_path / "m.model", "--parts-only")
    assert "only their colour" in run("tiles", "train", tmp_path, "-o", tmp_path / "m.model").stderr


def test_tiles_are_cut_from_a_labelled_image_at_its_scale(tmp_path):
    image, ids = patchwork(6, 6)
    slide = write_slide(tmp_path / "a.tif", enlarged(image, 2), microns=0.25)
    options = {"classes": {10 * k: name for k, name in NAMES.items()}, "scale": "0.5um", "settings": SMALL}
    model = gigactf.train_tiles(slide, enlarged(10 * ids, 2 * SIDE), tile=SIDE, **options)
    assert model.training["tiles"] == {name: np.count_nonzero(ids == k) for k, name in NAMES.items()}
    other, truth = patchwork(3, 4, seed=1)
    for factor in (1, 3):
        path = write_slide(tmp_path / f"{factor}.tif", enlarged(other, factor), microns=0.5 / factor)
        result = model.label(path, tmp_path / "out")
        np.testing.assert_array_equal(result.labels, 10 * truth)
        assert result.summary["tile"] == result.summary["stride"] == result.label_scale == factor * SIDE
    with pytest.raises(gigactf.ModelError, match="states no pixel size"):
        model.label(other, tmp_path / "out")
    with pytest.raises(gigactf.LabelError, match="no tile of 1024 px is mostly 'boxes'"):
        gigactf.train_tiles(slide, enlarged(10 * ids, 2 * SIDE), tile=1024, **options)


def test_the_tile_is_the_largest_that_the_labels_allow_and_deep_pixels_are_stretched():
    image, ids = patchwork(12, 12)
    deep = image.astype(np.uint16) * 20 + 3000
    model = gigactf.train_tiles(deep, enlarged(ids, SIDE), classes=NAMES, settings=SMALL, parts_only=True)
    assert model.tile == SIDE
    tiles, truth = drawings(2, seed=1)
    assert names(model, [coloured(tile).astype(np.uint16) * 20 + 3000 for tile in tiles]) == truth
    with pytest.raises(gigactf.ModelError, match="uint8"):
        model.predict(tiles)


def test_a_cluster_gives_the_same_model_and_labels_and_the_client_decodes_nothing(
    tiler, class_folders, tmp_path, monkeypatch
):
    from distributed import Client

    from gigactf.sources.stored import StoredSource

    image, ids = patchwork(9, 3)
    slide = write_slide(tmp_path / "a.tif", image)
    monkeypatch.setattr(StoredSource, "read_tile", None)  # the worker is another process
    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        model = gigactf.train_tiles(class_folders, settings=SMALL)
        result = model.label(slide, tmp_path / "out")
        assert model.evaluate(class_folders)["accuracy"] == 100
    assert model.fingerprint == tiler.fingerprint
    np.testing.assert_array_equal(result.labels, ids)
