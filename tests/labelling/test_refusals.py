"""Bad input ends in one line that names the file and the cause."""

import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.scenes import refusal, run, scene, write_slide


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, model_path):
    monkeypatch.chdir(tmp_path)
    image, truth = scene((600, 600))
    pictures = {"a": image, "mask": truth, "grey": image[..., 0], "narrow": truth[:, :200], "one": truth * 0 + 2}
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(f"{name}.png", compress_level=0)
    whole = write_slide(tmp_path / "whole.tif", image, (1,)).read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.tif").write_text("no image")
    (tmp_path / "m").write_bytes(model_path.read_bytes())
    (tmp_path / "cut.model").write_bytes(model_path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("label m missing.tif -o out", ["missing.tif", "no such file"]),
        ("label m cut.tif -o out", ["cut.tif", "cut short"]),
        ("label m text.tif -o out", ["text.tif", "not an image"]),
        ("label m grey.png -o out", ["grey.png", "1 band", "3"]),
        ("label m a.png a.png -o out", ["a.png", "share"]),
        ("label m a.png -o out --region 700,0,5,5", ["a.png", "outside"]),
        ("label m a.png -o out --depth 1", ["a.png", "top height"]),
        ("label m a.png grey.png -o out --index i", ["2 images", "--index"]),
        ("label m a.png -o mask.png", ["mask.png"]),
        ("label a.png m -o out", ["a.png", "not a gigactf model"]),
        ("label cut.model a.png -o out", ["cut.model", "damaged"]),
        ("train a.png narrow.png -o new", ["narrow.png", "200 x 600", "600 x 600"]),
        ("train a.png one.png -o new", ["one.png", "single class"]),
        ("train a.png mask.png -o mask.png", ["mask.png", "not a model"]),
        ("train a.png mask.png -o new --leaf 12", ["leaf", "power of two"]),
        ("train a.png mask.png -o new --leaf 8 --top 12 --preset paper", ["top height", "at most 8"]),
        ("train a.png mask.png -o new --pixel-size 3", ["not a length"]),
        ("evaluate m a.png narrow.png", ["narrow.png"]),
    ],
)
def test_refusal(command, words, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    line = refusal(*command.split())
    assert all(word in line for word in words), line
    assert all(path.read_bytes() == content for path, content in before.items())
    assert not list(tmp_path.glob("**/summary.json"))


def rewritten(change):
    with zipfile.ZipFile("m") as old, zipfile.ZipFile("changed", "w") as new:
        for name in old.namelist():
            with new.open(name, "w") as file:
                if not change(name, old.read(name), file):
                    file.write(old.read(name))
    return refusal("label", "changed", "a.png", "-o", "out")


def test_a_model_of_a_later_format_asks_for_an_upgrade():
    def later(name, content, file):
        return name == "model.json" and file.write(json.dumps(json.loads(content) | {"format_version": 99}).encode())

    assert "upgrade" in rewritten(later)


@pytest.mark.parametrize("array", [np.zeros((2, 2)), np.array([{}], object)])
def test_a_model_with_a_misfit_or_pickled_array_is_refused(array):
    assert "damaged" in rewritten(
        lambda name, _, file: name == "scorer.leaves.mix.weights.npy" and not np.save(file, array)
    )


def test_a_dry_run_writes_nothing(tmp_path):
    assert "Tasks" in run("label", "m", "a.png", "-o", "out", "--dry-run").stdout
    assert not (tmp_path / "out").exists()
