"""The results in some folders, gathered by image."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gigactf import storage
from gigactf.errors import GigactfError, StoreError
from gigactf.results.folder import RUN, SUMMARY
from gigactf.results.report import FILES, failures_in
from gigactf.viewer.layer import Layer


class Failure(NamedTuple):
    name: str
    message: str


def gather(folders: Sequence[str], open_layer: Callable[[str], Layer]) -> tuple[dict[str, list[Layer]], list[Failure]]:
    """The layers of each image by its name, the most doubtful image first, and the images that have no result."""
    found: dict[str, Layer | Failure] = {}
    for folder in folders:
        try:
            found |= _look_in(folder, open_layer)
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
    names = distinct_names([layers[0] for layers in images], lambda layer: layer.stem)
    failures = [failure for failure in found.values() if isinstance(failure, Failure)]
    return dict(zip(names, images, strict=True)), failures


def distinct_names(layers: Sequence[Layer], short_name: Callable[[Layer], str]) -> list[str]:
    """The short name of each, or as much of its path as tells it from its namesakes."""
    choices = [
        (short_name(layer), f"{layer.folder}/{layer.stem}", storage.public(layer.result.path)) for layer in layers
    ]
    uses = Counter(name for names in choices for name in names[:-1])
    return [next((name for name in names[:-1] if uses[name] == 1), names[-1]) for names in choices]


def _look_in(folder: str, open_layer: Callable[[str], Layer]) -> dict[str, Layer | Failure]:
    """By path, so that a result that is named twice is shown once."""
    if _is_result(folder):
        return {folder: open_layer(folder)}
    found: dict[str, Layer | Failure] = {}
    for stem in storage.list_folder(folder):
        if stem not in FILES and _is_result(path := storage.join(folder, stem)):
            try:
                found[path] = open_layer(path)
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


def _identities(layer: Layer) -> Iterator[object]:
    """An image keeps its fingerprint when it moves, and its path when it is read with other bands."""
    if layer.image_fingerprint:
        yield layer.image_fingerprint
    if source := layer.result.summary["source"]:
        yield repr(source["image"]), layer.result.image_shape
