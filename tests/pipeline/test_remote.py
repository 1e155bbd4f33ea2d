"""Whole runs through a real S3 server, and through a web server that has faults."""

import itertools
import logging
import re

import pytest
import s3fs

import gigactf
from gigactf import storage
from tests.pipeline.outputs import contents, images_in_table, summary_of
from tests.pipeline.processes import Process, wait_for
from tests.scenes import refusal, run


@pytest.fixture(scope="module")
def s3(tmp_path_factory, model_path, slide):
    """The bucket "lab", with the model and the slide."""
    with (
        Process(tmp_path_factory.mktemp("s3"), "moto.server", "-H", "127.0.0.1", "-p", 0) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        endpoint = wait_for(lambda: re.search(r"Running on (http://127.0.0.1:\d+)\s", server.output))[1]
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        s3fs.S3FileSystem.clear_instance_cache()
        s3 = s3fs.S3FileSystem(endpoint_url=endpoint, use_listings_cache=False)
        s3.mkdir("lab")
        s3.put_file(model_path, "lab/model")
        s3.put_file(slide, "lab/slides/slide.tif")
        yield s3
        s3fs.S3FileSystem.clear_instance_cache()


def test_everything_on_s3_with_a_cluster(s3, cluster, expected, tmp_path):
    with cluster.client() as client:
        endpoint = s3.endpoint_url
        client.run(lambda: __import__("os").environ.update(AWS_ENDPOINT_URL=endpoint))
    run("label", "s3://lab/model", "s3://lab/slides/", "-o", "s3://lab/out/", "--scheduler", cluster.address)
    s3.get("lab/out/", f"{tmp_path}/", recursive=True)
    assert contents(tmp_path / "slide") == expected
    assert images_in_table(tmp_path) == ["slide"]
    assert not any(b"dummy-" in path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file())
    assert gigactf.open_result("s3://lab/out/slide").labels.compute().shape == expected["labels"][0]


def test_damage_on_s3_is_rebuilt_and_nothing_else(s3, model, images):
    first = model.label_all(images, "s3://lab/cohort")
    whole = s3.cat_file("lab/cohort/a/labels.zarr/c.0.0")
    s3.pipe_file("lab/cohort/a/labels.zarr/c.0.0", whole[:-9])
    s3.pipe_file("lab/cohort/b/confidence.zarr/c.0.0", b"")
    again = model.label_all(images, "s3://lab/cohort")
    assert [o.error for o in again] == [None] * 3
    assert [a.summary["areas"] for a in again] == [f.summary["areas"] for f in first]
    assert again[2].summary["seconds"] == first[2].summary["seconds"] and again[2].summary["blocks_reused"] == 0
    for outcome in again:
        result = gigactf.open_result(outcome.path)
        assert result.labels.compute().all() and result.confidence.compute().any()


def test_a_model_is_saved_to_s3(s3, model):
    model.save("s3://lab/models/new.model")
    assert gigactf.load_model("s3://lab/models/new.model").fingerprint == model.fingerprint


def test_keys_with_a_hash_keep_their_names(s3, model_path, images):
    for number, stem in enumerate("ab"):
        s3.put_file(images / f"{stem}.tif", f"lab/hashes/case #{number}.tif")
    run("label", model_path, "s3://lab/hashes", "-o", "s3://lab/run #1")
    assert {"case #0", "case #1"} < set(storage.list_folder("s3://lab/run #1"))


def test_a_range_past_the_end_is_empty_as_on_disk(s3):
    s3.pipe_file("lab/short", b"abc")
    assert [storage.read_range("s3://lab/short", start, 5) for start in (1, 3, 9)] == [b"bc", b"", b""]


def test_outputs_that_cannot_be_written(s3, web, model_path, images):
    command = "label", model_path, images / "a.tif", "-o"
    assert re.search("s3://nowhere/out.*bucket does not exist", refusal(*command, "s3://nowhere/out"))
    assert "ftp:// URLs are not supported" in refusal(*command, "ftp://127.0.0.1/out")
    assert "can only be read" in refusal(*command, f"{web.url}/out")
    assert "secret" not in refusal(*command, "s3://me:secret@lab/out")


def test_http_with_dropped_connections_and_a_secret(web, model_path, expected, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "urllib3")
    faults = itertools.cycle(["drop", None, None, None, None])
    web.fault = lambda: next(faults)
    url = web.slide.replace("//", "//me:hunter2@") + "?token=hunter2"
    said = run("label", model_path, url, "-o", tmp_path, "--workers", 1).output
    assert contents(tmp_path / "slide") == expected
    assert summary_of(tmp_path / "slide")["image"] == web.slide
    assert "hunter2" not in said + caplog.text
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(("fault", "words"), [("drop", "connection failed"), ("whole", "ignores range requests")])
def test_a_server_that_goes_bad_during_the_run(web, model_path, expected, tmp_path, fault, words):
    command = "label", model_path, web.slide, "-o", tmp_path, "--workers", 1
    web.fault = lambda: fault if any(tmp_path.glob("slide/labels.zarr/c.*")) else None
    assert re.search(f"slide.tif.*{words}", refusal(*command))
    web.fault = lambda: None
    run(*command)
    assert contents(tmp_path / "slide") == expected and summary_of(tmp_path / "slide")["blocks_reused"] == 1


def test_a_window_fetches_only_its_own_tiles(web, model, slide):
    assert model.label(web.slide).labels[:32, :32].compute().all()
    tiles = 5 * 5 + 2 * 2  # of its section and the halo, at full resolution and in the overview
    assert sum(web.sent) < (tiles + 2) * 3 * 256**2 < slide.stat().st_size / 2
