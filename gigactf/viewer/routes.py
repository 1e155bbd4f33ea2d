"""What each address answers. Names in it are looked up in tables, and never become paths."""

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Callable
from functools import lru_cache, partial
from http import HTTPStatus
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from xstatic.pkg import leaflet

from gigactf.viewer.catalogue import Catalogue
from gigactf.viewer.geometry import Tile
from gigactf.viewer.layer import Layer
from gigactf.viewer.picture import Picture
from gigactf.viewer.previews import Composite
from gigactf.viewer.scene import Scene

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
NUMBER, VERSION = "([0-9]{1,9})", "([0-9a-f]+)"
IMAGE = "/images/([^/]+)"
TILE = f"(-?[0-9]{{1,2}})/{NUMBER}/{NUMBER}"  # zoom, row and column
ZOOMS = range(-22, 13)  # from the widest image as one pixel, to one pixel as wide as a screen
CACHED_TILES = 512  # of pictures, and as many of layers


class Reply(NamedTuple):
    body: bytes
    kind: str
    deflated: bool = False


class Refusal(Exception):
    """A request that gets a status and a sentence in place of what it asked for."""

    def __init__(self, status: HTTPStatus = HTTPStatus.NOT_FOUND, message: str = "Not found.") -> None:
        super().__init__(message)
        self.status = status


class Routes:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._cached_picture = lru_cache(CACHED_TILES)(_picture_reply)
        self._cached_planes = lru_cache(CACHED_TILES)(_planes_reply)
        # A handler takes the groups of its pattern.
        self._handlers: dict[str, Callable[..., Reply]] = {
            "(/[^/]*[.][a-z]+|/)": partial(_file, _page_files()),
            "/images": self._list,
            IMAGE: self._details,
            f"{IMAGE}/coordinates/{NUMBER}/{NUMBER}": self._coordinates,
            f"{IMAGE}/picture/{VERSION}/{NUMBER},{NUMBER},{NUMBER}/{TILE}": self._picture_tile,
            f"{IMAGE}/layers/{VERSION}/{TILE}": self._layer_tile,
            f"{IMAGE}/layers/{VERSION}/doubtful": self._doubtful_places,
        }

    def get(self, path: str) -> Reply:
        for pattern, handler in self._handlers.items():
            if match := re.fullmatch(pattern, path):
                return handler(*match.groups())
        raise Refusal

    def _list(self) -> Reply:
        scenes, failures = self._catalogue.listing()
        return _json({"images": [scene.entry() for scene in scenes], "failures": [f._asdict() for f in failures]})

    def _details(self, image: str) -> Reply:
        return _json(self._scene(image).details())

    def _coordinates(self, image: str, row: str, column: str) -> Reply:
        return _json(self._scene(image).frame.coordinates(int(row), int(column)))

    def _picture_tile(self, image: str, version: str, red: str, green: str, blue: str, *place: str) -> Reply:
        scene, bands = self._scene(image), (int(red), int(green), int(blue))
        if version != scene.picture_version:
            raise Refusal(HTTPStatus.GONE, "The image has changed; reload the page.")
        picture, tile = scene.open()[0], _tile_in(scene, *place)
        if picture is None or tile.zoom > 0 or max(bands) >= len(picture.band_names):
            raise Refusal
        return self._cached_picture(picture, tile, bands)

    def _layer_tile(self, image: str, version: str, *place: str) -> Reply:
        scene = self._scene(image)
        return self._cached_planes(_layer_in(scene, version), _tile_in(scene, *place))

    def _doubtful_places(self, image: str, version: str) -> Reply:
        return _json({"places": _layer_in(self._scene(image), version).doubtful_places()})

    def _scene(self, address: str) -> Scene:
        scene = self._catalogue.find(os.fsdecode(unquote_to_bytes(address)))
        if scene is None:
            raise Refusal(HTTPStatus.GONE, "No finished result has this name now; reload the page.")
        return scene


def _layer_in(scene: Scene, version: str) -> Layer:
    for layer in scene.layers.values():
        if layer.version == version:
            return layer
    raise Refusal(HTTPStatus.GONE, "Another run has replaced these labels; reload the page.")


def _tile_in(scene: Scene, *place: str) -> Tile:
    tile = Tile(*map(int, place))
    if tile.zoom not in ZOOMS or not tile.inside(scene.frame.shape).area:
        raise Refusal
    return tile


def _page_files() -> dict[str, Reply]:
    files: list[Any] = [Path(leaflet.BASE_DIR, name) for name in ("leaflet.js", "leaflet.css")]
    files += resources.files("gigactf.viewer").joinpath("static").iterdir()
    replies = {
        f"/{file.name}": Reply(file.read_bytes(), f"{TYPES[suffix]}; charset=utf-8")
        for file in files
        if (suffix := Path(file.name).suffix) in TYPES
    }
    replies["/"] = replies.pop("/index.html")
    return replies


def _file(files: dict[str, Reply], path: str) -> Reply:
    if path not in files:
        raise Refusal
    return files[path]


def _picture_reply(picture: Picture, tile: Tile, bands: Composite) -> Reply:
    return Reply(*picture.tile(tile, bands))


def _planes_reply(layer: Layer, tile: Tile) -> Reply:
    return Reply(zlib.compress(layer.planes(tile).data, 1), "application/octet-stream", True)


def _json(value: dict[str, Any]) -> Reply:
    return Reply(json.dumps(value).encode(), "application/json")
