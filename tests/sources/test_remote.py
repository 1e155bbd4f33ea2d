"""Images on a web server and on S3, both played by one small server on this machine."""

import base64
import logging
import os
import pickle
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import fsspec
import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from gigactf import storage
from gigactf.errors import GigactfError, ImageError, StoreError
from gigactf.sources import describe, open_image
from tests.sources import slide_writers
from tests.sources.products import write_item
from tests.sources.samples import SAMPLES
from tests.sources.test_gaps import with_gaps
from tests.sources.test_products import sentinel_item
from tests.sources.writers import noise, read_all, shifted, write_raster, write_tiff


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server = self.server
        server.requests.append(SimpleNamespace(path=self.path, headers=self.headers))
        name = urlsplit(self.path).path  # a proxy is asked for a whole URL
        path = server.folder / name.removeprefix("/bucket/")
        fault = (302, {"Location": server.moved[name]}) if name in server.moved else None
        fault = fault or (server.faults.pop() if server.faults else None)
        if isinstance(fault, tuple):
            self.send_response(fault[0])
            for header in {**fault[1], "Content-Length": "0"}.items():
                self.send_header(*header)
            self.end_headers()
            return
        if isinstance(fault, int) or not path.is_file():
            self.send_error(fault or 404)
            return
        body, wanted = path.read_bytes(), self.headers.get("Range") if server.ranges else None
        self.send_response(206 if wanted else 200)
        if wanted:
            start, last = map(int, wanted.removeprefix("bytes=").split("-"))
            self.send_header("Content-Range", f"bytes {start}-{min(last, len(body) - 1)}/{len(body)}")
            body = body[start : last + 1]
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.end_headers()
        if self.command == "GET":
            self.close_connection = fault == "drop"
            server.sent += len(body)
            self.wfile.write(body[: len(body) // 2] if fault == "drop" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "RETRY_DELAYS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.requests, server.faults, server.ranges, server.sent = tmp_path, [], [], True, 0
        server.moved = {}
        server.handle_error = lambda *arguments: None  # a client that hangs up is part of these tests
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}/bucket"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def s3(server, monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{server.host}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "testing")
    s3fs.S3FileSystem.clear_instance_cache()
    yield "s3://bucket"
    s3fs.S3FileSystem.clear_instance_cache()


def assert_same(url, path):
    remote, local = pickle.loads(pickle.dumps(open_image(url))), open_image(path)
    assert (remote.stem, remote.info.geo, remote.info.pixel_size) == (local.stem, local.info.geo, local.info.pixel_size)
    for ours, expected in zip(read_all(remote), read_all(local), strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("kind", ["svs rgb", "internal mask", "nodata -9999", "planar raw", "ome-tiff", "png"])
def test_http_gives_the_same_image(server, tmp_path, kind):
    path = SAMPLES[kind](tmp_path).image
    assert_same(f"{server.url}/{path.name}", path)


def test_s3_gives_the_same_image(s3, tmp_path):
    path = SAMPLES["cog"](tmp_path).image
    assert_same(f"{s3}/a.tif", path)


def test_a_remote_ome_zarr(server, tmp_path):
    path = SAMPLES["ome-zarr 0.5"](tmp_path).image
    assert_same(f"{server.url}/{path.name}", path)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr_needs_no_extra_package_and_no_ranges(server, tmp_path, zarr_format):
    slide_writers.write_ome_zarr(tmp_path / "a.zarr", noise(), zarr_format)
    server.ranges = False
    script = (
        "import sys; sys.modules['aiohttp'] = sys.modules['requests'] = None\n"
        "from gigactf import open_image; print(open_image(sys.argv[1]).read_tile(0, 0, 0).data.sum())"
    )
    command = [sys.executable, "-c", script, f"{server.url}/a.zarr?token=1"]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) == noise()[:256, :256].sum()
    assert all(request.path.endswith("?token=1") for request in server.requests)


def test_a_sharded_ome_zarr_is_read_by_ranges(server, tmp_path):
    path = slide_writers.write_ome_zarr(tmp_path / "a.zarr", noise(), shards=(1, 1, 512, 512))
    assert_same(f"{server.url}/a.zarr", path)


@pytest.mark.parametrize("why", ["no AWS credentials", "AWS_NO_SIGN_REQUEST"])
@pytest.mark.parametrize("kind", ["cog", "ome-zarr 0.5"])
def test_a_public_bucket_is_read_unsigned(s3, server, tmp_path, monkeypatch, why, kind):
    if why == "AWS_NO_SIGN_REQUEST":
        monkeypatch.setenv(why, "YES")
    else:
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    path = SAMPLES[kind](tmp_path).image
    assert_same(f"{s3}/{path.name}", path)
    assert not any(request.headers["Authorization"] for request in server.requests)
    server.faults = [403] * 9
    with pytest.raises(ImageError, match=why):
        open_image(f"{s3}/{path.name}")


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_other_clouds_go_through_fsspec(tmp_path, monkeypatch, scheme):
    class Cloud(MemoryFileSystem):
        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix(f"{scheme}://"))

    monkeypatch.setattr(Cloud, "store", {})
    monkeypatch.setattr(fsspec, "filesystem", lambda protocol, **settings: {scheme: Cloud()}[protocol])
    path = SAMPLES["cog"](tmp_path).image
    storage.write_bytes(f"{scheme}://bucket/a.tif", path.read_bytes())
    assert_same(f"{scheme}://bucket/a.tif", path)


