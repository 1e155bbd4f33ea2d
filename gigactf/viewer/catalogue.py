"""The results in some folders, gathered by image."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gigactf import storage
from gigactf.errors import GigactfError, StoreError
from gigactf.results.folder import RUN, SUMMARY
from gigactf.results.report import FILES, failures_in
from gigactf.results.result import Result
from gigactf.shards import read_json


class Layer(NamedTuple):
    result: Result
    image_fingerprint: str | None  # None if the run's file was lost

    @property
    def stem(self) -> str:
        return storage.name_of(self.result.path)

    @property
    def folder(self) -> str:
        return storage.name_of(os.path.dirname(self.result.path))


class Failure(NamedTuple):
    name: str
    message: str


def gather(folders: Sequence[storage.PathLike]) -> tuple[list[list[Layer]], list[Failure]]:
    """The layers of each image, the most doubtful image first, and the images that have no result."""
    found: dict[str, Layer | Failure] = {}
    for folder in map(storage.locate, folders):
        try:
            found |= _look_in(folder)
        except OSError as error:
            raise StoreError(
                f"{storage.public(folder)}: cannot read it ({error.strerror or error}); "
                "name a folder that 'gigactf label' wrote"
            ) from None
    images: list[list[Layer]] = []
    known: dict[object, list[Layer]] = {}
    for layer in found.values():
        if isinstance(layer, Layer):
            keys = list(_identities(layer))
            layers = next((known[key] for key in keys if key in known), [])
            if not layers:
                images.append(layers)
            layers.append(layer)
            known |= dict.fromkeys(keys, layers)
    images.sort(key=lambda layers: layers[0].result.summary["mean_confidence"] or 0)
    return images, [failure for failure in found.values() if isinstance(failure, Failure)]


def _look_in(folder: str) -> dict[str, Layer | Failure]:
    """By path, so that a result that is named twice is shown once."""
    if _is_result(folder):
        return {folder: _open(folder)}
    found: dict[str, Layer | Failure] = {}
    for stem in storage.list_folder(folder):
        if stem not in FILES and _is_result(path := storage.join(folder, stem)):
            try:
                found[path] = _open(path)
            except GigactfError as error:
                found[path] = Failure(stem, str(error))
    for stem, message in failures_in(folder).items():
        path = storage.join(folder, stem)
        # An older result may stand beside the failure of the last run.
        found[f"{path} failed" if isinstance(found.get(path), Layer) else path] = Failure(stem, message)
    if not found:
        raise StoreError(f"{storage.public(folder)}: no result is there; name a folder that 'gigactf label' wrote")
    return found


def _is_result(path: str) -> bool:
    return any(storage.exists(storage.join(path, name)) for name in (SUMMARY, RUN))


def _open(path: str) -> Layer:
    try:
        result = Result(path)
    except (KeyError, TypeError, ValueError):
        raise StoreError(f"{storage.public(path)}: its {SUMMARY} is damaged; label the image again") from None
    return Layer(result, (read_json(storage.join(path, RUN)) or {}).get("image_fingerprint"))


def _identities(layer: Layer) -> Iterator[object]:
    """An image keeps its fingerprint when it moves, and its path when it is read with other bands."""
    if layer.image_fingerprint:
        yield layer.image_fingerprint
    if source := layer.result.summary["source"]:
        yield repr(source["image"]), layer.result.image_shape
