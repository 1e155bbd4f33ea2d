"""Reading tiles as a model takes them: in 8 bits, and at its physical scale."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gigactf.errors import ImageError
from gigactf.features import Pyramid
from gigactf.features.input_spec import InputSpec
from gigactf.features.raster import EMPTY
from gigactf.grid import Window
from gigactf.sources import Pixels, Source
from gigactf.sources.several import open_member

MAX_TILE = 4096  # pixels a side; the planes of one then take about 1.5 GB


class Clip(NamedTuple):
    """One tile, before it is read."""

    image: Any  # what `open_image` takes
    window: Window | None = None  # on the model's grid; by default the whole image


def scale_of(spec: InputSpec, image: Source, owner: str = "the model", assume: bool = True) -> float:
    """As `InputSpec.scale_of`, but grey and colour stand in for each other."""
    bands = len(image.info.bands)
    return (spec._replace(bands=bands) if {bands, spec.bands} == {1, 3} else spec).scale_of(image, owner, assume)


def read_tile(pyramid: Pyramid, window: Window) -> Pixels:
    data, cover = pyramid.read(1, window)
    return Pixels(data, None if cover is None else cover != EMPTY)


def is_mostly_valid(pixels: Pixels) -> bool:
    return pixels.valid is None or 2 * int(np.count_nonzero(pixels.valid)) >= pixels.valid.size


@dataclass(frozen=True, eq=False)
class TileReader:
    input_spec: InputSpec
    tone: np.ndarray  # 2 x bands: the values that become 0 and 255

    def pyramid(self, image: Source, scale: float) -> Pyramid:
        bands = len(image.info.bands)
        tone = self.tone if bands == self.input_spec.bands else np.repeat(self.tone.mean(1, keepdims=True), bands, 1)
        return Pyramid(image, tone, scale)

    def read(self, options: dict[str, Any], clips: Sequence[Clip]) -> Iterator[Pixels]:
        """`options` are for `open_member`. Neighbours in the list that share an image share its decoded pixels."""
        for _, run in groupby(clips, lambda clip: id(clip.image)):
            group = list(run)
            image = self.input_spec.match(open_member(group[0].image, **options))
            pyramid = self.pyramid(image, scale_of(self.input_spec, image))
            for clip in group:
                window = clip.window or Window.of(pyramid.shape)
                check_size(image.name, window.shape)
                pixels = read_tile(pyramid, window)
                # A colour model stays one even if the tiles that it samples happen to be grey.
                is_grey = pixels.data.shape[2] < self.input_spec.bands
                yield pixels._replace(data=np.repeat(pixels.data, self.input_spec.bands, 2)) if is_grey else pixels


def check_size(name: str, shape: tuple[int, int]) -> None:
    if shape[0] * shape[1] > MAX_TILE**2:
        raise ImageError(
            f"{name}: at {shape[1]} x {shape[0]} pixels it is too large for one tile; take it out of the folder, "
            "and give it as an image"
        )
