import json

import numpy as np
import pytest
import tifffile
import zarr

import gigactf
from gigactf.tiles.grid import Grid
from tests.parts.samples import SHAPES
from tests.scenes import paint, refusal, run, write_slide
from tests.tiles.samples import SIDE, enlarged, patchwork, read_table

IMAGE, IDS = patchwork(10, 18, seed=3)


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    return write_slide(tmp_path_factory.mktemp("slide") / "a.tif", IMAGE)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_large_image_gives_a_table_a_raster_and_features(tiler, tiler_path, slide, tmp_path):
    run("tiles", "label", tiler_path, slide, "-o", tmp_path, "--features")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a" / "labels.tif"), IDS)
    rows = read_table(tmp_path / "a" / "tiles.csv")
    expected = [(x * SIDE, y * SIDE, SIDE, SHAPES[k - 1]) for (y, x), k in np.ndenumerate(IDS)]
    assert [(int(r["x"]), int(r["y"]), int(r["width"]), r["class"]) for r in rows] == expected
    last = IMAGE[-SIDE:, -SIDE:]
    assert float(rows[-1]["score"]) == pytest.approx(tiler.predict([last])[0].score, abs=0.0051)
    features = zarr.open_array(tmp_path / "a" / "features.zarr")
    np.testing.assert_array_equal(features[-1, -1], tiler.parts.features.vector(last))
    areas = {row["class"]: int(row["pixels"]) for row in read_table(tmp_path / "areas.csv")}
    assert areas == {name: np.count_nonzero(k == IDS) * SIDE**2 for k, name in enumerate(SHAPES, 1)}
    run("export", tmp_path / "a", "-o", tmp_path / "a.geojson")
    assert all(name in (tmp_path / "a.geojson").read_text() for name in SHAPES)


def test_blocks_and_workers_change_nothing_and_a_run_continues(tiler, tmp_path):
    slide = write_slide(tmp_path / "a.tif", IMAGE[:400, :500])
    one = tiler.label(slide, tmp_path / "one", stride=40, block=9999, workers=1)
    many = tiler.label(slide, tmp_path / "many", stride=40, block=1, workers=2)
    assert (one.summary["blocks"], many.summary["blocks"], one.shape) == (1, 4, (10, 13))
    for name in ("tiles.csv", "summary.json", "labels.zarr/c.1.0"):
        (tmp_path / "many" / "a" / name).unlink()
    assert tiler.label(slide, tmp_path / "many", stride=40, block=1).summary["blocks_reused"] == 3
    for name in ("tiles.csv", "labels.tif", "overlay.jpg"):
        assert (tmp_path / "one" / "a" / name).read_bytes() == (tmp_path / "many" / "a" / name).read_bytes()
    assert tiler.label(slide, tmp_path / "many", stride=100, block=1).summary["blocks_reused"] == 0


def test_tiles_are_centred_on_their_cells_and_stay_inside():
    assert [Grid((10, 100), 40, 20).window(0, k)[1:] for k in range(5)] == [
        (x, 10, x + 40) for x in (0, 10, 30, 50, 60)
    ]
    assert Grid((200, 200), 40, 100).window(1, 0) == (130, 30, 170, 70)


def test_no_data_gets_no_class_and_a_tiny_image_gets_one(tiler, tmp_path):
    hidden = np.zeros((2 * SIDE, 3 * SIDE, 3), bool)
    hidden[:, : SIDE + 5] = True
    result = tiler.label(np.ma.array(IMAGE[: 2 * SIDE, : 3 * SIDE], mask=hidden), tmp_path / "gaps")
    np.testing.assert_array_equal(result.labels, IDS[:2, :3] * [0, 1, 1])
    assert len(read_table(tmp_path / "gaps" / "array" / "tiles.csv")) == result.summary["tiles"] == 4
    assert tiler.label(IMAGE[:1, :5], tmp_path / "tiny").summary["tiles"] == 1


