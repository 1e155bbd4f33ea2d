"""Lengths and band lists as people write them."""

import re
import unicodedata

from gigactf.errors import GigactfError

METRES = {
    "pm": 1e-12,
    "angstrom": 1e-10,
    "nm": 1e-9,
    "um": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
    "m": 1.0,
    "km": 1e3,
    "ft": 0.3048,
}
ALIASES = {"\N{GREEK SMALL LETTER MU}m": "um", "micron": "um", "microns": "um", "\xe5": "angstrom"}
PREFIXES = {"nano": "nm", "micro": "um", "milli": "mm", "centi": "cm", "kilo": "km", "": "m"}
ALIASES |= {prefix + end: unit for prefix, unit in PREFIXES.items() for end in ("meter", "meters", "metre", "metres")}


def to_metres(value: object, unit: str) -> float | None:
    """None unless the value is a positive number and the unit is known."""
    unit = unicodedata.normalize("NFKC", unit).strip().lower()  # the micro sign becomes a mu
    try:
        metres = float(str(value)) * METRES[ALIASES.get(unit, unit)]
    except (KeyError, ValueError):
        return None
    return float(f"{metres:.12g}") if 0 < metres < float("inf") else None


def parse_length(text: str) -> float:
    """Metres, from text such as "0.5um" or "10 m"."""
    match = re.fullmatch(r"\s*([\d.eE+-]+)\s*(\D+?)\s*", text)
    metres = to_metres(match[1], match[2]) if match else None
    if metres is None:
        raise GigactfError(f"{text!r} is not a length; give a positive number and a unit, such as 0.5um or 10m")
    return metres


def format_length(metres: float) -> str:
    unit = "um" if metres < 1e-3 else "m"
    return f"{metres / METRES[unit]:.6g} {unit}"


def parse_bands(text: str) -> tuple[int, ...]:
    """Band numbers, from text such as "4,3,2" or "1-3,8"."""
    bands: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,4})\s*(?:-\s*(\d{1,4})\s*)?", part)
        run = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not run:
            raise GigactfError(f"{text!r} is not a list of bands; give numbers from 1, such as 4,3,2 or 1-4")
        bands += run
    return tuple(bands)
