"""One image with its results, and what the page is told about them."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any

from gigactf.errors import GigactfError
from gigactf.results.folder import partial_in_words
from gigactf.results.report import UNFAMILIAR, format_area, model_name
from gigactf.results.result import Result
from gigactf.viewer.catalogue import Layer
from gigactf.viewer.originals import given_image, recorded_image
from gigactf.viewer.picture import Picture
from gigactf.viewer.planes import SMALLEST_BOX


class Scene:
    """The image opens when it is first looked at, so a large cohort starts as fast as one result."""

    def __init__(self, layers: Sequence[Layer], image: Any = None) -> None:
        self.layers, self._image = layers, image
        self.shape = layers[0].result.image_shape
        self._opened: tuple[Picture | None, str | None] | None = None
        self._lock = threading.Lock()

    def open(self) -> tuple[Picture | None, str | None]:
        """The picture if there is one, and what the user should know about it."""
        with self._lock:
            if self._opened is None:
                try:
                    source, note = (
                        recorded_image(self.layers)
                        if self._image is None
                        else (given_image(self._image, self.layers[0]), None)
                    )
                    results = [layer.result for layer in self.layers]
                    self._opened = None if source is None else Picture(source, results), note
                except GigactfError as error:
                    self._opened = None, str(error)
            return self._opened

    def entry(self) -> dict[str, Any]:
        """Its line in the list of images."""
        summary = self.layers[0].result.summary
        return {
            "name": self.layers[0].stem,
            "confidence": summary["mean_confidence"],
            "flagged": summary["unfamiliar_share"] >= UNFAMILIAR,
            "partial": partial_in_words(summary) is not None,
        }

    def details(self) -> dict[str, Any]:
        picture, note = self.open()
        apart = len({layer.folder for layer in self.layers}) == len(self.layers)
        return self.entry() | {
            "height": self.shape[0],
            "width": self.shape[1],
            "pixelSize": self.layers[0].result.pixel_size,
            "pixelWidth": _pixel_width(self.layers[0].result),
            "hasPicture": picture is not None,
            "note": note,
            "smallestBox": SMALLEST_BOX,
            "layers": [
                _describe(layer, layer.folder if apart else f"{layer.folder}/{layer.stem}") for layer in self.layers
            ],
        }


def _pixel_width(result: Result) -> float | None:
    """Metres from left to right, for the scale bar. `pixel_size` is the side of a square of the same area."""
    if result.pixel_size is None or result.geo is None or result.geo.transform is None:
        return result.pixel_size
    a, b, _, d, e, f = result.geo.transform
    height, width = result.image_shape
    in_degrees = (result.geo.crs or "").startswith("GEOG")
    eastward = math.cos(math.radians(d * width / 2 + e * height / 2 + f)) if in_degrees else 1
    return result.pixel_size * math.sqrt(math.hypot(a * eastward, d) / math.hypot(b * eastward, e))


def _describe(layer: Layer, name: str) -> dict[str, Any]:
    result, summary = layer.result, layer.result.summary
    areas = {row["id"]: row for row in result.areas()}
    return {
        "name": name,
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
