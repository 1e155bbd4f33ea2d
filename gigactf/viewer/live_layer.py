"""The preview of one state of the marks, as a layer of the page."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from gigactf.archive import digest
from gigactf.grid import Window
from gigactf.session.session import Snapshot
from gigactf.viewer.geometry import SIDE, Tile
from gigactf.viewer.planes import labels_under

if TYPE_CHECKING:
    from gigactf.session.preview import Preview

PREFIX = "0000"  # of its versions, by which the server knows requests that may have to wait for training


class LiveLayer:
    def __init__(self, stem: str, snapshot: Snapshot, preview: Callable[[], Preview]) -> None:
        self._stem, self._classes, self._preview = stem, snapshot.classes, preview
        self.version = PREFIX + digest(snapshot.version, [c.name for c in snapshot.classes])[:12]

    def planes(self, tile: Tile) -> np.ndarray:
        """As a result's, without stop depths or boxes."""
        preview, stem = self._preview(), self._stem
        coarsening = preview.observer.coarsening_for(stem, tile.reduction)
        scale, sides = preview.label_scale(stem, coarsening), preview.observer.images[stem].shape
        rows, columns = (
            labels_under(pixels.start, pixels.stop, tile.reduction, side, scale, count)
            for pixels, side, count in zip(tile.window.slices, sides, preview.shape(stem, coarsening), strict=True)
        )
        window = Window(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)
        found = np.stack(preview.read(stem, window, coarsening))
        planes = np.zeros((4, SIDE, SIDE), np.uint8)
        planes[:2, : len(rows), : len(columns)] = found.take(rows - window.y0, 1).take(columns - window.x0, 2)
        return planes

    def exact_zoom(self) -> int | None:
        """The farthest zoom whose labels are not rough; None if no zoom's are."""
        reduction = self._preview().observer.farthest_exact(self._stem)
        return math.ceil(-math.log2(reduction)) if math.isfinite(reduction) else None

    def entry(self) -> dict[str, Any]:
        return {}

    def details(self) -> dict[str, Any]:
        classes = [{"name": c.name, "colour": c.colour} for c in self._classes]
        return {"version": self.version, "live": True, "classes": classes}

    def doubtful_places(self) -> list[dict[str, float]]:
        """Ranking takes every label, which only a result has."""
        return []
