"""Quality bands: each makes gaps in the bands of its own date, and is itself no data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from gigactf.errors import GigactfError, ImageError
from gigactf.grid import Window
from gigactf.sources.bands import without_count
from gigactf.sources.base import Pixels
from gigactf.sources.measured import Measured
from gigactf.sources.reader import Header, Reader

SCL, QA_PIXEL = "SCL", "QA_PIXEL"
# Sentinel-2's scene classes: no data, defective, cloud shadow, cloud of medium and of high probability, thin cirrus.
SCL_CLASSES = (0, 1, 3, 8, 9, 10)
# Landsat Collection 2, from bit 0: fill, dilated cloud, cirrus, cloud, cloud shadow.
QA_PIXEL_BITS = 0b11111


class CloudRule(NamedTuple):
    """The `cloud` option: BAND, or BAND=VALUES."""

    band: str  # a name, a pattern of names, or a number from 1
    values: tuple[int, ...] = ()

    @classmethod
    def parse(cls, text: str) -> CloudRule:
        match = re.fullmatch(r"([^=]+)(?:=(\d+(?:,\d+)*))?", re.sub(r"\s*([=,])\s*", r"\1", text.strip()))
        if not match:
            raise GigactfError(f"{text!r} names no quality band; give --cloud one such as SCL, SCL=8,9 or 'none'")
        band, values = match[1], tuple(map(int, match[2].split(","))) if match[2] else ()
        return cls(band, values or (SCL_CLASSES if band.upper().endswith(SCL) else ()))

    def bands_of(self, header: Header, stem: str) -> list[int]:
        """The positions of the bands that it names. A file of one band also goes by its stem."""
        count = len(header.roles)
        if self.band.isdecimal():
            return [int(self.band) - 1] if 1 <= int(self.band) <= count > 1 else []
        names = [without_count(name) for name in header.names or header.roles]
        return [
            band
            for band, name in enumerate(names)
            if any(fnmatchcase(text.casefold(), self.band.casefold()) for text in (name, stem if count == 1 else name))
        ]

    def hides(self, quality: np.ndarray) -> np.ndarray:
        """Where a quality band has no value, it hides nothing: a cloud mask often declares "clear" as no-data."""
        if self.values:
            return np.isin(quality, self.values)
        quality = np.nan_to_num(quality, posinf=0, neginf=0)
        return (quality.astype(np.int64) & QA_PIXEL_BITS if self._is_bits else quality) != 0

    def in_words(self) -> str:
        if self.values:
            return f"{self.band} is {', '.join(map(str, self.values))}"
        return f"{self.band} has one of bits 0 to 4 set" if self._is_bits else f"{self.band} is not 0"

    @property
    def _is_bits(self) -> bool:
        return self.band.upper().endswith(QA_PIXEL)


class CloudMasked(Reader):
    """Several quality bands divide the bands into as many dates of equal length."""

    def __init__(self, name: str, reader: Reader, quality: Sequence[int], rule: CloudRule) -> None:
        self._reader, self._quality, self._rule = Measured(name, reader), quality, rule
        header = self._reader.header
        self._per_date, rest = divmod(len(header.roles), len(quality))
        if rest or self._per_date < 2 or any(band // self._per_date != date for date, band in enumerate(quality)):
            raise ImageError(
                f"{name}: {rule.band} names {len(quality)} of its {len(header.roles)} bands, not one for each date; "
                "order the bands date by date, or give each date as a file with --stack"
            )
        self._data = [band for band in range(len(header.roles)) if band not in quality]
        self.header = replace(
            header.marking("cloud"),
            levels=header.levels[:1],  # overviews of classes or bits may have been averaged
            roles=tuple(header.roles[band] for band in self._data),
            names=tuple(header.names[band] for band in self._data) if header.names else (),
            quality=None,
            notes=(*header.notes, f"where {rule.in_words()}, that date is left out as cloud; --cloud none keeps it"),
        )

    def read(self, level: int, window: Window) -> Pixels:
        data = self._reader.read(level, window).data
        for date, band in enumerate(self._quality):
            data[self._rule.hides(data[..., band]), date * self._per_date : (date + 1) * self._per_date] = np.nan
        return Pixels(data.take(self._data, axis=2))

    def other_files(self) -> Sequence[str]:
        return self._reader.other_files()
