from dataclasses import replace

import dask.array
import numpy as np
import pytest
import tifffile

import gigactf
from gigactf.grid import Window
from gigactf.smemm.automaton import Automaton
from gigactf.smemm.context_scorer import gate_for
from gigactf.smemm.tree import TOP
from tests.conftest import limit_steps
from tests.scenes import paint, scene, whole, write_slide


@pytest.mark.parametrize("preset", ["model", "paper_model"])
@pytest.mark.parametrize("seed", range(4))
def test_labels_equal_the_exhaustive_ones_for_any_block_and_workers(request, tmp_path, preset, seed):
    trained, rng = request.getfixturevalue(preset), np.random.default_rng(seed)
    image, truth = scene(tuple(rng.integers(1030, 1500, 2).tolist()) if seed else (3, 1100), seed + 1)
    if seed % 2:
        image = np.ma.masked_array(image, np.repeat((scene(truth.shape, 9)[1] == 1)[..., None], 3, 2))
    full = trained.label(image, exhaustive=True).save(tmp_path / "full")
    for block, workers in [(None, 1), (1024, 3), (4096, 2)]:
        short = trained.label(image, block=block).save(tmp_path / f"{block}", workers=workers)
        assert (whole(short) == whole(full)).all()
        assert short.summary["nodes_evaluated"] <= full.summary["nodes_evaluated"] / (2 if seed else 1)
    assert (trained.label(image).labels.compute() == whole(full)).all()
    given, step = whole(full), int(full.label_scale)
    assert not seed or (given == truth[::step, ::step])[given > 0].mean() > 0.93


@pytest.mark.parametrize("leaf", [4, 16])
def test_tiles_under_a_stopped_node_are_never_decoded(model, model_of_leaf, tmp_path, decoded, leaf):
    """Where labels are pixels, a tile's texture codes take a rim from the eight tiles around it."""
    trained, rim = model, int(leaf == 4)
    if leaf == 16:  # it reads full resolution under every node that goes on
        automaton = Automaton.ungated(TOP)
        automata = {"balanced": automaton._replace(gate=np.maximum(automaton.gate, gate_for(0.01)))}
        trained = replace(model_of_leaf(leaf), automata=automata)
    labels = np.ones((2048, 2048), np.uint8)
    labels[1370:1440, 605:675] = 3
    slide = write_slide(tmp_path / "a.tif", paint(labels))
    decoded.clear()
    result = trained.label(slide, block=2048).save(tmp_path / "out")
    assert {place[1:] for place in decoded if place[0] == 0} == set(Window(5, 2, 6, 3).grown(rim).tiles(1, 1))
    assert len(decoded) == len(set(decoded))
    assert result.summary["pixels_decoded"] <= len(decoded) * 256**2 < 2048**2 / 8 * (1 + rim)
    assert (whole(result)[Window(1380, 616, 1432, 664).reduced(leaf // 4).slices] == 3).all()


@pytest.mark.parametrize("tile", [240, 256, 1280])
@pytest.mark.parametrize(("leaf", "shape"), [(4, (1300, 2100)), (8, (2600, 1300)), (16, (600, 4700))])
def test_a_file_with_no_pyramid_is_decoded_once(model, model_of_leaf, tmp_path, decoded, tile, leaf, shape):
    trained = model if leaf == 4 else model_of_leaf(leaf)
    tifffile.imwrite(tmp_path / "a.tif", scene(shape)[0], tile=(tile, tile))
    decoded.clear()
    trained.label(tmp_path / "a.tif", block=8192).save(tmp_path / "out")
    assert sorted(decoded) == [(0, *place) for place in Window.of(shape).tiles(tile, tile)]


def test_a_result_is_lazy_and_a_window_computes_only_its_own_section_and_halo(model, tmp_path, decoded):
    result = model.label(write_slide(tmp_path / "a.tif", scene((2048, 2048), 2)[0]))
    window = result.labels[1200:1320, 40:200]
    assert isinstance(window, dask.array.Array)
    assert not decoded
    values = window.compute()
    assert decoded
    assert all(3 <= row < 8 and column < 5 for level, row, column in decoded if level == 0)
    assert (values == whole(result.save(tmp_path / "out"))[1200:1320, 40:200]).all()


def test_depth_ends_the_tree_early(model, tmp_path):
    image, truth = scene((1000, 1000), 2)
    result = model.label(image, depth=7).save(tmp_path / "out")
    assert (result.summary["depth"], result.summary["full_depth"], whole(result, "stop_depth").max()) == (7, 9, 7)
    assert (whole(result) == whole(result)[::16, ::16].repeat(16, 0).repeat(16, 1)[:1000, :1000]).all()
    assert (whole(result) == truth).mean() > 0.9
    with pytest.raises(gigactf.GigactfError, match="from 5 to 9"):
        model.label(image, depth=4)


def test_a_region_has_the_labels_of_the_whole_and_the_rest_is_no_data(model, tmp_path):
    image = scene((1200, 1200), 2)[0]
    expected = np.zeros((1200, 1200), np.uint8)
    expected[100:300, 960:1080] = whole(model.label(image))[100:300, 960:1080]
    assert (whole(model.label(image, region=(960, 100, 120, 200)).save(tmp_path / "out")) == expected).all()


def test_an_image_at_another_scale_is_read_at_the_models(tmp_path, monkeypatch):
    limit_steps(monkeypatch, 120)
    image, truth = scene((512, 512))
    trained = gigactf.train(write_slide(tmp_path / "a.tif", image), truth, leaf=4)
    finer = write_slide(tmp_path / "b.tif", image.repeat(2, 0).repeat(2, 1), (1,), microns=0.25)
    result = trained.label(finer)
    assert (result.label_scale, result.shape) == (2, (512, 512))
    assert (whole(result) == whole(trained.label(write_slide(tmp_path / "c.tif", image, (1,))))).all()
    odd = trained.label(image.repeat(3, 0).repeat(3, 1)[::2, ::2], pixel_size=0.5e-6 / 1.5)
    assert (whole(odd) == truth).mean() > 0.9
    with pytest.raises(gigactf.ModelError, match="--pixel-size"):
        trained.label(image)


@pytest.mark.parametrize("colour", [(20, 140, 60), (15, 15, 30)])
def test_ink_is_flagged_and_tissue_is_not(model, tmp_path, colour):
    image = scene((768, 768), 2)[0]
    image[:256, :384] = image[:256, :384] // 8 + np.uint8(colour)
    result = model.label(image).save(tmp_path / "out")
    confidence = whole(result, "confidence")
    assert not confidence[:256, :384].any()
    assert confidence[256:].all()
    assert result.summary["unfamiliar_share"] == pytest.approx(1 / 6, abs=0.01)


def test_training_on_crops_with_thin_edge_nodes_still_flags_ink(briefly):
    images, labels = zip(*(scene((66, 66), seed, 30) for seed in range(8)), strict=True)
    model = gigactf.train(list(images), list(labels), leaf=4)
    image = scene((128, 128), 9, 30)[0]
    assert whole(model.label(image), "confidence").all()
    assert not whole(model.label(image // 3 + np.uint8((14, 90, 45))), "confidence").any()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_tallest_tree_on_leaves_of_one_pixel(briefly, preset):
    image, truth = scene((96, 96), region=40)
    result = gigactf.train(image, truth, leaf=1, top=8, preset=preset).label(image)
    assert result.label_scale == 1 and (whole(result) == truth).mean() > np.bincount(truth.ravel()).max() / truth.size
