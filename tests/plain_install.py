"""What must work after `pip install .` with no extras, and so with no pytest. `.ci/run` runs it."""

import importlib
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import zarr

import gigactf


def command(folder, *arguments):
    subprocess.run(
        [Path(sys.executable).with_name("gigactf"), *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL
    )


def import_every_module():
    for module in pkgutil.walk_packages(gigactf.__path__, "gigactf."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)


def run_the_demo_and_export_it(folder):
    command(folder, "demo", "--side", "1024", "-o", "demo")
    for name in ("shapes.geojson", "labels.ome.zarr"):
        command(folder, "export", "demo/synthetic-slide", "-o", name)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def read_ome_zarr_over_http(folder):
    data = np.arange(64, dtype=np.uint8).reshape(8, 8)
    group = zarr.open_group(os.path.join(folder, "a.zarr"), mode="w")
    group.create_array("0", data=data)
    group.attrs["ome"] = {"multiscales": [{"axes": [{"name": "y"}, {"name": "x"}], "datasets": [{"path": "0"}]}]}
    os.environ["no_proxy"] = "127.0.0.1"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        image = gigactf.open_image(f"http://127.0.0.1:{server.server_port}/a.zarr")
        np.testing.assert_array_equal(image.read_tile(0, 0, 0).data[..., 0], data)
        server.shutdown()


if __name__ == "__main__":
    import_every_module()
    with tempfile.TemporaryDirectory() as folder:
        read_ome_zarr_over_http(folder)
        run_the_demo_and_export_it(folder)
    print("The plain install works")
