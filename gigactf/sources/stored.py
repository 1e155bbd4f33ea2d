"""The `Source` that every format shares: a reader, cut into tiles of a useful size, with the user's options."""

from __future__ import annotations

import threading
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from gigactf.grid import Window
from gigactf.sources.bands import Bands, as_integers
from gigactf.sources.base import ImageInfo, Pixels, Source
from gigactf.sources.options import Options
from gigactf.sources.reader import Reader, failure, opening
from gigactf.sources.retiled import Retiled


class _Opened(NamedTuple):
    reader: Reader
    bands: Bands
    info: ImageInfo


class StoredSource(Source):
    """It opens on first use, so a Dask scheduler that unpickles it never touches the file."""

    def __init__(self, name: str, stem: str, options: Options) -> None:
        self.name, self.stem, self.options = name, stem, options
        self._state: _Opened | None = None
        self._lock = threading.Lock()

    @abstractmethod
    def with_options(self, options: Options) -> StoredSource:
        """The same image, read another way."""

    @abstractmethod
    def _open_reader(self) -> Reader: ...

    def open(self) -> _Opened:
        with self._lock:
            if self._state is None:
                with opening(self.name):
                    self._state = self._prepare(self._open_reader())
            return self._state

    @property
    def info(self) -> ImageInfo:  # type: ignore[override]
        return (self._state or self.open()).info

    def read_tile(self, level: int, row: int, column: int) -> Pixels:
        return self._read_tile(level, row, column, gaps=False)

    def read_tile_with_gaps(self, level: int, row: int, column: int) -> Pixels:
        return self._read_tile(level, row, column, gaps=True)

    def _read_tile(self, level: int, row: int, column: int, gaps: bool) -> Pixels:
        reader, bands, info = self._state or self.open()
        (height, width), _, (rows, columns) = info.levels[level]
        y, x = row * rows, column * columns
        if not (0 <= y < height and 0 <= x < width):
            raise IndexError(f"level {level} has no tile ({row}, {column})")
        window = Window(y, x, min(y + rows, height), min(x + columns, width))
        try:
            pixels = bands.with_gaps(reader.read_covered(level, window)) if gaps else bands(reader.read(level, window))
            return pixels if self.options.dtype is None else as_integers(pixels, info.dtype)
        except Exception as error:  # each codec has its own kinds
            raise failure(self.name, f"read the tile at x={x}, y={y} of level {level}", error) from None

    def __repr__(self) -> str:
        return f"<Source {self.name}>"

    def _prepare(self, reader: Reader) -> _Opened:
        bands = Bands(self.name, reader, self.options.bands, self.options.palette)
        reader = Retiled(reader)
        header = reader.header
        info = ImageInfo(
            format=header.format,
            levels=header.levels,
            dtype=np.dtype(self.options.dtype or bands.dtype),
            bands=bands.roles,
            pixel_size=self.options.pixel_size or header.pixel_size,
            geo=header.geo,
            nodata=bands.nodata,
            origin=header.origin,
            details=header.details,
            striped=header.striped,
            band_names=bands.names,
            chosen_bands=self.options.bands,
            stored_bands=bands.stored_roles,
            stored_names=bands.stored_names,
            series=header.series,
            chosen_series=header.chosen_series,
            scanned=header.scanned,
            notes=header.notes,
        )
        return _Opened(reader, bands, info)
