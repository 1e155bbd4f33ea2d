"""Zones along a border: bands of given widths inside and outside it, and the core that is left within."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from gigactf import storage
from gigactf.classes import LabelClass
from gigactf.compiled import kernel
from gigactf.errors import GigactfError
from gigactf.export.amounts import Area, in_pixels, parse_pixels
from gigactf.export.distances import INSIDE, OUTSIDE, nearness
from gigactf.export.grids import LabelGrid
from gigactf.export.objects import Objects
from gigactf.export.specks import sieve
from gigactf.grid import Window
from gigactf.results.result import Result

MOST = 10  # widths
SQUARE = 0.01  # a pixel whose sides are this near to the stated size has that size
QUARTER = 32  # sides of a quarter circle, which is then within 0.04% of the true one


@dataclass(frozen=True)
class Margins:
    result: Result
    given: list[str]  # from the narrowest, as they were written
    pixels: list[float]

    @classmethod
    def of(cls, result: Result, widths: Sequence[str | float]) -> Margins:
        stripped = (str(width).strip() for width in widths)
        texts = (f"{text}px" if in_pixels(text) and text[-1:].isdigit() else text for text in stripped)
        by_size = dict(sorted((parse_pixels(text, "--margin", result), text) for text in texts))
        if min(by_size) <= 0 or max(by_size) > 10 * max(result.image_shape) or len(by_size) > MOST:
            raise GigactfError(
                f"{storage.public(result.path)}: --margin {', '.join(by_size.values())} does not suit it; "
                f"give up to {MOST} widths above 0 and within the image's, such as 500um"
            )
        return cls(result, list(by_size.values()), list(by_size))

    @property
    def zones(self) -> list[str]:
        """Their names, from the inside outwards."""
        spans = [f"{near} to {far}" for near, far in zip(["0", *self.given], self.given, strict=False)]
        return ["core", *(f"inner {span}" for span in reversed(spans)), *(f"outer {span}" for span in spans)]

    def around_outline(self, shape: Any) -> Iterator[Any]:
        """A polygon, which may be empty, for each of `zones`. The image's edge is no border."""
        image = shapely.box(0, 0, *self.result.image_shape[::-1])
        reaches = self._reaches(*shape.centroid.coords[0])
        beyond = (shape.envelope.buffer(1, join_style="mitre") & image) - shape
        nested = [shape - _grown(beyond, reach) for reach in reversed(reaches)]
        nested += [shape, *(_grown(shape, reach) & image for reach in reaches)]
        yield nested[0]
        yield from (outer - inner for inner, outer in pairwise(nested))

    def around_class(
        self, grid: LabelGrid, inside: list[LabelClass], outside: list[LabelClass], least: Area
    ) -> LabelGrid:
        """A grid of codes: `zone * len(classes) + class + 1`, by their places, where the last zone is all the rest.

        The border is where `inside` meets `outside`, once objects and holes under `least` are gone.
        """
        result, count = self.result, len(self.pixels)
        if self.pixels[0] < grid.scale * (1 - SQUARE):
            raise GigactfError(
                f"{storage.public(result.path)}: --margin {self.given[0]} is narrower than a label; "
                f"give {grid.scale:.4g}px or more"
            )
        sides = grid.recoded({c.id: OUTSIDE for c in outside} | {c.id: INSIDE for c in inside})
        if least.value:
            sides = sieve(Objects(sides), least).grid
        reaches = self._reaches(result.image_shape[1] / 2, result.image_shape[0] / 2) / grid.scale
        near = nearness(sides.read, grid.shape, [(down, across) for across, down in reaches])

        zones = np.empty((3, count + 1), np.uint16)  # by side, and by how many widths reach the label
        zones[:], zones[INSIDE] = 2 * count + 1 - np.arange(count + 1), np.arange(count + 1)
        offsets = zones * len(result.classes)
        places = grid.recoded({c.id: k + 1 for k, c in enumerate(result.classes)})

        def read(window: Window) -> np.ndarray:
            planes = (np.ascontiguousarray(plane(window)) for plane in (places.read, sides.read, near))
            return _codes(offsets, *planes)

        return replace(places, read=read, dtype=offsets.dtype)

    def _reaches(self, x: float, y: float) -> np.ndarray:
        """Each width in pixels across and down, at a place. In degrees or Web Mercator these are not as stated."""
        stretch = _stretch(self.result, x, y)
        pairs = zip(self.given, self.pixels, strict=True)
        return np.array([np.full(2, pixels) / (1 if in_pixels(text) else stretch) for text, pixels in pairs])


def _stretch(result: Result, x: float, y: float) -> np.ndarray:
    """The ground length of a pixel across and down, as multiples of the result's pixel size."""
    if result.geo is None or result.geo.crs is None or result.pixel_size is None:
        return np.ones(2)
    from pyproj import Geod
    from pyproj.exceptions import ProjError

    from gigactf.annotations.coordinates import LON_LAT, pixels_to_map

    try:
        lons, lats = pixels_to_map(result.geo, LON_LAT)(np.array([(x + 1, y), (x, y), (x, y + 1)])).T
    except ProjError:  # a local grid, with no place on the globe
        return np.ones(2)
    stretch = np.array(Geod(ellps="WGS84").line_lengths(lons, lats)) / result.pixel_size
    return stretch if (stretch > 0).all() and np.abs(stretch - 1).max() > SQUARE else np.ones(2)


def _grown(shape: Any, reach: np.ndarray) -> Any:
    circles = shapely.transform(shape, lambda points: points / reach).buffer(1, quad_segs=QUARTER)
    return shapely.make_valid(shapely.transform(circles, lambda points: points * reach), method="structure")


@kernel
def _codes(offsets: np.ndarray, places: np.ndarray, sides: np.ndarray, near: np.ndarray) -> np.ndarray:
    codes = np.empty(places.shape, np.uint16)
    for y in range(len(codes)):
        for x in range(len(codes[y])):
            codes[y, x] = offsets[sides[y, x], near[y, x]] + places[y, x] if places[y, x] else 0
    return codes
