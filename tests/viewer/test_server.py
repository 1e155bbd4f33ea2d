import os
import shutil
import signal
import subprocess
import sys
import webbrowser
from pathlib import Path
from queue import Queue
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from rasterio import Affine

import gigactf
from gigactf.grid import Window
from gigactf.sources.stored import StoredSource
from gigactf.viewer import picture as pictures
from gigactf.viewer import planes as sampling
from tests.scenes import refusal, scene, write_slide
from tests.sources.writers import write_raster
from tests.viewer.samples import (
    IDS,
    as_tile_result,
    body,
    details,
    drawn_result,
    get,
    layer_address,
    listing,
    picture,
    picture_address,
    planes,
    with_classes_rotated,
)

IMAGE = scene((700, 900), seed=3)[0]


def label(model, image, out, **options):
    return model.label(image, **options).save(out)


@pytest.fixture
def slide(tmp_path):
    return write_slide(tmp_path / "slide.tif", IMAGE)


@pytest.fixture
def result(coarse_model, slide, tmp_path):
    return label(coarse_model, slide, tmp_path / "out" / "slide")


def blocks(image, factor):
    """The means of whole squares."""
    height, width = (side // factor for side in image.shape[:2])
    return image[: height * factor, : width * factor].reshape(height, factor, width, factor, -1).mean((1, 3))


@pytest.mark.parametrize("zoom", [0, -1, -2, -3])
def test_picture_is_the_image_and_clear_past_its_edge(serve, result, zoom):
    expected = blocks(IMAGE, 2**-zoom)
    row, column = len(expected) // 256, expected.shape[1] // 256
    expected = expected[256 * row :, 256 * column :]
    height, width, _ = expected.shape
    tile = picture(serve(result), zoom, row, column)
    assert np.abs(tile[:height, :width, :3] - expected).max() <= 1.5
    assert tile[:height, :width, 3].all() and not tile[height + 1 :, :, 3].any() and not tile[:, width + 1 :, 3].any()


@pytest.mark.parametrize(("zoom", "row", "column"), [(0, 2, 3), (1, 3, 2), (-2, 0, 0), (-5, 0, 0), (-6, 0, 0)])
def test_planes_hold_the_label_under_each_pixel(serve, result, monkeypatch, zoom, row, column):
    monkeypatch.setattr(sampling, "PIECE", 7)
    assert result.label_scale == pytest.approx(5.2) and result.labels_per_leaf == 4
    whole = [result.read(Window.of(result.shape), name) for name in ("labels", "confidence", "stop_depth")]
    positions, confidence, depth, _ = planes(serve(result), zoom, row, column)
    y, x = ((256 * n + np.arange(256) + 0.5) / 2**zoom for n in (row, column))
    y, x = ((v[v < side] / result.label_scale).astype(int) for v, side in ((y, 700), (x, 900)))
    if zoom == -6:  # a pixel is over 8 labels wide, and shows the middle one of its square of 8
        y, x = (np.minimum(v // 8 * 8 + 4, side - 1) for v, side in zip((y, x), result.shape, strict=True))
    for found, expected in zip((IDS[positions], confidence, depth), whole, strict=True):
        np.testing.assert_array_equal(found[: len(y), : len(x)], expected[y][:, x])
        assert not found[len(y) + 1 :].any() and not found[:, len(x) + 1 :].any()


def test_boxes_outline_the_nodes_where_inference_stopped(serve, result):
    viewer = serve(result)
    positions, _, depth, edges = np.block([[planes(viewer, 0, r, c) for c in range(3)] for r in range(2)]).astype(int)
    assert len(np.unique(depth)) > 1
    side = result.label_scale * result.labels_per_leaf * 2.0 ** (result.summary["full_depth"] - depth)
    nodes = np.stack([depth, *((np.indices(depth.shape) + 0.5) // side)])
    up, left = ((nodes != np.roll(nodes, 1, axis)).any(0) for axis in (1, 2))
    # A label may change inside a box too, which is not an edge.
    kinds = [edge * (1 + (positions != np.roll(positions, 1, axis))) for axis, edge in enumerate((up, left))]
    np.testing.assert_array_equal(edges[1:, 1:], np.maximum(*kinds)[1:, 1:])
    assert not planes(viewer, -8)[3].any()  # too small to draw


def test_bands_of_any_type_are_stretched_and_no_data_is_clear(serve, tmp_path, briefly):
    image, labels = scene((256, 256))
    data = np.dstack([image, image[..., :2]]).astype("int16") * 20 + 1000
    data[:40, :60] = -1
    path = write_raster(tmp_path / "five.tif", data, nodata=-1)
    viewer = serve(label(gigactf.train(path, labels, leaf=16), path, tmp_path / "out"))
    tile = picture(viewer, 0)
    np.testing.assert_array_equal(tile[..., 3] > 0, data[..., 0] != -1)
    assert np.corrcoef(tile[40:, :, 1].ravel(), image[40:, :, 1].ravel())[0, 1] > 0.99
    assert tile[40:, :, 1].min() == 0 and tile[40:, :, 1].max() == 255
    assert not planes(viewer, 0)[0, :32, :48].any()


@pytest.mark.parametrize("index", [True, False])
def test_image_without_pyramid_is_not_decoded_when_zoomed_out(serve, coarse_model, tmp_path, monkeypatch, index):
    result = label(coarse_model, write_slide(tmp_path / "flat.tif", IMAGE, levels=(1,)), tmp_path / "out")
    if index:
        os.remove(tmp_path / "out" / "overlay.jpg")
    else:
        shutil.rmtree(tmp_path / "out" / "index.zarr")
    monkeypatch.setattr(pictures, "CHEAP", 100_000)
    monkeypatch.delattr(StoredSource, "read_tile")
    viewer = serve(result)
    assert np.abs(picture(viewer, -2)[:175, :225, :3] - blocks(IMAGE, 4)).mean() < 3
    if index:
        assert np.abs(picture(viewer, -2, bands="1,2,0")[:175, :225, :3] - blocks(IMAGE, 4)[..., [1, 2, 0]]).mean() < 3


def test_scale_follows_the_width_of_a_pixel_in_degrees(serve, coarse_model, tmp_path):
    step = 8e-12  # about 0.9 um, which the model takes
    place = {"crs": "EPSG:4326", "transform": Affine(step, 0, 10, 0, -step, 60)}
    path = write_raster(tmp_path / "north.tif", IMAGE[:64, :64], **place)
    width = details(serve(label(coarse_model, path, tmp_path / "out")))["pixelWidth"]
    assert width == pytest.approx(step * 55_800, rel=0.01)


def test_cohort_lists_the_most_doubtful_first_and_the_failures(serve, cohort):
    shutil.copytree(cohort / "plain", cohort / "unfinished", ignore=shutil.ignore_patterns("summary.json"))
    listed = listing(serve(cohort))
    assert [(image["name"], image["flagged"]) for image in listed["images"]] == [("strange", True), ("plain", False)]
    failures = {failure["name"]: failure["message"] for failure in listed["failures"]}
    assert set(failures) == {"a&amp;broken", "unfinished"}
    assert "broken.tif" in failures["a&amp;broken"] and "did not finish" in failures["unfinished"]


def test_moved_images_of_a_cohort_are_found_by_their_names(serve, cohort, tmp_path):
    (tmp_path / "new").mkdir()
    shutil.move(tmp_path / "plain.tif", tmp_path / "new")
    shutil.move(tmp_path / "strange.tif", tmp_path / "new")
    viewer = serve(cohort, image=tmp_path / "new")
    image = scene((300, 400))[0]
    for n, expected in enumerate((image[::-1], image)):
        np.testing.assert_array_equal(picture(viewer, 0, 1, 0, image=n)[:44, :, :3], expected[256:, :256])
    assert "has the name of a result" in refusal("view", cohort, "--image", tmp_path / "other.tif")


def test_results_of_one_image_are_layers_and_a_namesake_is_not(serve, coarse_model, result, tmp_path):
    as_tile_result(result, tmp_path / "tiles" / "slide")
    label(coarse_model, write_slide(tmp_path / "b.tif", IMAGE[::-1]), tmp_path / "other" / "slide")
    viewer = serve(tmp_path / "out", tmp_path / "tiles", tmp_path / "other", result)
    assert sorted(image["name"] for image in listing(viewer)["images"]) == ["other/slide", "out/slide"]
    layers = [[layer["name"] for layer in details(viewer, n)["layers"]] for n in (0, 1)]
    assert sorted(layers) == [["other"], ["out", "tiles"]]


@pytest.mark.parametrize("cause", ["no such file", "has changed", "from an array"])
def test_labels_stand_alone_until_the_image_is_named(serve, coarse_model, result, slide, tmp_path, cause):
    (tmp_path / "new").mkdir()
    moved = shutil.move(slide, tmp_path / "new")
    if cause == "has changed":
        write_slide(slide, IMAGE[::-1])
    elif cause == "from an array":
        result = label(coarse_model, IMAGE, tmp_path / "array" / "slide", pixel_size="0.5um")
    viewer = serve(result)
    found = details(viewer)
    assert not found["picture"] and cause in found["note"] and "--image" in found["note"]
    assert get(viewer, f"{picture_address(serve(result, image=moved))}/0,1,2/0/0/0").status == 404
    assert planes(viewer, 0)[0].all()
    for image in (moved, tmp_path / "new", IMAGE):
        np.testing.assert_array_equal(picture(serve(result, image=image), 0, 2, 0)[:188, :, :3], IMAGE[512:, :256])


def test_an_address_never_serves_other_labels_or_pixels(serve, coarse_model, result, slide):
    viewer = serve(result)
    labels, pixels = f"{layer_address(viewer)}/0/0/0", f"{picture_address(viewer)}/0,1,2/0/0/0"
    before = body(viewer, labels), body(viewer, pixels)  # now they are cached
    label(with_classes_rotated(coarse_model), slide, result.path)
    assert get(viewer, labels).status == get(serve(result), labels).status == 410 and body(viewer, pixels) == before[1]
    label(coarse_model, write_slide(slide, IMAGE[::-1]), result.path)
    assert get(viewer, pixels).status == 410
    np.testing.assert_array_equal(picture(viewer, 0, 2, 0)[:188, :, :3], IMAGE[::-1][512:, :256])


def test_an_image_keeps_its_address_when_its_rank_changes(serve, tmp_path):
    ones = np.ones((8, 8), np.uint8)
    drawn_result(tmp_path / "50% #1?", ones)
    viewer = serve(tmp_path)
    tile = f"{layer_address(viewer)}/0/0/0"
    before = body(viewer, tile)
    drawn_result(tmp_path / "worse", 2 * ones, mean_confidence=10)
    assert [image["name"] for image in listing(viewer)["images"]] == ["worse", "50% #1?"]
    assert body(viewer, tile) == body(serve(tmp_path), tile) == before


def test_a_version_1_result_is_served(serve):
    folder = Path(__file__).parents[1] / "stored" / "v1"
    viewer, result = serve(folder / "result", image=folder / "scene.png"), gigactf.open_result(folder / "result")
    labels = result.read(Window.of(result.shape))
    shown = planes(viewer, -round(np.log2(result.label_scale)))[0]
    np.testing.assert_array_equal(shown[: len(labels), : labels.shape[1]], labels)
    assert picture(viewer, 0)[..., 3].any() and b"confidence" in body(viewer, f"{layer_address(viewer)}/doubtful")


def test_damage_is_reported_with_its_file(serve, result, tmp_path):
    viewer = serve(result)
    (tmp_path / "out" / "slide" / "labels.zarr" / "c.0.0").write_bytes(b"")
    reply = get(viewer, f"{layer_address(viewer)}/0/0/0")
    assert reply.status == 500 and b"c.0.0" in reply.body


def test_only_its_own_addresses_and_host_names_are_served(serve, result):
    viewer = serve(result)
    assert urlsplit(viewer.url).hostname == "127.0.0.1"
    files = ["/summary.json", "/../summary.json", "/%2e%2e/routes.py", "/static/page.js", f"{result.path}/labels.tif"]
    tiles = [
        f"{picture_address(viewer)}/0,1,{tile}" for tile in ("2/0/3/0", "2/1/0/0", "2/-99/0/0", "2/0/-1/0", "3/0/0/0")
    ]
    for path in [*files, *tiles]:
        assert get(viewer, path).status == 404, path
    for path in ("/images/0", "/images/..", "/images/..%2Fout%2Fslide", "/images/slide/layers/0/0/0/0"):
        assert get(viewer, path).status == 410, path
    for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org:80", ""):
        assert get(viewer, "/images", Host=host).status == 403
    reply = get(viewer, "/", Host="localhost:9000")
    policy = reply.headers["Content-Security-Policy"]
    assert reply.status == 200 and "default-src 'none'" in policy and "unsafe" not in policy


def test_nothing_is_served_without_this_runs_token(serve, result):
    viewer, other = serve(result), serve(result)
    address = urlsplit(viewer.url)
    assert len(address.path) > 32 and address.path != urlsplit(other.url).path
    tiles = f"{picture_address(viewer)}/0,1,2/0/0/0", f"{layer_address(viewer)}/0/0/0"
    for start in ("/", urlsplit(other.url).path, f"{address.path[:-2]}/"):
        stranger = SimpleNamespace(url=f"http://{address.netloc}{start}")
        for path in ("/", "/images", "/images/slide", *tiles):
            reply = get(stranger, path)
            assert reply.status == 403 and address.path[1:-1].encode() not in reply.body
    assert "Set-Cookie" not in get(viewer, "/").headers


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_the_token_is_not_on_the_browsers_command_line(result, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", (opened := Queue()).put)
    with gigactf.view(result) as viewer:
        argument = urlsplit(opened.get(timeout=60))
        page = Path(argument.path)
        assert argument.scheme == "file" and viewer.url in page.read_text()
        assert not page.parent.stat().st_mode & 0o077
    assert not page.parent.exists()


def test_closing_ends_the_server(serve, result):
    viewer = serve(result)
    viewer.close()
    viewer.wait()
    assert viewer._server.socket.fileno() == -1


def test_bad_input_gives_one_line(serve, result, tmp_path):
    small = write_slide(tmp_path / "small.tif", IMAGE[:300])
    assert "no result is there" in refusal("view", tmp_path / "nowhere")
    assert "small.tif" in refusal("view", small)
    assert "900 x 300 pixels, not 900 x 700" in refusal("view", result.path, "--image", small)
    assert "--port" in refusal("view", result.path, "--port", urlsplit(serve(result).url).port)
    (tmp_path / "out" / "slide" / "summary.json").write_text('{"format": "gigactf-result"}')
    assert "damaged" in refusal("view", result.path)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_command_prints_its_address_and_ends_cleanly_on_ctrl_c(result):
    # A test run in the background ignores SIGINT, and its children would too.
    program = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import gigactf.cli as c; c.main()"
    command = [sys.executable, "-c", program, "view", result.path, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert b"leaflet.js" in body(SimpleNamespace(url=process.stdout.readline().strip()), "/")
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in errors