@pytest.fixture
def tissue(model, tmp_path):
    """A slide whose quad-tree result is in `out`, and the classes of its tiles."""
    ids = np.ones((16, 16), np.uint8)
    ids[4:8, 8:12], ids[12:, :4] = 3, 2
    slide = write_slide(tmp_path / "a.tif", paint(enlarged(ids, SIDE)))
    model.label_all(slide, tmp_path / "out")
    return slide, ids


def test_within_reads_only_the_class_and_keeps_the_result_it_reads(tiler, tiler_path, tissue, tmp_path):
    (slide, ids), out = tissue, tmp_path / "out"
    before = contents(out / "a")
    shown = run("tiles", "label", tiler_path, slide, "-o", out, "--within", out / "a", "--class", "Tumour").stdout
    result = gigactf.open_result(out / "a-tiles")
    assert "a-tiles" in shown
    assert (result.summary["pixels_decoded"], result.summary["within"]["classes"]) == (256 * 256, ["tumour"])
    everything = tiler.label(slide, tmp_path / "all").labels
    np.testing.assert_array_equal(result.labels, np.where(ids == 3, everything, 0))
    assert {row["image"] for row in read_table(out / "areas.csv")} == {"a", "a-tiles"}

    both = tiler.label(slide, out, within=out, classes=["tumour", 2])
    np.testing.assert_array_equal(both.labels > 0, ids > 1)
    deeper = tiler.label(slide, out, within=both, classes=SHAPES, stride=SIDE // 2)
    np.testing.assert_array_equal(deeper.labels > 0, enlarged(ids > 1, 2))
    assert deeper.path.endswith("a-tiles-tiles")
    assert tiler.label(slide, out, stride=256).path.endswith("a-tiles")
    assert contents(out / "a") == before


def test_the_quad_tree_does_not_replace_a_tile_result(tiler, model_path, tmp_path):
    slide = write_slide(tmp_path / "a.tif", IMAGE[:192, :192])
    table = (tmp_path / tiler.label(slide, tmp_path / "out").path / "tiles.csv").read_bytes()
    assert "tiles label" in refusal("label", model_path, slide, "-o", tmp_path / "out")
    assert (tmp_path / "out" / "a" / "tiles.csv").read_bytes() == table


def test_a_tile_needs_its_share_of_the_class(tiler, tissue, tmp_path):
    options = {"within": tmp_path / "out" / "a", "classes": "tumour", "stride": 512}
    counts = [tiler.label(tissue[0], tmp_path / "out", share=s, **options).summary["tiles"] for s in (0.2, 0.3)]
    assert counts == [1, 0]


def test_a_wrong_within_is_refused_before_any_work(tiler_path, tissue, tmp_path):
    other = write_slide(tmp_path / "b.tif", np.zeros((1024, 1024, 3), np.uint8))
    start, earlier = ("tiles", "label", tiler_path, "-o", tmp_path / "new"), ("--within", tmp_path / "out" / "a")
    assert "glass, stroma, tumour" in refusal(*start, tissue[0], *earlier, "--class", "fat")
    assert "the result of this image" in refusal(*start, other, *earlier, "--class", "tumour")
    assert "go together" in refusal(*start, tissue[0], *earlier)
    assert "no result is there" in refusal(*start, tissue[0], "--within", tmp_path / "none", "--class", "tumour")
    assert "at least 1 pixel" in refusal(*start, tissue[0], "--stride", 0)
    assert not (tmp_path / "new").exists()


def test_a_folder_of_large_images_is_a_cohort(tiler_path, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        write_slide(tmp_path / "in" / f"{name}.tif", IMAGE[:192, :192])
    command = "tiles", "label", tiler_path, tmp_path / "in", "-o", tmp_path / "out"
    assert "All images" in run(*command, "--dry-run").stdout
    assert not (tmp_path / "out").exists()
    run(*command, "--part", "2/2")
    assert json.loads((tmp_path / "out" / "b" / "summary.json").read_text())["tiles"] == 9
    assert not (tmp_path / "out" / "a").exists()
    run(*command, "--whole")
    assert [row["file"] for row in read_table(tmp_path / "out" / "tiles.csv")] == ["a.tif", "b.tif"]
    assert "the result of an image" in refusal(*command[:-1], tmp_path / "out" / "b", "--whole")
