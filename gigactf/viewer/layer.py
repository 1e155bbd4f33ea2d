"""One result as the page sees it: its description, its tiles and its doubtful places."""

from __future__ import annotations

import os
import threading
from typing import Any

import numpy as np

from gigactf import storage
from gigactf.archive import digest
from gigactf.errors import StoreError
from gigactf.export.grids import LabelGrid
from gigactf.export.uncertain import most_uncertain, square_side
from gigactf.results.folder import RUN, SUMMARY, partial_in_words
from gigactf.results.result import Result
from gigactf.results.words import UNFAMILIAR, format_area, model_name
from gigactf.shards import read_json
from gigactf.viewer.geometry import Tile
from gigactf.viewer.planes import Sampler

DOUBTFUL_PLACES = 20


class Layer:
    """Its `version` is in the address of all that it serves, and other labels have another."""

    def __init__(self, path: str, sampler: Sampler) -> None:
        self._stamp = _summary_stamp(path)  # before it is read, so that no change goes unseen
        try:
            self.result = Result(path)
        except (KeyError, TypeError, ValueError):
            raise StoreError(f"{storage.public(path)}: its {SUMMARY} is damaged; label the image again") from None
        run = read_json(storage.join(path, RUN)) or {}
        self.image_fingerprint: str | None = run.get("image_fingerprint")  # None if the run's file was lost
        self.stem, self.folder = storage.name_of(path), storage.name_of(os.path.dirname(path))
        self.version = digest(storage.public(path), self.result.fingerprint)[:12]
        self._sampler = sampler
        self._places: list[dict[str, float]] | None = None
        self._ranking = threading.Lock()

    def is_current(self) -> bool:
        """Whether no run has touched the result since it was opened. A run removes the summary first."""
        return _summary_stamp(self.result.path) == self._stamp

    def planes(self, tile: Tile) -> np.ndarray:
        return self._sampler.sample(self.result, tile)

    def entry(self) -> dict[str, Any]:
        """What the list of images says of it."""
        summary = self.result.summary
        return {
            "confidence": summary["mean_confidence"],
            "flagged": summary["unfamiliar_share"] >= UNFAMILIAR,
            "partial": partial_in_words(summary) is not None,
        }

    def details(self) -> dict[str, Any]:
        result, summary = self.result, self.result.summary
        areas = {row["id"]: row for row in result.areas()}
        return {
            "version": self.version,
            "model": model_name(summary),
            "partial": partial_in_words(summary),
            "leafSide": result.label_scale * result.labels_per_leaf,
            "fullDepth": summary.get("full_depth"),
            "top": summary["model"].get("top"),
            "tile": summary.get("tile"),
            "stride": summary.get("stride"),
            "unfamiliar": summary["unfamiliar_share"],
            "classes": [
                {
                    "name": c.name,
                    "colour": c.colour,
                    "share": areas[c.id]["share"],
                    "area": format_area(areas[c.id]["area_m2"]) or f"{areas[c.id]['pixels']:,} px",
                }
                for c in result.classes
            ],
        }

    def doubtful_places(self) -> list[dict[str, float]]:
        """The squares that `export --uncertain` ranks, in image pixels. Ranking reads every label, so it is kept."""
        with self._ranking:
            if self._places is None:
                grid = LabelGrid.of(self.result)
                squares = most_uncertain(self.result, grid, DOUBTFUL_PLACES, square_side(self.result, None))
                self._places = [
                    {
                        "top": square.y0 * grid.scale,
                        "left": square.x0 * grid.scale,
                        "bottom": min(square.y1 * grid.scale, grid.extent[0]),
                        "right": min(square.x1 * grid.scale, grid.extent[1]),
                        "confidence": percent,
                    }
                    for square, percent in squares
                ]
            return self._places


def _summary_stamp(path: str) -> str | None:
    try:
        return storage.stamp(storage.join(path, SUMMARY))
    except OSError:
        return None
