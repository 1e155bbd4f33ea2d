"""What each address answers. An address holds numbers or a name from a fixed table, and never becomes a path."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Sequence
from functools import lru_cache, partial
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from xstatic.pkg import leaflet

from gigactf.viewer.catalogue import Failure
from gigactf.viewer.geometry import Tile
from gigactf.viewer.planes import Sampler
from gigactf.viewer.scene import Scene

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
NUMBER = "([0-9]{1,9})"
SCENE = re.compile(f"/images/{NUMBER}")
TILE = re.compile(f"/images/{NUMBER}/(?:picture|layers/{NUMBER})/(-?[0-9]{{1,2}})/{NUMBER}/{NUMBER}")
ZOOMS = range(-22, 13)  # from the widest image as one pixel, to one pixel as wide as a screen
CACHED_TILES = 1024


class Reply(NamedTuple):
    body: bytes
    kind: str
    deflated: bool = False


class Routes:
    def __init__(self, scenes: Sequence[Scene], failures: Sequence[Failure]) -> None:
        self._scenes = scenes
        files: list[Any] = [Path(leaflet.BASE_DIR, name) for name in ("leaflet.js", "leaflet.css")]
        files += resources.files("gigactf.viewer").joinpath("static").iterdir()
        self._fixed = {
            f"/{file.name}": Reply(file.read_bytes(), f"{TYPES[suffix]}; charset=utf-8")
            for file in files
            if (suffix := Path(file.name).suffix) in TYPES
        }
        self._fixed["/"] = self._fixed.pop("/index.html")
        self._fixed["/images"] = _json(
            {"images": [scene.entry() for scene in scenes], "failures": [failure._asdict() for failure in failures]}
        )
        self._tile = lru_cache(CACHED_TILES)(partial(_tile, Sampler()))

    def get(self, path: str) -> Reply | None:
        match = SCENE.fullmatch(path) or TILE.fullmatch(path)
        if match is None or int(match[1]) >= len(self._scenes):
            return self._fixed.get(path)
        scene = self._scenes[int(match[1])]
        if match.re is SCENE:
            return _json(scene.details())
        return self._tile(scene, match[2] and int(match[2]), Tile(*map(int, match.groups()[2:])))


def _tile(sampler: Sampler, scene: Scene, layer: int | None, tile: Tile) -> Reply | None:
    if tile.zoom not in ZOOMS or not tile.inside(scene.shape).area:
        return None
    if layer is None:
        picture, _ = scene.open()
        return Reply(*picture.tile(tile)) if picture and tile.zoom <= 0 else None
    if layer >= len(scene.layers):
        return None
    planes = sampler.sample(scene.layers[layer].result, tile)
    return Reply(zlib.compress(planes.data, 1), "application/octet-stream", True)


def _json(value: dict[str, Any]) -> Reply:
    return Reply(json.dumps(value).encode(), "application/json")
