"""One image with its layers, and what the page is told about them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Protocol
from urllib.parse import quote

import numpy as np

from gigactf.archive import digest
from gigactf.errors import GigactfError
from gigactf.viewer.frame import Frame
from gigactf.viewer.geometry import Tile
from gigactf.viewer.picture import Picture
from gigactf.viewer.planes import SMALLEST_BOX

Opened = tuple[Picture | None, str | None]  # the picture if there is one, and what the user should know about it


class AnyLayer(Hashable, Protocol):
    """A result or a preview."""

    version: str

    def planes(self, tile: Tile) -> np.ndarray: ...

    def entry(self) -> dict[str, Any]: ...

    def details(self) -> dict[str, Any]: ...

    def doubtful_places(self) -> list[dict[str, float]]: ...


class Scene:
    """The image opens when it is first looked at, so a large cohort starts as fast as one result."""

    def __init__(
        self,
        name: str,
        frame: Frame,
        image_fingerprint: str,
        open_picture: Callable[[], Opened],
        layers: Mapping[str, AnyLayer],  # by name
    ) -> None:
        self.name, self.frame, self.layers = name, frame, layers
        self.picture_version = digest(image_fingerprint)[:12]
        self._open_picture = open_picture
        self._opened: Opened | None = None
        self._lock = threading.Lock()

    def open(self) -> Opened:
        with self._lock:
            if self._opened is None:
                try:
                    self._opened = self._open_picture()
                except GigactfError as error:
                    self._opened = None, str(error)
            return self._opened

    def entry(self) -> dict[str, Any]:
        """Its line in the list of images."""
        first = next((layer.entry() for layer in self.layers.values()), {})
        return {"name": self.name, "address": quote(os.fsencode(self.name), safe=""), **first}

    def details(self) -> dict[str, Any]:
        picture, note = self.open()
        return {
            **self.entry(),
            **self.frame.details(),
            "picture": picture
            and {"version": self.picture_version, "bands": picture.band_names, "usualBands": picture.usual_bands},
            "note": note,
            "smallestBox": SMALLEST_BOX,
            "layers": [{"name": name, **layer.details()} for name, layer in self.layers.items()],
        }
