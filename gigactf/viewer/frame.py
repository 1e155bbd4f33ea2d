"""How large an image is and where it lies, for the scale bar and the cursor."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gigactf.sources import Georeference


class Frame(NamedTuple):
    shape: tuple[int, int]
    pixel_size: float | None  # metres
    geo: Georeference | None

    def details(self) -> dict[str, Any]:
        return {
            "height": self.shape[0],
            "width": self.shape[1],
            "pixelSize": self.pixel_size,
            "pixelWidth": self._pixel_width(),
            "crs": self._crs_name(),
        }

    def coordinates(self, row: int, column: int) -> dict[str, list[str]]:
        """The middle of a pixel as "map" (x, y) and as "lonLat", each where it is known."""
        if self.geo is None:
            return {}
        from pyproj.exceptions import ProjError

        from gigactf.annotations.coordinates import LON_LAT, pixels_to_map

        # The next pixel's place tells how many decimals mean something.
        pixels = np.array([[column, row], [column + 1, row + 1]]) + 0.5
        places = {"map": pixels_to_map(self.geo)(pixels)}
        if self.geo.crs:
            with suppress(ProjError):  # a local grid, or another planet
                places["lonLat"] = pixels_to_map(self.geo, LON_LAT)(pixels)
        return {kind: _to_a_tenth_of_a_step(*pair) for kind, pair in places.items() if np.isfinite(pair).all()}

    def _crs_name(self) -> str | None:
        if self.geo is None:
            return None
        from gigactf.sources.ground import crs_name

        return crs_name(self.geo.crs) if self.geo.crs else "Unknown CRS"

    def _pixel_width(self) -> float | None:
        """Metres from left to right. `pixel_size` is the side of a square of the same area."""
        if self.pixel_size is None or self.geo is None or self.geo.transform is None:
            return self.pixel_size
        a, b, _, d, e, f = self.geo.transform
        height, width = self.shape
        in_degrees = (self.geo.crs or "").startswith("GEOG")
        eastward = math.cos(math.radians(d * width / 2 + e * height / 2 + f)) if in_degrees else 1
        return self.pixel_size * math.sqrt(math.hypot(a * eastward, d) / math.hypot(b * eastward, e))


def _to_a_tenth_of_a_step(place: np.ndarray, next_place: np.ndarray) -> list[str]:
    step = float(np.abs(next_place - place).max()) or 1
    decimals = max(math.ceil(1 - math.log10(step) - 1e-6), 0)
    return [f"{value:.{decimals}f}" for value in place]
