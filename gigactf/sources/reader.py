"""What a file format has to supply: its samples as stored, and what its header says about them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from gigactf import storage
from gigactf.errors import GigactfError, ImageError
from gigactf.grid import Level, Window
from gigactf.sources.base import Georeference, Pixels, Series
from gigactf.sources.units import format_length

TILE = 512  # the side of the tiles that we choose ourselves
MAX_TILE = 1024
MAX_SIDE = 1 << 22
MAX_BANDS = 1024
MAX_BLOCK_BYTES = 1 << 28  # of one decoded tile or strip
PIECE_BYTES = 1 << 24  # how much of a band of rows is in memory at once
ICC_DETAIL = {"ICC profile": "present, not applied"}
RGB = ("red", "green", "blue")


@dataclass
class Header:
    format: str
    levels: tuple[Level, ...]  # `tile` is the unit that `Reader.read` cannot decode less of
    dtype: np.dtype
    roles: tuple[str, ...]  # of every stored band; "alpha" may be among them
    pixel_size: float | None = None
    geo: Georeference | None = None
    nodata: float | None = None
    masked: str | None = None  # what the reader itself marks as invalid, in words
    palette: np.ndarray | None = None  # a row of red, green, blue and alpha for each value
    scaling: tuple[Sequence[float], Sequence[float]] | None = None  # a scale and an offset for each band
    doubt_alpha: bool = False  # GIS programs tag any fourth band as alpha
    origin: tuple[int, int] = (0, 0)
    details: dict[str, str] = field(default_factory=dict)
    striped: bool = False
    names: tuple[str, ...] = ()  # of every stored band, as the file states them
    band_nodata: tuple[float | None, ...] = ()  # a value for each band, where they differ
    gap_values: tuple[float | None, ...] = ()  # the same, once the reader itself judges whole pixels by them
    nodata_colour: tuple[float, ...] = ()  # GDAL's NODATA_VALUES, which all bands must hold at once
    has_mask: bool = False  # the file says of each pixel whether it is valid
    # Which bands some file covers in a window of a level, where the reader gives 0 for the others and calls it valid.
    covered: Callable[[int, Window], np.ndarray | None] | None = None
    auxiliary: tuple[int, ...] = ()  # bands, such as a DEM beside a scene, that alone do not make a pixel valid
    quality: str | None = None  # a product's quality band, which is its last, until cloud is masked by it
    orientation: int = 1  # EXIF's and TIFF's tag
    is_photograph: bool = False  # picture viewers, which heed that tag, are what its users look at it with
    scanned: Window | None = None
    series: tuple[Series, ...] = ()
    chosen_series: int = 0
    notes: tuple[str, ...] = ()
    # Keywords for what shaped the image beyond plain decoding. They enter the fingerprint, so that work on the same
    # file read without them is not reused, while work on all other files is.
    rules: frozenset[str] = frozenset()

    def marking(self, words: str) -> Header:
        """A copy that names one more mark of invalid pixels."""
        is_new = self.masked is not None and words not in self.masked
        return replace(self, masked=f"{self.masked}, {words}" if is_new else self.masked or words)


class Reader(ABC):
    """One open image. It is safe to read from many threads, and holds no file open by itself."""

    header: Header

    @abstractmethod
    def read(self, level: int, window: Window) -> Pixels:
        """Every stored band of a window that lies inside the level. Its validity may have a third axis, of bands."""

    def read_covered(self, level: int, window: Window) -> Pixels:
        """The same, with the bands invalid that no file covers."""
        data, valid = self.read(level, window)
        covered = self.header.covered
        return Pixels(data, valid if covered is None else both_valid(valid, covered(level, window)))

    def other_files(self) -> Sequence[str]:
        """The files that hold its pixels, apart from the one that was opened."""
        return ()

    def scene(self) -> tuple[list[Reader], list[int]]:
        """The files and the bands that one sensor filled, as against a DEM that was laid beside them."""
        return [self], list(range(len(self.header.roles)))

    def read_rows(self, level: int, top: int, bottom: int) -> Iterator[Pixels]:
        """Full-width rows, in pieces of bounded size."""
        (_, width), _, (rows, _) = self.header.levels[level]
        step = rows * max(1, PIECE_BYTES // (rows * width * len(self.header.roles) * self.header.dtype.itemsize))
        for y in range(top, bottom, step):
            yield self.read(level, Window(y, 0, min(y + step, bottom), width))


def default_roles(count: int, colour: bool = False) -> tuple[str, ...]:
    named = RGB if colour else ("grey",) if count == 1 else ()
    return (*named, *(f"band {number}" for number in range(len(named) + 1, count + 1)))


def some(names: Sequence[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def first_plane_notes(planes: int, kind: str = "planes in depth or time") -> tuple[str, ...]:
    return (f"it has {planes:,} {kind}, of which only the first is read",) if planes > 1 else ()


def set_pixel_size(header: Header, across: float | None, down: float | None) -> None:
    """Oblong pixels count as squares of their area."""
    header.pixel_size = across
    if across and down and abs(across / down - 1) > 0.01:
        header.pixel_size = math.sqrt(across * down)
        header.notes += (
            f"its pixels of {format_length(across)} x {format_length(down)} count as squares of that area",
        )
        header.rules |= {"oblong pixels"}


def pyramid(shapes: Sequence[tuple[int, int]], tiles: Sequence[tuple[int, int]]) -> tuple[Level, ...]:
    """Levels that all span the same extent."""
    height, width = shapes[0]
    return tuple(Level(s, (height / s[0], width / s[1]), tile) for s, tile in zip(shapes, tiles, strict=True))


def check_size(shape: tuple[int, int], bands: int, dtype: np.dtype) -> None:
    if not (0 < min(shape) <= max(shape) <= MAX_SIDE and 0 < bands <= MAX_BANDS):
        raise ValueError(
            f"it declares {shape[1]} x {shape[0]} pixels of {bands} bands; "
            f"a side must be 1 to {MAX_SIDE:,} pixels, and the bands 1 to {MAX_BANDS}"
        )
    if dtype.kind not in "buif":
        raise ValueError(f"its samples are {dtype}, not real numbers")


def check_block(shape: tuple[int, int], pixel_bytes: int, limit: int = MAX_BLOCK_BYTES) -> None:
    if shape[0] * shape[1] * pixel_bytes > limit:
        raise ValueError(
            f"it declares {shape[1]} x {shape[0]} pixels in one piece, past the limit of {limit >> 20:,} MiB; "
            "if that size is right, save it as a tiled TIFF"
        )


def validity(valid: np.ndarray | np.bool_) -> np.ndarray | None:
    return None if valid.all() else np.asarray(valid)


def both_valid(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second if first.ndim == second.ndim else np.atleast_3d(first) & np.atleast_3d(second)


def in_all_bands(valid: np.ndarray | None) -> np.ndarray | None:
    return valid if valid is None or valid.ndim == 2 else validity(valid.all(axis=2))


def stack_bands(parts: Sequence[Pixels]) -> Pixels:
    valid = reduce(both_valid, (part.valid for part in parts))
    return Pixels(np.concatenate([part.data for part in parts], axis=2), valid)


def failure(name: str, action: str, error: Exception) -> GigactfError:
    """Whatever a library raised, as one line that names the file."""
    if isinstance(error, GigactfError):
        return error
    if isinstance(error, FileNotFoundError) and action == "open it":
        return ImageError(f"{name}: no such file")
    # rasterio's own message only points to a chain of others, of which the first names the file and the last the fault.
    causes = [error.__cause__ or error]
    while causes[-1].__cause__ is not None:
        causes.append(causes[-1].__cause__)
    ends = dict.fromkeys(str(getattr(cause, "strerror", None) or cause) for cause in (causes[0], causes[-1]))
    text = " ".join(" ".join(ends).split()) or type(error).__name__
    return ImageError(f"{name}: cannot {action}: {storage.public(text)[:400]}")


@contextmanager
def opening(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # on a damaged file, parsers raise nearly every kind
        raise failure(storage.public(name), "open it", error) from None
