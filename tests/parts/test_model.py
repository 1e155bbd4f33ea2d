import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from gigactf.errors import ImageError, ModelError
from gigactf.features.raster import Raster
from gigactf.parts import TileModel, parts_sheet
from gigactf.sources import Pixels
from tests.parts.samples import SHAPES, SMALL, assert_same, drawings


def names(model, tiles):
    return [model.classifier.classes[k] for k in model.predict(tiles)[0]]


def coloured(tiles):
    return [np.dstack([tile, tile // 2, 255 - tile]) for tile in tiles]


@pytest.fixture(scope="module")
def model():
    tiles, labels = drawings(8)
    return TileModel.fit(coloured(tiles), labels, settings=SMALL)


@pytest.mark.parametrize("convert", [np.asarray, lambda tile: tile * np.uint16(40), lambda tile: tile / 255])
def test_parts_alone_tell_shapes_apart_at_another_size(convert):
    (tiles, labels), (others, truth) = drawings(8), drawings(4, seed=1, size=(90, 75))
    model = TileModel.fit([convert(tile) for tile in tiles], labels, True, SMALL)
    assert names(model, [convert(tile) for tile in others]) == truth


def test_colour_tells_apart_tiles_without_edges():
    colours = {"green": (20, 150, 30), "purple": (150, 20, 160)}
    tiles = [np.full((16, 16, 3), colour, np.uint8) for colour in colours.values()]
    model = TileModel.fit(tiles * 3, list(colours) * 3)
    assert [len(layer) for layer in model.features.hierarchy.layers] == [0, 0, 0]
    assert names(TileModel.from_dict(model.to_dict()), tiles) == list(colours)
    assert parts_sheet(model.features.hierarchy).height > 0


def test_parts_alone_are_unsure_of_tiles_without_edges():
    tiles = [np.full((16, 16), value, np.uint8) for value in (0, 255)]
    np.testing.assert_allclose(TileModel.fit(tiles * 3, [1, 2] * 3, True).predict(tiles)[1], 0.5, atol=0.05)


def test_the_stored_form_is_arrays_and_json(model):
    stored = model.to_dict()
    arrays = {key: value.copy() for key, value in stored.items() if isinstance(value, np.ndarray)}
    assert all(array.dtype.kind in "uif" for array in arrays.values())
    loaded = TileModel.from_dict(arrays | json.loads(json.dumps({k: stored[k] for k in stored if k not in arrays})))
    assert_same(loaded.to_dict(), stored)
    tiles, labels = drawings(3, seed=1)
    np.testing.assert_array_equal(loaded.predict(coloured(tiles)), model.predict(coloured(tiles)))
    assert names(loaded, coloured(tiles)) == labels


def test_any_missing_entry_is_a_model_error(model):
    stored = model.to_dict()
    for missing in stored:
        with pytest.raises(ModelError, match="damaged"):
            TileModel.from_dict({key: value for key, value in stored.items() if key != missing})


def test_odd_tiles_get_a_class_and_a_score(model):
    grey = drawings(1)[0][0]
    tiles = [grey, grey[:1, :1], grey[:3, ::-2], np.zeros((9, 9, 3), np.uint8), Pixels(grey, np.zeros_like(grey, bool))]
    best, scores = model.predict(tiles)
    assert set(best) <= {0, 1, 2}
    assert ((scores == 0) | (scores >= 1 / len(SHAPES)) & (scores <= 1)).all()
    assert len(model.predict([])[0]) == 0


def test_only_tiles_unlike_those_of_training_score_nothing(model):
    assert model.predict(coloured(drawings(10, seed=1)[0]))[1].all()
    assert not model.predict([np.full((64, 64, 3), value, np.uint8) for value in (0, 255)])[1].any()


def test_colour_and_texture_histograms_match_the_reference(model):
    features, tile = model.features, np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    ends = np.cumsum([group.size for group in features.groups])
    found = dict(zip((group.name for group in features.groups), np.split(features.vector(tile), ends), strict=False))
    cells = features.codebook.cell_counts(Raster(tile), 16)[..., :-1]
    hue = np.clip(128 + 2 * (tile[..., 1:2].astype(int) - tile[..., 2:]), 0, 255).astype(np.uint8)
    expected = {
        "codes1": cells.sum((0, 1)),
        "regions1": np.ravel([cells[y : y + 2, x : x + 2].sum((0, 1)) for y in range(3) for x in range(3)]),
        "hue1": features.hues[1].histogram(Pixels(hue)),
    }
    for name, counts in expected.items():
        np.testing.assert_allclose(found[name], np.sqrt(counts / counts.sum()), rtol=1e-6)
    np.testing.assert_allclose(features.grey(tile), tile @ [0.299, 0.587, 0.114], atol=0.501)


def test_values_under_no_data_do_not_matter(model):
    (tile, *_), valid = coloured(drawings(1)[0]), np.tri(64, dtype=bool)
    spoiled = np.where(valid[..., None], tile, np.uint8(255))
    np.testing.assert_array_equal(*model.features.matrix([Pixels(tile, valid), Pixels(spoiled, valid)]))


@pytest.mark.parametrize(
    ("tile", "message"),
    [(np.zeros((8, 8, 5), np.uint8), "5 bands"), (np.zeros((8, 8)), "float64"), (np.zeros(8, np.uint8), "shape")],
)
def test_unfit_tiles_are_refused(model, tile, message):
    with pytest.raises(ImageError, match=message):
        model.predict([tile])


def test_a_large_set_is_sampled_with_a_warning():
    tiles, labels = drawings(8)
    with pytest.warns(UserWarning, match="18 of the 24"):
        model = TileModel.fit(tiles, labels, True, SMALL, max_rows=18)
    assert names(model, tiles) == labels


def test_labelling_needs_neither_scikit_learn_nor_scipy_nor_dask(model):
    script = """
import pickle, sys
sys.modules.update(sklearn=None, scipy=None, dask=None)
from gigactf.features.raster import Raster
from gigactf.parts import TileModel
stored, tiles = pickle.load(sys.stdin.buffer)
print(TileModel.from_dict(stored).predict(tiles)[0].tolist())
"""
    message = pickle.dumps((model.to_dict(), coloured(drawings(1)[0])))
    assert json.loads(subprocess.check_output([sys.executable, "-c", script], input=message)) == [0, 1, 2]
