"""The tiles that an earlier result gave a class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gigactf import storage
from gigactf.annotations.text import listing
from gigactf.classes import LabelClass
from gigactf.errors import GigactfError, LabelError
from gigactf.grid import Window, ceil_div
from gigactf.results.folder import RUN
from gigactf.results.result import Result
from gigactf.shards import read_json
from gigactf.sources import Source

SHARE = 0.5
PIECE = 1024  # the least side of the labels that are in memory at once


def find_class(classes: Sequence[LabelClass], name: str | int, place: str, owner: str) -> LabelClass:
    """By name, else by name in any letter case, else by id."""
    text = str(name)
    matches = [c for c in classes if c.name == text]
    matches += [c for c in classes if c.name.casefold() == text.strip().casefold()]
    matches += [c for c in classes if str(c.id) == text]
    if not matches:
        raise LabelError(
            f"{place}: {owner} has no class {text!r}; its classes are {listing((c.name for c in classes), 20)}"
        )
    return matches[0]


class Within(NamedTuple):
    result: Result
    classes: list[LabelClass]
    share: float  # of a cell, that these classes must have

    @classmethod
    def open(cls, path: str, names: Sequence[str | int], share: float, image: Source) -> Within:
        """`path` is the image's result, or the folder that holds it."""
        if not 0 < share <= 1:
            raise GigactfError(f"the share must be above 0 and at most 1, not {share}")
        inner = storage.join(path, image.stem)
        result = Result(inner if storage.exists(storage.join(inner, RUN)) else path)
        place, theirs = storage.public(result.path), result.summary["image"]
        run = read_json(storage.join(result.path, RUN)) or {}
        # A copy of a file has another fingerprint, and a moved one may have another name.
        is_same = (
            storage.name_of(theirs) == storage.name_of(image.name)
            or run.get("image_fingerprint") == image.fingerprint()
        )
        if not is_same or result.image_shape != image.shape:
            raise GigactfError(f"{place}: it labels {theirs}, not {image.name}; give --within the result of this image")
        return cls(result, sorted({find_class(result.classes, name, place, "it") for name in names}), share)

    def chosen(self, cells: Window, side: float) -> np.ndarray:
        """Which cells of a grid of `side` image pixels are wanted."""
        (top, bottom), (left, right) = (
            _spans(part, side / self.result.label_scale, limit)
            for part, limit in zip(cells.slices, self.result.shape, strict=True)
        )
        counts = np.zeros(cells.shape, np.int64)
        height, width = (ceil_div(PIECE, chunk) * chunk for chunk in self.result.plane("labels").chunk)
        for piece in Window(int(top[0]), int(left[0]), int(bottom[-1]), int(right[-1])).split(height, width):
            labels = self.result.read(piece)
            inside = np.logical_or.reduce([labels == c.id for c in self.classes])
            if inside.any():
                down, y0, y1 = _overlaps(top, bottom, piece.y0, piece.y1)
                across, x0, x1 = _overlaps(left, right, piece.x0, piece.x1)
                sums = np.pad(inside.cumsum(1, dtype=np.int32), ((0, 0), (1, 0)))
                sums = np.pad((sums[:, x1] - sums[:, x0]).cumsum(0), ((1, 0), (0, 0)))
                counts[down, across] += sums[y1] - sums[y0]
        return counts >= self.share * np.outer(bottom - top, right - left)

    def describe(self) -> dict[str, Any]:
        return {
            "result": storage.public(self.result.path),
            "fingerprint": self.result.fingerprint,
            "classes": [c.name for c in self.classes],
            "share": self.share,
        }


def _overlaps(starts: np.ndarray, stops: np.ndarray, low: int, high: int) -> tuple[slice, np.ndarray, np.ndarray]:
    """Which spans reach into `low:high`, and where in it each starts and stops."""
    found = slice(np.searchsorted(stops, low, "right"), np.searchsorted(starts, high))
    return found, np.maximum(starts[found], low) - low, np.minimum(stops[found], high) - low


def _spans(cells: slice, labels_a_cell: float, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The first label of each cell and the one after its last; a cell smaller than a label takes its middle's."""
    middles, half = (np.arange(cells.start, cells.stop) + 0.5) * labels_a_cell, max(labels_a_cell, 1) / 2
    starts = np.clip(np.floor(middles - half + 0.5), 0, limit - 1).astype(int)
    return starts, np.clip(np.floor(middles + half + 0.5).astype(int), starts + 1, limit)
