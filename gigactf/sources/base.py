"""What every kind of image offers: pixels and validity, tile by tile, at each stored level."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gigactf.grid import Level, Window


class Pixels(NamedTuple):
    data: np.ndarray  # rows x columns x bands, in native byte order
    valid: np.ndarray | None = None  # rows x columns of bool; None when every pixel is valid

    def crop(self, slices: tuple[slice, slice]) -> Pixels:
        return Pixels(self.data[slices], None if self.valid is None else self.valid[slices])


@dataclass(frozen=True)
class Georeference:
    """Where an image lies on the ground. All fields are plain JSON values."""

    crs: str | None  # WKT
    transform: tuple[float, ...] | None  # x = a col + b row + c, y = d col + e row + f, as (a, b, c, d, e, f)
    gcps: tuple[tuple[float, ...], ...] = ()  # (row, column, x, y, z) each, where there is no transform


class Series(NamedTuple):
    """One of several images in a file."""

    name: str
    shape: tuple[int, int]

    def __str__(self) -> str:
        return f"{self.name}{', ' if self.name else ''}{self.shape[1]:,} x {self.shape[0]:,}"


@dataclass(frozen=True)
class ImageInfo:
    format: str
    levels: tuple[Level, ...]  # finest first
    dtype: np.dtype
    bands: tuple[str, ...]  # the role of each data band: "red", "grey", "band 4"; a mask band is not among them
    pixel_size: float | None = None  # metres on the glass or on the ground
    geo: Georeference | None = None
    nodata: str | None = None  # what marks a pixel as invalid, in words
    origin: tuple[int, int] = (0, 0)  # row and column of QuPath's (0, 0): OpenSlide's bounds
    details: dict[str, str] = field(default_factory=dict)  # further lines for `gigactf info`
    striped: bool = False  # stored as full-width rows, so it is cheapest to read from top to bottom
    band_names: tuple[str, ...] = ()  # of each data band, as the file states them; empty if it states none
    chosen_bands: tuple[int, ...] | None = None  # the `bands` option
    stored_bands: tuple[str, ...] = ()  # the role of each band that this option can choose
    stored_names: tuple[str, ...] = ()  # and its stated name
    series: tuple[Series, ...] = ()  # all images of the file, if it has several
    chosen_series: int = 0
    scanned: Window | None = None  # the part of a slide that was scanned, if the file says so; it starts at `origin`
    notes: tuple[str, ...] = ()  # what was left out or assumed, each to be printed after the image's name


class Source(ABC):
    """An image. It is safe to read from many threads, and pickles small, without open files or pixels."""

    name: str  # for messages and summaries: the path, free of credentials
    stem: str  # the name of its folder in the output
    info: ImageInfo

    @abstractmethod
    def read_tile(self, level: int, row: int, column: int) -> Pixels:
        """Decode one tile of `info.levels[level]`, cut to the level's edge. Callers never write to it."""

    def read_tile_with_gaps(self, level: int, row: int, column: int) -> Pixels:
        """The same, but a pixel that lacks only some bands is valid, and has NaN in those. Such a tile is float."""
        return self.read_tile(level, row, column)

    @abstractmethod
    def fingerprint(self) -> str:
        """Text that changes whenever the pixels may have; it looks at the files anew on each call."""

    def anew(self) -> Source:
        """The same image for another run: where only a look at all its pixels could show a change, one is assumed."""
        return self

    def recipe(self) -> dict[str, Any] | None:
        """The arguments of `open_image` that open it again, free of credentials; None for an array."""
        return None

    @property
    def shape(self) -> tuple[int, int]:
        return self.info.levels[0].shape

    def read(self, level: int, window: Window) -> Pixels:
        """A window of a level, in that level's own grid. What hangs over the edge is invalid."""
        shape, _, tile = self.info.levels[level]
        blank = np.empty((0, 0, len(self.info.bands)), self.info.dtype)
        return assemble(window, shape, tile, lambda row, column: self.read_tile(level, row, column), blank)


def assemble(
    window: Window,
    shape: tuple[int, int],
    tile: tuple[int, int],
    fetch: Callable[[int, int], Pixels],
    blank: np.ndarray,
) -> Pixels:
    """Put a window together from the tiles of a raster of `shape`, whose bands and type are those of `blank`."""
    whole = Window.of(shape)
    inside = window.clip(whole)
    places = list(inside.tiles(*tile))
    if len(places) == 1 and inside == window:
        return fetch(*places[0]).crop(window.within(Window.tile(*places[0], *tile)))

    data = (np.empty if inside == window else np.zeros)((*window.shape, blank.shape[2]), blank.dtype)
    valid = None
    if inside != window:
        valid = np.zeros(window.shape, bool)
        valid[inside.within(window) if inside.area else np.s_[:0]] = True
    for row, column in places:
        area = Window.tile(row, column, *tile)
        shared = area.clip(inside)
        part = fetch(row, column).crop(shared.within(area))
        data[shared.within(window)] = part.data
        if part.valid is not None:
            valid = np.ones(window.shape, bool) if valid is None else valid
            if part.valid.ndim > valid.ndim:
                valid = for_each_band(valid, data.shape).copy()
            valid[shared.within(window)] = np.atleast_3d(part.valid) if valid.ndim == 3 else part.valid
    return Pixels(data, valid)


def for_each_band(valid: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """Any validity as a read-only one of rows x columns x bands."""
    return np.broadcast_to(np.True_ if valid is None else np.atleast_3d(valid), shape)
