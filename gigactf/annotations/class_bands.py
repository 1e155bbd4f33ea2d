"""Masks with a band for each class, as QuPath writes them. A pixel's value has a bit for each band that is set."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from gigactf.annotations.names import fold, tidy
from gigactf.annotations.raw import Key
from gigactf.annotations.text import refusal
from gigactf.sources.base import Source

MAX_BANDS = 62

_NO_NAME = re.compile(r"red|green|blue|gr[ae]y|alpha|undefined|[rgb]|(band|channel|ch?)[ _:]*[\d:]+|")


def has_class_bands(mask: Source) -> bool:
    """Three bands are colours unless they have names of their own."""
    bands = mask.info.bands
    return len(bands) > 1 and (len(bands) != 3 or _are_named(bands))


def _are_named(bands: Sequence[str]) -> bool:
    return not all(_NO_NAME.fullmatch(fold(band)) for band in bands)


def pack_bands(name: str, data: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    bands = data.shape[2]
    advice = "a mask has one band of class ids, RGB with a colour a class, or a band of 0 and 1 or 255 for each class"
    if bands > MAX_BANDS:
        raise refusal(name, f"has {bands} bands, more than the limit of {MAX_BANDS}; save one band of class ids")
    strays = ~np.isin(data, (0, 1, 255, 65_535))
    if valid is not None:
        strays &= valid[..., None]
    if strays.any():
        raise refusal(name, f"has {bands} bands, and holds {data[strays][0]:.6g}; {advice}")
    return (data != 0) @ (1 << np.arange(bands, dtype=np.int64))


def band_keys(bands: Sequence[str], pixels: Mapping[int, int]) -> dict[int, Key]:
    """The class of each packed value, given the pixels of each: its band's name, or else its number from 1.

    Where bands overlap, the one with the fewest pixels wins, as the smaller of two shapes does.
    """
    members = {value: [band for band in range(len(bands)) if value >> band & 1] for value in pixels}
    sizes = [sum(pixels[value] for value in pixels if band in members[value]) for band in range(len(bands))]
    classes = [(_are_named(bands) and tidy(name)) or number for number, name in enumerate(bands, 1)]
    return {value: classes[min(own, key=sizes.__getitem__)] if own else None for value, own in members.items()}
