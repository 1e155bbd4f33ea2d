"""Results whose labels are finer than their leaves, and lie in large chunks."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
import shapely

import gigactf
from gigactf.export import grids
from gigactf.grid import Window
from gigactf.shards import Shard
from gigactf.tiles.within import Within
from gigactf.viewer.geometry import Tile
from gigactf.viewer.planes import Sampler
from tests.export.results import features
from tests.export.slides import DEPTH, PER_LEAF, SCALE, slide_result

SIDE = 2100
LEAF = SCALE * PER_LEAF  # in image pixels


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return slide_result(tmp_path_factory.mktemp("fine"), SIDE)


@pytest.fixture
def decoded(monkeypatch):
    """How often each chunk is decoded."""
    counts, get = Counter(), Shard.get
    monkeypatch.setattr(Shard, "get", lambda shard, place: counts.update([(shard.path, place)]) or get(shard, place))
    return counts


def whole(result, plane="labels"):
    return result.read(Window.of(result.shape), plane)


@pytest.mark.parametrize(
    ("name", "options"), [("a.tif", {"confidence": True}), ("a.gpkg", {"min_area": 500}), ("a.json", {"uncertain": 3})]
)
def test_thin_bands_decode_each_chunk_once(result, decoded, tmp_path, monkeypatch, name, options):
    monkeypatch.setattr(grids, "BAND", 1)
    gigactf.export_result(result, tmp_path / name, **options)
    assert set(decoded.values()) == {1}


@pytest.mark.parametrize(("size", "side"), [(None, 16 * LEAF), (1, LEAF), (2800, 2800)])
def test_uncertain_squares_are_sized_in_leaves(result, tmp_path, monkeypatch, size, side):
    monkeypatch.setattr(grids, "BAND", 1)
    gigactf.export_result(result, tmp_path / "a.json", uncertain=1, size=size)
    (row,), (square,) = features(tmp_path / "a.json")
    x0, y0, x1, y1 = (shapely.bounds(square) / SCALE).astype(int)
    assert square.area == side**2
    assert row["measurements"]["confidence"] == pytest.approx(whole(result, "confidence")[y0:y1, x0:x1].mean(), abs=0.1)


def test_boxes_outline_nodes_and_not_labels(result):
    _, _, depth, edges = Sampler().sample(result, Tile(0, 16, 5)).astype(int)  # on the rim of the tissue
    assert set(np.unique(depth)) == {DEPTH - 4, DEPTH}
    y, x = np.indices(depth.shape) % (LEAF << (DEPTH - depth))
    np.testing.assert_array_equal(edges > 0, (y == 0) | (x == 0))


def test_far_views_decode_the_labels_once(result, decoded):
    sampler = Sampler()
    sampler.sample(result, Tile(-6, 0, 0))
    decoded.clear()
    found = sampler.sample(result, Tile(-5, 0, 0))
    assert not decoded
    for values, plane in zip(found, ("labels", "confidence", "stop_depth"), strict=False):
        np.testing.assert_array_equal(values, whole(result, plane)[4:2048:8, 4:2048:8])


@pytest.mark.parametrize("labels_a_cell", [3, 70, 700])
def test_within_counts_a_chunk_at_a_time(result, decoded, labels_a_cell):
    count = SIDE // labels_a_cell
    shares = (whole(result) > 1).reshape(count, labels_a_cell, count, labels_a_cell).mean((1, 3))
    decoded.clear()
    tracemalloc.start()
    try:
        chosen = Within(result, result.classes[1:], 0.25).chosen(Window(1, 0, count, count), labels_a_cell * SCALE)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(chosen, shares[1:] >= 0.25)
    assert set(decoded.values()) == {1} and peak < 24e6
