"""The small pictures that labelling left, which stand in for the overviews that an image lacks."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from gigactf import storage
from gigactf.errors import StoreError
from gigactf.grid import Window
from gigactf.results.folder import OVERLAY
from gigactf.results.overlay import rgb_bands
from gigactf.results.result import Result
from gigactf.shards import ShardedArray, read_json

Composite = tuple[int, int, int]  # the bands, from 0, that are shown as red, green and blue


class Preview(NamedTuple):
    rgb: np.ndarray
    scale: tuple[float, float]  # image pixels per pixel, down and across
    whole: bool  # else blank outside the part that was labelled


def best_preview(results: Iterable[Result], bands: Composite) -> Preview | None:
    found = (preview for result in results for preview in _previews(result, bands))
    return min(found, key=lambda preview: (not preview.whole, preview.scale), default=None)


def _previews(result: Result, bands: Composite) -> Iterator[Preview]:
    summary = result.summary
    whole = not (summary["settings"].get("region") or summary.get("within"))
    # Only an index inside the result: one elsewhere may since have been built again for another image.
    if "index" in summary and max(bands) < len(summary["bands"]):
        path = storage.join(result.path, storage.name_of(summary["index"]), "preview")
        with suppress(StoreError):
            array = ShardedArray.open(path)
            reduction = (read_json(storage.join(path, "zarr.json")) or {})["attributes"]["reduction"]
            data = array.read(Window.of(array.shape), strict=whole)
            yield Preview(data[..., list(bands)], (reduction, reduction), whole)
    if bands != rgb_bands(summary["bands"]):  # the report's picture has no others
        return
    with suppress(OSError):
        pair = np.asarray(Image.open(io.BytesIO(storage.read_bytes(storage.join(result.path, OVERLAY)))))
        plain = pair[:, : pair.shape[1] // 2]
        yield Preview(plain, (summary["height"] / plain.shape[0], summary["width"] / plain.shape[1]), whole)
