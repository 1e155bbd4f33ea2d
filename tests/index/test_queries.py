from dataclasses import replace

import numpy as np
import pytest
import zarr

import gigactf
from gigactf.features import Codebook, Raster
from gigactf.grid import Window
from gigactf.index.store import IndexStore
from gigactf.shards import Shard
from gigactf.smemm.tree import Tree
from tests import naive
from tests.scenes import NAMES, refusal, run, scene, whole, write_slide

SHAPE = (2210, 1302)


@pytest.fixture(scope="module")
def indexed(model_path, tmp_path_factory):
    folder, image = tmp_path_factory.mktemp("index"), scene(SHAPE, 3)[0]
    run("index", model_path, write_slide(folder / "a.tif", image), "-o", folder / "a.zarr")
    return folder, image


def test_queries_equal_a_direct_count_across_chunks_and_sections(model, indexed):
    folder, image = indexed
    histogram, bins = gigactf.IntegralHistogram.open(folder / "a.zarr"), naive.codes(image, model.codebook)
    rng = np.random.default_rng(0)
    corners = np.sort(rng.integers(0, np.array(SHAPE) // 8, (25, 2, 2)), 1).reshape(-1, 4) * 8
    for window in [*corners.tolist(), (0, 0, *SHAPE), (248, 1016, 264, 1032), (1024, 0, 2210, 1024), (8, 8, 8, 904)]:
        expected = np.bincount(bins[Window(*window).slices].ravel(), minlength=model.codebook.bins)
        assert (histogram.query(*window) == expected).all()
    for window, problem in [((0, 0, 6, 8), "multiple"), ((0, 0, 4000, 8), "between"), ((16, 0, 8, 8), "order")]:
        with pytest.raises(ValueError, match=problem):
            histogram.query(*window)


def test_zarr_reads_the_cells(indexed):
    cells = zarr.open_group(indexed[0] / "a.zarr", mode="r")["r1-c8"][30:35, 125:130]
    assert (
        cells.sum((0, 1))[:-1] == gigactf.IntegralHistogram.open(indexed[0] / "a.zarr").query(240, 1000, 280, 1040)
    ).all()


def test_sums_are_exact_past_32_bits_and_a_query_reads_few_chunks(tmp_path, monkeypatch):
    """The cells of a plain image of 4.4 gigapixels are written directly, since counting its pixels takes too long."""
    side, tree, tile = 66_048, Tree(128, (1,), (1,)), np.zeros((256, 256, 1), np.uint8)
    monkeypatch.setattr(Tree, "patch", lambda *_: 2048)
    codebook = Codebook.fit([tile], paper=True)
    store = IndexStore(str(tmp_path / "i"), "stamp", (side, side), 1, tree, codebook.groups, 1, (17, 17), 4096)
    store.prepare(replace=False)
    counts = np.tile(codebook.cell_counts(Raster(tile), 128), (8, 8, 1))
    with store.levels[1].shard_of(0, 0).writing() as writer:
        for place in np.ndindex(33, 33):
            writer.put(place, counts)
    histogram = gigactf.IntegralHistogram.open(store.path)
    histogram.store_sums(map(histogram.sum_row, range(histogram.section_rows)))
    reads, get = [], Shard.get
    monkeypatch.setattr(Shard, "get", lambda *arguments: reads.append(1) or get(*arguments))
    assert histogram.query(0, 0, side, side).sum() == side**2 > 2**32
    assert histogram.query(128, 256, side - 128, side).sum() == (side - 256) ** 2 > 2**32
    assert len(reads) < 30


def test_a_model_trained_on_edited_labels_decodes_nothing_that_the_index_holds(model, indexed, tmp_path, briefly):
    image, labels = scene((640, 640))
    labels[:200] = 0
    again = gigactf.train(image, labels, classes=NAMES, leaf=4, seed=1)
    slide, store = indexed[0] / "a.tif", indexed[0] / "a.zarr"
    assert again.label(slide, index=store).save(tmp_path / "ahead").summary["pixels_decoded"] == 0

    slide = write_slide(tmp_path / "b.tif", indexed[1][:1400])  # small enough for its result to keep every chunk
    first = model.label(slide).save(tmp_path / "a").summary["pixels_decoded"]
    result = again.label(slide).save(tmp_path / "a")
    assert result.summary["pixels_decoded"] < first / 5
    assert (result.labels == again.label(slide).labels).all().compute()


def test_a_lazy_index_says_what_it_lacks(model, tmp_path):
    model.label(np.full((600, 600, 3), (238, 236, 240), np.uint8), depth=5).save(tmp_path / "a")
    with pytest.raises(gigactf.StoreError, match="not computed"):
        gigactf.IntegralHistogram.open(tmp_path / "a" / "index.zarr").query(0, 0, 64, 64)


def test_an_index_of_something_else_is_refused(model, model_path, indexed, tmp_path):
    other = write_slide(tmp_path / "b.tif", scene((300, 300))[0])
    assert "another image" in refusal(
        "label", model_path, other, "-o", tmp_path / "out", "--index", indexed[0] / "a.zarr"
    )
    assert "not an index" in refusal("index", model_path, other, "-o", tmp_path)
    changed = replace(model, codebook=replace(model.codebook, limits=model.codebook.limits + 1))
    with pytest.raises(gigactf.StoreError, match="other images"):
        changed.label(indexed[0] / "a.tif", index=indexed[0] / "a.zarr").save(tmp_path / "c")


def test_a_model_of_another_leaf_adds_to_an_index_and_its_queries_go_on(paper_model, tmp_path):
    """The paper's weights fit any leaf, and leaves of 16 px and more have sections of one size."""
    first, second = (replace(paper_model, tree=replace(paper_model.tree, leaf=leaf)) for leaf in (16, 32))
    image, store, windows = scene((300, 4200))[0], tmp_path / "index", [(0, 0, 300, 4200), (8, 24, 264, 4104)]
    before = [first.index(image, store).query(*window) for window in windows]
    assert (whole(second.label(image, index=store).save(tmp_path / "a")) == whole(second.label(image))).all()
    np.testing.assert_array_equal([gigactf.IntegralHistogram.open(store).query(*w) for w in windows], before)
    assert first.label(image, index=store).save(tmp_path / "b").summary["pixels_decoded"] == 0


def test_an_index_that_was_begun_with_a_block_size_serves_any_other(model, indexed, tmp_path):
    slide, store = write_slide(tmp_path / "a.tif", indexed[1][:, :300]), tmp_path / "index"
    first = model.label(slide, index=store, block=2048).save(tmp_path / "a")
    assert first.summary["blocks"] == 2
    for block in (None, 1024):
        again = model.label(slide, index=store, block=block).save(tmp_path / f"{block}")
        assert again.summary["pixels_decoded"] == 0 and (whole(again) == whole(first)).all()
    assert model.index(slide, store).query(0, 0, SHAPE[0], 300)[:64].sum() == SHAPE[0] * 300


def test_a_lazy_result_takes_nothing_from_the_index_of_another_image(model, indexed):
    image = np.ascontiguousarray(indexed[1][::-1])
    found = [model.label(image, index=store).labels[:200, :200].compute() for store in (None, indexed[0] / "a.zarr")]
    np.testing.assert_array_equal(*found)
