"""Areas and lengths as people write them: in image pixels, or in physical units."""

import math
import re
from typing import NamedTuple

import numpy as np

from gigactf import storage
from gigactf.errors import GigactfError
from gigactf.results.result import Result
from gigactf.sources.units import to_metres

AREA_UNITS = {"ha": 1e4, "acre": 4046.8564224, "acres": 4046.8564224}
SLACK = 1e-9  # so that rounding does not fail an object of exactly the least area


class Area(NamedTuple):
    value: float
    physical: bool  # square metres, or else image pixels

    def reached_by(self, pixels: np.ndarray, metres: np.ndarray) -> np.ndarray:
        return (metres if self.physical else pixels) >= self.value * (1 - SLACK)


def parse_area(given: str | float, option: str, result: Result) -> Area:
    value, unit = _split(given)
    if value is not None and unit in ("", "px", "px2"):
        return Area(value, False)
    side = to_metres(1, unit[:-1]) if unit.endswith("2") else None
    factor = side**2 if side else AREA_UNITS.get(unit)
    if value is None or factor is None:
        raise GigactfError(f"{option} {given} is not an area; give one such as 500px, 100um2, 2mm2, 50m2 or 0.5ha")
    _pixel_size(result, option)
    return Area(value * factor, True)


def parse_pixels(given: str | float, option: str, result: Result) -> float:
    """A length, in image pixels."""
    value, unit = _split(given)
    if value is not None and in_pixels(given):
        return value
    factor = to_metres(1, unit)
    if value is None or factor is None:
        raise GigactfError(f"{option} {given} is not a length; give one such as 16px, 8um or 10m")
    return value * factor / _pixel_size(result, option)


def in_pixels(given: str | float) -> bool:
    """Whether a length is in image pixels, and not physical."""
    return _split(given)[1] in ("", "px")


def is_slide(result: Result) -> bool:
    """Whether it may lie on glass, where hectares mean nothing, and not on the ground."""
    return result.geo is None and (result.pixel_size or 0) < 1e-3


def _split(given: str | float) -> tuple[float | None, str]:
    match = re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(.*?)\s*", str(given).lower())
    if match is None or not math.isfinite(float(match[1])):
        return None, ""
    return float(match[1]), match[2].replace("²", "2").replace("^", "")


def _pixel_size(result: Result, option: str) -> float:
    if result.pixel_size is None:
        raise GigactfError(
            f"{storage.public(result.path)}: its image has no pixel size; "
            f"give {option} in px, or label it again with --pixel-size"
        )
    return result.pixel_size
