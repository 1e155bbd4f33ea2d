"""Kernels check nothing, so a model file whose parts do not fit must be refused when it is opened."""

import copy
from dataclasses import replace

import numpy as np
import pytest

import gigactf
from gigactf import archive
from gigactf.smemm.model import FORMAT, FORMAT_VERSION
from tests.scenes import scene, whole


def refused(path, header, arrays):
    archive.save(path, FORMAT, FORMAT_VERSION, header, arrays)
    with pytest.raises(gigactf.ModelError, match="damaged"):
        gigactf.load_model(path)


@pytest.mark.parametrize("overlap", [False, True])
def test_a_saved_model_is_the_same_model(model_of_leaf, tmp_path, overlap):
    model, image = model_of_leaf(16), scene((300, 300), 2, 60)[0]
    model = replace(model, coarsening=2, scorer=replace(model.scorer, overlap=overlap))
    model.save(tmp_path / "a.model")
    loaded = gigactf.load_model(tmp_path / "a.model")
    assert (loaded.fingerprint, loaded.leaf) == (model.fingerprint, 32)
    for effort in model.automata:
        found = [whole(own.label(image, effort=effort), "confidence") for own in (model, loaded)]
        np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("scorer", "forest"),
        ("scorer", "windows"),
        *[("coarsening", value) for value in (0, 3, "2")],
        *[("tree leaf", value) for value in (0, -16, 12, 8, 32, 16.0, None)],
        ("intake bands", 4),
        ("efforts", {}),
        ("efforts", []),
        ("efforts fast gate", [2, 0]),
        ("efforts fast gate", [0, 0, 0, 0, 0]),
        ("efforts fast bias", [0, None, 0, 0, 0]),
        ("efforts fast bias", [0, 7, 0, 0, 0]),
        ("efforts fast resolution_gate", None),
        ("efforts fast resolution_gate", "high"),
        ("training settings effort", "great"),
    ],
    ids=str,
)
def test_a_damaged_header_is_refused(model_of_leaf, tmp_path, place, value):
    header, arrays = model_of_leaf(16).to_parts()
    owner = header = copy.deepcopy(header)
    *path, key = place.split()
    for step in path:
        owner = owner[step]
    owner[key] = value
    refused(tmp_path / "a.model", header, arrays)


DAMAGE = {
    "absent": None,
    "cut": lambda array: array[..., :0] if array.shape[-1] < 3 else array[:-1, :-1] if array.ndim > 1 else array[1:],
    "text": lambda array: np.full(array.shape, "a"),
    "nan": lambda array: np.full(array.shape, np.nan, np.float32),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "name",
    [
        "scorer.detail.pool1.weights",
        "scorer.leaves.pixels.gain",
        "calibration.curve",
        "novelty.prototypes",
        "novelty.mean_reach",
    ],
)
def test_a_damaged_array_is_refused(model_of_leaf, tmp_path, name, damage):
    header, arrays = model_of_leaf(16).to_parts()
    array = arrays.pop(name)
    refused(tmp_path / "a.model", header, arrays | ({name: DAMAGE[damage](array)} if DAMAGE[damage] else {}))
