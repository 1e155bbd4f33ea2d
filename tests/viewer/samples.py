"""Images and results for the viewer, and a client for its server."""

import http.client
import io
import json
import shutil
import zlib
from contextlib import closing
from urllib.parse import urlsplit

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from gigactf.grid import Window

IDS = np.array([0, 1, 2, 700], np.uint16)
NAMES = {1: "glass", 2: "<img src=x>stroma", 700: "tumour"}


def write_sparse_slide(path, shape, corner):
    """A pyramid with no tiles but those of `corner`, which starts on a multiple of 4,096 and ends with the slide."""
    with tifffile.TiffWriter(path) as tiff:
        for factor in (1, 4, 16):
            level = Window.of((shape[0] // factor, shape[1] // factor))  # rounded down, as scanners do
            data = np.asarray(Image.fromarray(corner).reduce(factor))
            data = np.pad(data, [(0, 256), (0, 256), (0, 0)], "edge")
            top, left = ((whole - part) // factor // 256 for whole, part in zip(shape, corner.shape, strict=False))
            tiles = (
                imagecodecs.deflate_encode(data[Window.tile(row - top, column - left, 256, 256).slices].copy(), level=1)
                if row >= top and column >= left
                else b""
                for row, column in level.tiles(256, 256)
            )
            size = {"resolution": (2e4 / factor,) * 2, "resolutionunit": "CENTIMETER"}
            layout = {"shape": (*level.shape, 3), "dtype": "uint8", "tile": (256, 256), "compression": "zlib"}
            tiff.write(tiles, subfiletype=int(factor > 1), metadata=None, **layout, **size)
    return path


def as_tile_result(result, path):
    """A copy in the form that a tile classifier writes: no tree, and no index."""
    shutil.copytree(result.path, path, ignore=shutil.ignore_patterns("stop_depth.zarr", "index.zarr"))
    summary = {k: v for k, v in result.summary.items() if k not in ("depth", "full_depth", "index")}
    summary |= {"tile": 64, "stride": 16, "model": {"fingerprint": "0" * 32}}
    (path / "summary.json").write_text(json.dumps(summary))
    return path


def get(viewer, path, **headers):
    address = urlsplit(viewer.url)
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("GET", address.path.rstrip("/") + path, headers=headers)
        reply = connection.getresponse()
        reply.body = reply.read()
    return reply


def body(viewer, path):
    reply = get(viewer, path)
    assert reply.status == 200, reply.body
    return reply.body


def details(viewer, path="/images/0"):
    return json.loads(body(viewer, path))


def picture(viewer, zoom, row=0, column=0, image=0):
    file = io.BytesIO(body(viewer, f"/images/{image}/picture/{zoom}/{row}/{column}"))
    return np.asarray(Image.open(file).convert("RGBA")).astype(int)


def planes(viewer, zoom, row=0, column=0, layer=0):
    data = zlib.decompress(body(viewer, f"/images/0/layers/{layer}/{zoom}/{row}/{column}"))
    return np.frombuffer(data, np.uint8).reshape(4, 256, 256)