def test_a_cloud_without_its_package_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(StoreError, match="pip install gcsfs"):
        open_image("gs://bucket/a.tif")


def test_retry_after_is_waited_for(server, tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"abc")
    waits = []
    monkeypatch.setattr(storage.time, "sleep", waits.append)
    server.faults = [(429, {"Retry-After": "7"})]
    assert storage.read_bytes(f"{server.url}/a") == b"abc"
    assert sum(waits) == 7
    server.faults = [(503, {"Retry-After": "3600"})]
    with pytest.raises(OSError, match="again in 3600 s"):
        storage.read_bytes(f"{server.url}/a")


def test_a_redirect_is_followed_once_and_again_when_its_target_expires(server, tmp_path):
    sample = SAMPLES["tiled"](tmp_path)
    server.moved["/latest.tif"] = "/bucket/a.tif"
    source = open_image(f"http://me:secret@{server.host}/latest.tif")
    server.requests = []
    read_all(source)
    assert [request.path for request in server.requests] == ["/bucket/a.tif"] * 4
    assert all(request.headers["Authorization"] for request in server.requests)
    server.faults = [403]
    np.testing.assert_array_equal(read_all(source)[0], sample.data)
    before = source.fingerprint()
    server.moved["/latest.tif"] = f"/bucket/{write_tiff(tmp_path / 'b.tif', noise(seed=1)).name}"
    assert source.fingerprint() != before


