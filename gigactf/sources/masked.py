"""Readers that take further pixels for no-data, by a rule that the file's format does not apply by itself."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gigactf.grid import Window
from gigactf.sources.bands import valid_bands
from gigactf.sources.base import Pixels
from gigactf.sources.reader import Header, Reader, both_valid, validity


class Masked(Reader):
    def __init__(self, reader: Reader, header: Header) -> None:
        self._reader, self.header = reader, header

    @abstractmethod
    def _valid(self, level: int, window: Window, data: np.ndarray) -> np.ndarray | None: ...

    def read(self, level: int, window: Window) -> Pixels:
        data, valid = self._reader.read(level, window)
        return Pixels(data, both_valid(valid, self._valid(level, window, data)))

    def read_rows(self, level: int, top: int, bottom: int) -> Iterator[Pixels]:
        for data, valid in self._reader.read_rows(level, top, bottom):
            yield Pixels(
                data, both_valid(valid, self._valid(level, Window(top, 0, top + len(data), data.shape[1]), data))
            )
            top += len(data)

    def other_files(self) -> Sequence[str]:
        return self._reader.other_files()


class MissingTiles(Masked):
    """A tile that full resolution lacks is no-data at every level, whatever an overview has painted there."""

    def __init__(self, reader: Reader, present: np.ndarray, tile: tuple[int, int]) -> None:
        header = reader.header.marking("missing tiles")
        if len(header.levels) > 1:
            header.rules |= {"missing tiles"}
        super().__init__(reader, header)
        self._present, self._tile = present, tile

    def _valid(self, level: int, window: Window, data: np.ndarray) -> np.ndarray | None:
        scale = self.header.levels[level].scale
        rows, columns = (
            ((np.arange(window[axis], window[axis + 2]) + 0.5) * scale[axis] / self._tile[axis]).astype(int)
            for axis in (0, 1)
        )
        if self._present[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].all():
            return None
        return validity(self._present[rows][:, columns])


class ValuesByBand(Masked):
    """No-data values that differ from band to band."""

    def __init__(self, reader: Reader) -> None:
        self._values, self._colour = reader.header.band_nodata, reader.header.nodata_colour
        words = ", ".join("none" if value is None else f"{value:.7g}" for value in self._colour or self._values)
        header = reader.header.marking(f"the values ({words})")
        header = replace(header, nodata=None, band_nodata=(), nodata_colour=(), has_mask=True)
        header.gap_values = () if self._colour else self._values
        header.rules |= {"no-data by band"}
        super().__init__(reader, header)

    def _valid(self, level: int, window: Window, data: np.ndarray) -> np.ndarray | None:
        if not self._colour:
            # The bands that share a value are judged together, as those of any other file are.
            valid = None
            for value in dict.fromkeys(self._values):
                bands = [own == value for own in self._values]
                if any(bands) and (own_valid := valid_bands(data[..., bands], value)) is not None:
                    valid = np.ones(data.shape, bool) if valid is None else valid
                    valid[..., bands] = own_valid
            return valid
        colour = np.array(self._colour, data.dtype if data.dtype.kind == "f" else float)
        return validity((data != colour).any(axis=2))
