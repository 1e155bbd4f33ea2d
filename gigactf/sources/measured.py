"""A reader's values with all that its header says applied, so that unlike images can be laid on each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gigactf.grid import Window
from gigactf.sources.bands import Bands
from gigactf.sources.base import Pixels
from gigactf.sources.reader import Reader
from gigactf.sources.retiled import Retiled


class Measured(Reader):
    """Floats, with NaN for whatever is missing and no other mark of it."""

    def __init__(self, name: str, reader: Reader, palette: bool = True) -> None:
        self._bands, self._reader = Bands(name, reader, None, palette), Retiled(reader)
        self.header = replace(
            self._reader.header,
            dtype=np.dtype(np.float32),
            roles=self._bands.roles,
            names=self._bands.names,
            nodata=None,
            masked=(self._bands.nodata or "").removesuffix("NaN").rstrip(", ") or None,
            palette=None,
            scaling=None,
            covered=None,
            gap_values=(),
            auxiliary=(),
        )

    def read(self, level: int, window: Window) -> Pixels:
        data, valid = self._bands.with_gaps(self._reader.read_covered(level, window))
        with np.errstate(over="ignore"):  # a no-data value may overflow
            data = data.astype(np.float32)
        if valid is not None:
            data[~valid] = np.nan
        return Pixels(data)

    def other_files(self) -> Sequence[str]:
        return self._reader.other_files()
