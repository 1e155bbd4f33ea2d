"""The scenes of some folders of results, kept up with the runs that write there."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

from gigactf import storage
from gigactf.viewer.frame import Frame
from gigactf.viewer.gathering import Failure, distinct_names, gather
from gigactf.viewer.layer import Layer
from gigactf.viewer.originals import assign, given_image, open_picture
from gigactf.viewer.planes import Sampler
from gigactf.viewer.scene import Scene


class Catalogue:
    """`image` says where the images are now, if the user knows better than the results."""

    def __init__(self, folders: Sequence[storage.PathLike], image: Any = None) -> None:
        self._folders, self._image = [storage.locate(folder) for folder in folders], image
        self._sampler, self._scanning = Sampler(), threading.Lock()
        self._layers: dict[str, Layer] = {}  # by path
        self._scenes: dict[str, Scene] = {}  # by name
        images, given, _ = self._scan()
        if len(given) == 1:  # refuse a wrong file now; those of a cohort are checked as they are looked at
            ((name, found),) = given.items()
            given_image(found, images[name][0])

    def listing(self) -> tuple[list[Scene], list[Failure]]:
        """What is in the folders now."""
        _, _, failures = self._scan()
        return list(self._scenes.values()), failures

    def find(self, name: str) -> Scene | None:
        """The scene of this name, as it is now."""
        scene = self._scenes.get(name)
        if scene is None or not all(layer.is_current() for layer in scene.layers.values()):
            self._scan()
        return self._scenes.get(name)

    def _scan(self) -> tuple[dict[str, list[Layer]], dict[str, Any], list[Failure]]:
        """What has not changed stays the same object, and so keeps its open files and its cached tiles."""
        with self._scanning:
            images, failures = gather(self._folders, self._layer)
            given = assign(self._image, images) if self._image is not None and images else {}
            self._layers = {layer.result.path: layer for layers in images.values() for layer in layers}
            self._scenes = {name: self._scene(name, layers, given.get(name)) for name, layers in images.items()}
            return images, given, failures

    def _layer(self, path: str) -> Layer:
        known = self._layers.get(path)
        return known if known and known.is_current() else Layer(path, self._sampler)

    def _scene(self, name: str, layers: list[Layer], image: Any) -> Scene:
        if (known := self._scenes.get(name)) and list(known.layers.values()) == layers:
            return known
        first = layers[0]
        frame = Frame(first.result.image_shape, first.result.pixel_size, first.result.geo)
        named = dict(zip(distinct_names(layers, lambda layer: layer.folder), layers, strict=True))
        return Scene(name, frame, first.image_fingerprint or first.version, partial(open_picture, layers, image), named)
