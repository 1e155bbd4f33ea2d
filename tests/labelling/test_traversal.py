import dask.array
import numpy as np
import pytest
import tifffile

import gigactf
from gigactf.grid import Window
from gigactf.sources.stored import StoredSource
from tests.scenes import NAMES, paint, scene, write_slide


def whole(result, plane="labels"):
    return result.read(Window.of(result.shape), plane)


@pytest.fixture(scope="module")
def paper():
    return gigactf.train(*scene((640, 640)), classes=NAMES, leaf=4, preset="paper")


@pytest.fixture
def decoded(monkeypatch):
    """The level, row and column of each tile that is read."""
    tiles, read = [], StoredSource.read_tile
    monkeypatch.setattr(StoredSource, "read_tile", lambda self, *place: tiles.append(place) or read(self, *place))
    return tiles


@pytest.mark.parametrize("preset", ["model", "paper"])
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
    given = whole(full)
    assert not seed or (given == truth[::4, ::4])[given > 0].mean() > 0.93


def test_tiles_under_a_stopped_node_are_never_decoded(model, tmp_path, decoded):
    labels = np.ones((2048, 2048), np.uint8)
    labels[1370:1440, 605:675] = 3
    slide = write_slide(tmp_path / "a.tif", paint(labels))
    result = model.label(slide).save(tmp_path / "out")
    assert [place for place in decoded if place[0] == 0] == [(0, 5, 2)]
    assert len(decoded) == len(set(decoded))
    assert result.summary["pixels_decoded"] <= len(decoded) * 256**2 < 2048**2 / 8
    assert (whole(result)[345:358, 154:166] == 3).all()


@pytest.mark.parametrize("tile", [240, 256, 1280])
def test_a_file_with_no_pyramid_is_decoded_once(model, tmp_path, decoded, tile):
    tifffile.imwrite(tmp_path / "a.tif", scene((1300, 2100))[0], tile=(tile, tile))
    model.label(tmp_path / "a.tif", block=4096).save(tmp_path / "out")
    assert sorted(decoded) == [(0, *place) for place in Window(0, 0, 1300, 2100).tiles(tile, tile)]


def test_a_result_is_lazy_and_a_window_computes_only_its_own_section(model, tmp_path, decoded):
    result = model.label(write_slide(tmp_path / "a.tif", scene((2048, 2048), 2)[0]))
    window = result.labels[300:330, 10:50]
    assert isinstance(window, dask.array.Array)
    assert not decoded
    values = window.compute()
    assert decoded
    assert all(4 <= row < 8 and column < 4 for level, row, column in decoded if level == 0)
    assert (values == whole(result.save(tmp_path / "out"))[300:330, 10:50]).all()


def test_depth_ends_the_tree_early(model, tmp_path):
    image, truth = scene((1000, 1000), 2)
    result = model.label(image, depth=7).save(tmp_path / "out")
    assert (result.summary["depth"], result.summary["full_depth"], whole(result, "stop_depth").max()) == (7, 9, 7)
    assert (whole(result) == whole(result)[::4, ::4].repeat(4, 0).repeat(4, 1)[:250, :250]).all()
    assert (whole(result) == truth[::4, ::4]).mean() > 0.9
    with pytest.raises(gigactf.GigactfError, match="from 5 to 9"):
        model.label(image, depth=4)


def test_a_region_has_the_labels_of_the_whole_and_the_rest_is_no_data(model, tmp_path):
    image = scene((1200, 1200), 2)[0]
    expected = np.zeros((300, 300), np.uint8)
    expected[25:75, 240:270] = whole(model.label(image))[25:75, 240:270]
    assert (whole(model.label(image, region=(960, 100, 120, 200)).save(tmp_path / "out")) == expected).all()


def test_an_image_at_another_scale_is_read_at_the_models(tmp_path):
    image, truth = scene((512, 512))
    trained = gigactf.train(write_slide(tmp_path / "a.tif", image), truth, leaf=4)
    finer = write_slide(tmp_path / "b.tif", image.repeat(2, 0).repeat(2, 1), (1,), microns=0.25)
    result = trained.label(finer)
    assert (result.label_scale, result.shape) == (8, (128, 128))
    assert (whole(result) == whole(trained.label(write_slide(tmp_path / "c.tif", image, (1,))))).all()
    odd = trained.label(image.repeat(3, 0).repeat(3, 1)[::2, ::2], pixel_size=0.5e-6 / 1.5)
    assert (whole(odd) == truth[2::4, 2::4]).mean() > 0.9
    with pytest.raises(gigactf.ModelError, match="--pixel-size"):
        trained.label(image)


@pytest.mark.parametrize("colour", [(20, 140, 60), (15, 15, 30)])
def test_ink_is_flagged_and_tissue_is_not(model, tmp_path, colour):
    image = scene((768, 768), 2)[0]
    image[:256, :384] = image[:256, :384] // 8 + np.uint8(colour)
    result = model.label(image).save(tmp_path / "out")
    confidence = whole(result, "confidence")
    assert not confidence[:64, :96].any()
    assert confidence[64:].all()
    assert result.summary["unfamiliar_share"] == pytest.approx(1 / 6, abs=0.01)


def test_training_on_crops_with_thin_edge_nodes_still_flags_ink(briefly):
    images, labels = zip(*(scene((66, 66), seed, 30) for seed in range(8)), strict=True)
    model = gigactf.train(list(images), list(labels), leaf=4)
    image = scene((128, 128), 9, 30)[0]
    assert whole(model.label(image), "confidence").all()
    assert not whole(model.label(image // 3 + np.uint8((14, 90, 45))), "confidence").any()
