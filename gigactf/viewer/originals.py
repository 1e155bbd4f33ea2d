"""Find the image that a result was made from."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from gigactf import storage
from gigactf.errors import GigactfError, ImageError
from gigactf.sources import Source, find_images, open_image, stem_of
from gigactf.sources.paths import is_plain_folder
from gigactf.viewer.layer import Layer
from gigactf.viewer.picture import Picture
from gigactf.viewer.scene import Opened


def open_picture(layers: Sequence[Layer], image: Any = None) -> Opened:
    """Of the image that the user named, or else of the one that the results name."""
    source, note = _recorded_image(layers) if image is None else (given_image(image, layers[0]), None)
    return None if source is None else Picture(source, [layer.result for layer in layers]), note


def _recorded_image(layers: Sequence[Layer]) -> tuple[Source | None, str | None]:
    """The image from where it was labelled, if it is still the same, and what the user should know."""
    sources, problems = [], {}
    for layer in layers:
        try:
            sources.append(_unchanged(layer))
        except GigactfError as error:
            problems[layer] = str(error).rstrip(".")
    if not sources:
        return None, f"{problems[layers[0]]}. The labels are shown alone; to see the image, add --image PATH."
    present = {layer.image_fingerprint for layer in layers if layer not in problems}
    stale = ", ".join(layer.folder for layer in problems if layer.image_fingerprint not in present)
    return sources[0], f"The image has changed since the result in {stale} was made; label it again." if stale else None


def assign(image: Any, images: Mapping[str, Sequence[Layer]]) -> dict[str, Any]:
    """What the user named as the image, by its name in `images`. A folder's files go to results by their stems."""
    if not isinstance(image, str | os.PathLike):
        if len(images) > 1:
            raise ImageError("an array is one image, and there are results of several; name one OUT/STEM")
        return dict.fromkeys(images, image)
    path = storage.locate(image)
    paths = {stem_of(file): file for file in (find_images(path) if is_plain_folder(path) else [path])}
    found = {
        name: paths[stem]
        for name, (layer, *_) in images.items()
        for stem in (layer.stem, stem_of(layer.result.summary["image"]))
        if stem in paths
    }
    if not found and len(images) > 1:
        raise ImageError(
            f"{storage.public(path)}: no image there has the name of a result; view one OUT/STEM, and name its image"
        )
    return found or dict.fromkeys(images, path)  # a renamed file, or the folder of a mosaic


def given_image(image: Any, layer: Layer) -> Source:
    """A copy has another fingerprint, so the user's word is taken if the size is right."""
    if isinstance(image, str):
        source = open_image(**(layer.result.summary["source"] or {}) | {"image": image, "mosaic": True})
    else:
        source = open_image(image)
    if source.shape != layer.result.image_shape:
        found, wanted = (f"{width} x {height}" for height, width in (source.shape, layer.result.image_shape))
        raise ImageError(f"{source.name}: it has {found} pixels, not {wanted}; name the image that was labelled")
    return source


def _unchanged(layer: Layer) -> Source:
    source = layer.result.open_image()
    if source.shape != layer.result.image_shape or layer.image_fingerprint not in (None, source.fingerprint()):
        raise ImageError(f"{source.name}: it has changed, or been copied, since it was labelled")
    return source
