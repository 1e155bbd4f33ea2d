"""A photograph as viewers and annotation programs show it: turned or mirrored as its EXIF orientation says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gigactf.grid import Level, Window
from gigactf.sources.base import Pixels
from gigactf.sources.reader import Reader
from gigactf.sources.retiled import Retiled

# For each orientation: whether the stored rows are reversed, whether the columns are, and whether they then swap.
ORIENTATIONS = {
    2: (False, True, False),
    3: (True, True, False),
    4: (True, False, False),
    5: (False, False, True),
    6: (True, False, True),
    7: (True, True, True),
    8: (False, True, True),
}


def upright(reader: Reader) -> Reader:
    header = reader.header
    if header.orientation not in ORIENTATIONS:
        return reader
    if header.geo or not header.is_photograph:  # GIS and slide programs draw on the pixels as they are stored
        header.notes += (f"its orientation tag, {header.orientation}, is not applied to a map or a slide",)
        return reader
    return _Turned(Retiled(reader))


class _Turned(Reader):
    def __init__(self, reader: Reader) -> None:
        self._reader, stored = reader, reader.header
        self._flip_rows, self._flip_columns, self._swap = ORIENTATIONS[stored.orientation]
        swapped = tuple(Level(shape[::-1], scale[::-1], tile[::-1]) for shape, scale, tile in stored.levels)
        self.header = replace(
            stored,
            levels=swapped if self._swap else stored.levels,
            notes=(*stored.notes, f"it is turned upright by its EXIF orientation, {stored.orientation}"),
            rules=stored.rules | {"upright"},
        )

    def read(self, level: int, window: Window) -> Pixels:
        height, width = self._reader.header.levels[level].shape
        y0, x0, y1, x1 = (window.x0, window.y0, window.x1, window.y1) if self._swap else window
        if self._flip_rows:
            y0, y1 = height - y1, height - y0
        if self._flip_columns:
            x0, x1 = width - x1, width - x0
        data, valid = self._reader.read(level, Window(y0, x0, y1, x1))
        return Pixels(self._turn(data), None if valid is None else self._turn(valid))

    def _turn(self, array: np.ndarray) -> np.ndarray:
        array = array[:: -1 if self._flip_rows else 1, :: -1 if self._flip_columns else 1]
        return np.ascontiguousarray(array.swapaxes(0, 1) if self._swap else array)

    def other_files(self) -> Sequence[str]:
        return self._reader.other_files()