def test_a_password_does_not_follow_a_redirect_to_another_host(server, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    (tmp_path / "a").write_bytes(b"abc")
    server.moved = {"/old": f"http://localhost:{server.server_port}/bucket/a", "/loop": "/loop"}
    assert storage.read_bytes(f"http://me:secret@{server.host}/old") == b"abc"
    assert [bool(request.headers["Authorization"]) for request in server.requests] == [True, False]
    with pytest.raises(OSError, match="redirects without end"):
        storage.read_bytes(f"http://{server.host}/loop")


def test_a_proxy_gets_its_login(server, tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"abc")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", f"http://me:p%40ss@{server.host}")
    monkeypatch.setattr(storage, "_http_pool", storage._http_pool.__wrapped__)
    assert storage.read_bytes(f"{server.url}/a") == b"abc"
    assert server.requests[0].headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_only_the_tiles_that_are_read_are_fetched(server, tmp_path):
    path = write_tiff(tmp_path / "a.tif", noise(2048, 2048, 1), tile=(256, 256))
    source = open_image(f"{server.url}/a.tif")
    assert server.sent < path.stat().st_size / 20
    server.sent, server.requests = 0, []
    source.read_tile(0, 3, 4)
    assert (len(server.requests), server.sent) == (1, 256 * 256)


def test_dropped_connections_are_tried_again_a_few_times(server, tmp_path):
    sample = SAMPLES["tiled"](tmp_path)
    source = open_image(f"{server.url}/a.tif")
    server.faults = ["drop", 503, "drop"]
    np.testing.assert_array_equal(read_all(source)[0], sample.data)
    server.faults = ["drop"] * 10
    with pytest.raises(ImageError, match=r"a\.tif.*tile.*connection failed 4 times"):
        source.read_tile(0, 0, 0)
    assert len(server.faults) == 6


def test_a_server_that_ignores_ranges(server, tmp_path):
    SAMPLES["tiled"](tmp_path)
    server.ranges = False
    with pytest.raises(ImageError, match="ignores range requests"):
        open_image(f"{server.url}/a.tif")


def test_what_cannot_be_read_remotely(server, tmp_path):
    SAMPLES["bif"](tmp_path)
    with pytest.raises(ImageError, match="download it"):
        open_image(f"{server.url}/a.bif")
    with pytest.raises(ImageError, match="no such file"):
        open_image(f"{server.url}/b.tif")


def test_credentials_reach_the_server_and_nothing_else(server, tmp_path, caplog):
    SAMPLES["cog"](tmp_path)
    caplog.set_level(logging.DEBUG)
    url = f"http://me:secret@{server.host}/bucket/a.tif?token=secret"
    source = open_image(url)
    read_all(source)
    assert all(request.headers["Authorization"] and "token=secret" in request.path for request in server.requests)
    shown = [repr(source), str(describe(source))]
    for faults in ([403], ["drop"] * 4):
        server.faults = faults
        with pytest.raises(ImageError, match=r"a\.tif") as caught:
            open_image(url)
        shown.append(str(caught.value))
    assert "secret" not in " ".join([*shown, caplog.text])


def test_credentials_in_an_s3_url_are_refused_unseen(s3):
    with pytest.raises(ImageError, match="environment") as caught:
        open_image("s3://me:secret@bucket/a.tif")
    assert "secret" not in str(caught.value)


def test_a_stac_item_and_a_stack_at_urls(server, tmp_path):
    item = sentinel_item(tmp_path, "common names")
    (tmp_path / "collections" / "c" / "items").mkdir(parents=True)
    (tmp_path / "collections" / "c" / "items" / "scene").write_text(
        item.read_text().replace("a.SAFE", "../../../a.SAFE")
    )
    dem = write_raster(tmp_path / "dem.tif", noise(30, 30, 1), **shifted(-7.5, -7.5, 3))
    source = open_image(f"{server.url}/collections/c/items/scene", stack=f"{server.url}/dem.tif?token=secret")
    np.testing.assert_array_equal(with_gaps(source), with_gaps(open_image(item, stack=dem)))
    assert source.stem == "scene" and "secret" not in repr((describe(source), source.recipe()))
    assert all("Range" in request.headers for request in server.requests if ".tif" in request.path)


def test_a_remote_item_opens_no_local_file(server, tmp_path):
    write_raster(tmp_path / "a.tif", noise(8, 8))
    for prefix, cause in (("file:", "is no URL"), ("file://", "not supported")):
        write_item(tmp_path / "item.json", {"image": {"href": f"{prefix}{tmp_path}/a.tif"}})
        with pytest.raises(GigactfError, match=cause):
            open_image(f"{server.url}/item.json")
    write_item(tmp_path / "item.json", {"image": {"href": "/bucket/a.tif"}})  # a path is one on its server
    assert open_image(f"{server.url}/item.json").shape == (8, 8)
