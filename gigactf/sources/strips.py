"""Square tiles from an image that is stored as compressed full-width rows.

Every tile of a row would decode the same strips again. So a band of strips is unpacked once into an anonymous
temporary file, cut into columns, and a tile is then one plain read.
"""

from __future__ import annotations

import os
import tempfile
import threading
import weakref
from collections import OrderedDict
from typing import IO

import numpy as np

from gigactf.grid import Window, ceil_div
from gigactf.sources.base import Pixels, assemble, for_each_band
from gigactf.sources.reader import TILE, Reader, both_valid, validity

# For the whole process. 4 GiB holds 14,000 rows of a colour image that is 100,000 pixels wide.
MAX_BYTES = 1 << 32
MAX_BANDS = 64
MIN_ROWS = 6144  # kept even past MAX_BYTES: with less than a row of blocks, each block would unpack all of it again

_bands: OrderedDict[tuple[object, int], _Band] = OrderedDict()  # least recently used first
_lock = threading.Lock()


class Strips:
    """One level of a reader."""

    def __init__(self, reader: Reader, level: int) -> None:
        self._reader, self._level = reader, level
        self._shape, _, (strip, _) = reader.header.levels[level]
        self._rows = strip * ceil_div(TILE, strip)  # whole strips, so that none is in two bands
        self._owner = object()
        weakref.finalize(self, _drop, self._owner, ceil_div(self._shape[0], self._rows))

    def read(self, window: Window) -> Pixels:
        header = self._reader.header
        blank = np.empty((0, 0, len(header.roles)), header.dtype)

        def tile(row: int, column: int) -> Pixels:
            return self._read_column(Window.tile(row, column, TILE, TILE).clip(Window.of(self._shape)))

        return assemble(window, self._shape, (TILE, TILE), tile, blank)

    def _read_column(self, tile: Window) -> Pixels:
        parts = tile.split(self._rows, self._shape[1])
        pieces = [self._band(part.y0 // self._rows).read(self._reader, self._level, part) for part in parts]
        if len(pieces) == 1:
            return pieces[0]
        data = np.concatenate([piece.data for piece in pieces])
        if all(piece.valid is None for piece in pieces):
            return Pixels(data)
        valid = np.concatenate([for_each_band(piece.valid, piece.data.shape) for piece in pieces])
        has_gaps = any(piece.valid is not None and piece.valid.ndim == 3 for piece in pieces)
        return Pixels(data, valid if has_gaps else valid[..., 0].copy())

    def _band(self, number: int) -> _Band:
        key = self._owner, number
        with _lock:
            band = _bands.pop(key, None)
            if band is None:
                area = Window.tile(number, 0, self._rows, self._shape[1]).clip(Window.of(self._shape))
                band = _Band(area, len(self._reader.header.roles), self._reader.header.dtype)
                room = max(MAX_BYTES, band.size // area.shape[0] * min(MIN_ROWS, self._shape[0]))
                while _bands and (
                    len(_bands) >= MAX_BANDS or band.size + sum(b.size for b in list(_bands.values())) > room
                ):
                    _bands.popitem(last=False)  # its file closes once no thread reads it
            _bands[key] = band
        return band


class _Band:
    """The file holds the columns one after another, then their validity by pixel, and then that by band."""

    def __init__(self, area: Window, bands: int, dtype: np.dtype) -> None:
        self._area, self._bands, self._dtype = area, bands, dtype
        self._pixel_bytes = bands * dtype.itemsize
        self.size = area.area * self._pixel_bytes
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._axes = np.zeros(area.shape[0], np.uint8)  # of the validity that was written for each row; 0 if none

    def read(self, reader: Reader, level: int, part: Window) -> Pixels:
        data = np.empty((*part.shape, self._bands), self._dtype)
        with self._lock:
            if self._file is None:
                self._file = self._unpack(reader, level)
            self._file.seek(self._place(part) * self._pixel_bytes)
            self._file.readinto(data.view(np.uint8))  # type: ignore[attr-defined]
            written, valid = self._axes[part.within(self._area)[0]], None
            for axes in (2, 3):
                if axes in written:
                    own = np.ones(data.shape[:axes], bool)
                    self._file.seek(self._validity_offset(part, axes))
                    self._file.readinto(own.view(np.uint8))  # type: ignore[attr-defined]
                    own[written != axes] = True
                    valid = both_valid(valid, validity(own))
        return Pixels(data, valid)

    def _validity_offset(self, part: Window, axes: int) -> int:
        return self.size + (self._place(part) if axes == 2 else self._area.area + self._place(part) * self._bands)

    def _place(self, part: Window) -> int:
        """How many pixels of the file come before this part of a column."""
        return part.x0 * self._area.shape[0] + (part.y0 - self._area.y0) * part.shape[1]

    def _unpack(self, reader: Reader, level: int) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the band
        close = weakref.finalize(self, file.close)
        top, _, bottom, width = self._area
        try:
            for data, valid in reader.read_rows(level, top, bottom):
                piece = Window(top, 0, top + len(data), width)
                self._axes[piece.within(self._area)[0]] = 0 if valid is None else valid.ndim
                for part in piece.split(bottom, TILE):
                    _write(file, self._place(part) * self._pixel_bytes, data[part.within(piece)])
                    if valid is not None:
                        _write(file, self._validity_offset(part, valid.ndim), valid[part.within(piece)])
                top = piece.y1
        except BaseException:
            close()
            raise
        return file


def _write(file: IO[bytes], offset: int, array: np.ndarray) -> None:
    try:
        file.seek(offset)
        file.write(np.ascontiguousarray(array).view(np.uint8).data)
        file.flush()
    except OSError as error:
        folder = tempfile.gettempdir()
        raise OSError(f"its rows cannot be unpacked into {folder} ({error.strerror}); set TMPDIR elsewhere") from None


def _drop(owner: object, count: int) -> None:
    # No lock: the garbage collector may call this in a thread that holds it.
    for number in range(count):
        _bands.pop((owner, number), None)


def _forget() -> None:
    """A forked child would share file positions with its parent."""
    global _lock
    _lock = threading.Lock()
    _bands.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
