import dataclasses
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gigactf
from tests.scenes import refusal, run

STORED = Path(__file__).parent / "stored"
NAMES = ["boxes", "rings", "slashes", "rings", "rings", "slashes"]
SCORES = [1.0, 1.0, 1.0, 0.6976, 1.0, 0.0]
MARGINS = [
    0.9197,
    -1.0238,
    -0.9652,
    -0.0219,
    -1.0995,
    -0.7155,
]  # of the first class; unlike scores, they do not saturate


def test_a_model_of_format_1_opens_and_predicts_as_it_did():
    """Never make these files again: they stand for the models that users keep."""
    model = gigactf.load_tile_model(STORED / "format-1.model")
    tiles = np.hsplit(np.asarray(Image.open(STORED / "tiles.png")), len(NAMES))
    verdicts, classifier = model.predict(tiles), model.parts.classifier
    margins = model.parts.features.matrix(tiles) @ classifier.weights[0] + classifier.biases[0]
    assert margins == pytest.approx(MARGINS, abs=3e-4)
    assert [verdict.label.name for verdict in verdicts] == NAMES
    assert [verdict.score for verdict in verdicts] == pytest.approx(SCORES, abs=2e-3)


def test_a_saved_model_is_the_same_model(tiler, tiler_path):
    assert gigactf.load_tile_model(tiler_path).fingerprint == tiler.fingerprint


def test_other_and_damaged_models_are_refused(tiler, tiler_path, model_path, class_folders, tmp_path):
    assert "used with 'gigactf label'" in refusal("tiles", "evaluate", model_path, class_folders)
    assert "used with 'gigactf tiles label'" in refusal("label", tiler_path, class_folders, "-o", tmp_path)
    dataclasses.replace(tiler, classes=tiler.classes[:2]).save(tmp_path / "bad.model")
    assert "bad.model: not a gigactf model, or a damaged" in refusal("tiles", "evaluate", tmp_path / "bad.model", ".")


def test_pictures_replace_only_pictures_of_parts(tiler_path, tmp_path):
    image, picture = tmp_path / "a.png", tmp_path / "parts.png"
    image.write_bytes((STORED / "tiles.png").read_bytes())
    sizes = []
    for arguments in ([], [image], [image, "--region", "0,0,100,200"]):
        run("tiles", "parts", tiler_path, *arguments, "-o", picture)
        with Image.open(picture) as drawn:
            sizes.append(drawn.size)
            assert np.ptp(np.asarray(drawn), axis=2).any()
    assert len(set(sizes)) == 3
    assert "did not write it" in refusal("tiles", "parts", tiler_path, image, "-o", image)
    assert "written as PNG" in refusal("tiles", "parts", tiler_path, "-o", tmp_path / "a.pdf")


def test_training_says_that_it_replaces_a_model_and_keeps_it(tiler, tiler_path, class_folders, tmp_path, monkeypatch):
    path, command = tmp_path / "a.model", ("tiles", "train", class_folders, "-o", tmp_path / "a.model")
    monkeypatch.setattr(gigactf, "train_tiles", lambda *_, **__: replace(tiler, tile=32), raising=False)
    tiler.save(path)
    assert "the one before is kept as a.model.previous" in run(*command).stdout
    assert (tmp_path / "a.model.previous").read_bytes() == tiler_path.read_bytes() != path.read_bytes()
