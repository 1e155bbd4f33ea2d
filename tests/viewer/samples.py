"""Images and results for the viewer, and a client for its server."""

import http.client
import io
import json
import shutil
import zlib
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from gigactf.grid import Window
from tests.export.results import make_result
from tests.scenes import NAMES as SCENE_NAMES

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


def drawn_result(path, labels, image=None, **options):
    """A result with chosen labels, one for 4 x 4 pixels, which needs no model. `image` is the path of its image."""
    summary = {"mean_confidence": 90, "unfamiliar_share": 0, "settings": {}, "model": {"fingerprint": "0" * 32}}
    summary |= {"image": str(image), "source": image and {"image": str(image)}, "bands": ["red", "green", "blue"]}
    names = options.get("names", SCENE_NAMES)
    summary["areas"] = [
        {"id": id, "class": name, "pixels": 1_234_567, "share": 1 / len(names), "area_m2": None}
        for id, name in names.items()
    ]
    return make_result(path, labels, **summary | options)


def with_classes_rotated(model):
    """Another model, in which each class has the name and colour of the next."""
    others = model.classes[1:] + model.classes[:1]
    return replace(model, classes=[other._replace(id=c.id) for c, other in zip(model.classes, others, strict=True)])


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


def listing(viewer):
    return json.loads(body(viewer, "/images"))


def details(viewer, image=0):
    """Of the image at this place in the list."""
    return json.loads(body(viewer, f"/images/{listing(viewer)['images'][image]['address']}"))


def picture_address(viewer, image=0):
    scene = details(viewer, image)
    return f"/images/{scene['address']}/picture/{scene['picture']['version']}"


def layer_address(viewer):
    scene = details(viewer)
    return f"/images/{scene['address']}/layers/{scene['layers'][0]['version']}"


def picture(viewer, zoom, row=0, column=0, image=0, bands="0,1,2"):
    file = io.BytesIO(body(viewer, f"{picture_address(viewer, image)}/{bands}/{zoom}/{row}/{column}"))
    return np.asarray(Image.open(file).convert("RGBA")).astype(int)


def planes(viewer, zoom, row=0, column=0):
    data = zlib.decompress(body(viewer, f"{layer_address(viewer)}/{zoom}/{row}/{column}"))
    return np.frombuffer(data, np.uint8).reshape(4, 256, 256)
