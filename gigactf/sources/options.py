"""How the user asks for an image to be read."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from gigactf.errors import GigactfError

NO_VALUE = "none"


class Options(NamedTuple):
    bands: tuple[int, ...] | None = None
    pixel_size: float | None = None
    palette: bool = True
    mosaic: bool = False  # a list of files may lie side by side
    series: int | str | None = None  # a number from 0, or a name
    nodata: float | str | None = None  # a value, or NO_VALUE
    stack: tuple[str, ...] | None = None  # further images, whose bands follow its own
    cloud: str | None = None  # a quality band, or NO_VALUE
    dtype: str | None = None  # the integer type that its floats are a copy of

    @property
    def finds_collars(self) -> bool:
        return self.palette and self.nodata is None  # in a mask, 0 is a value like any other

    def stated(self) -> dict[str, Any]:
        """By name. Those after `mosaic` appear only when given, since stored fingerprints were made without them."""
        unset = [name for name in self._fields[4:] if getattr(self, name) is None]
        return {name: value for name, value in self._asdict().items() if name not in unset}

    def token(self) -> tuple[object, ...]:
        """What a fingerprint covers. It knows files by their content, and not by where they lie."""
        stated = self.stated() | ({"stack": len(self.stack)} if self.stack else {})
        return (*self[:4], *list(stated.items())[4:])


def parse_series(series: int | str | None) -> int | str | None:
    if series is None or (isinstance(series, str) and not series.isdecimal()):
        return series
    return int(series)


def parse_cloud(cloud: int | str | None) -> str | None:
    return None if cloud is None else NO_VALUE if str(cloud).lower() == NO_VALUE else str(cloud)


def parse_nodata(nodata: float | str | None) -> float | str | None:
    if nodata is None:
        return None
    try:
        value = math.nan if str(nodata).lower() == NO_VALUE else float(nodata)
    except (TypeError, ValueError):
        raise GigactfError(f"{nodata!r} is no no-data value; give a number such as 0 or -9999, or 'none'") from None
    return value if math.isfinite(value) else NO_VALUE  # NaN and infinity are always no-data
