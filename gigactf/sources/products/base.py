"""What the description of any product comes to."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from gigactf import storage

MAX_BYTES = 1 << 24

Scaling = tuple[float, float]  # a scale and an offset


class BandFile(NamedTuple):
    path: str
    name: str
    scaling: tuple[Scaling, ...] = ()  # for all its bands, or for each; without it, the file's own holds
    nodata: float | None = None  # likewise
    names: tuple[str, ...] = ()  # of its bands, if it has several


class Product(NamedTuple):
    format: str
    bands: list[BandFile]
    quality: BandFile | None
    notes: Sequence[str] = ()


def read_description(path: str) -> bytes:
    data = storage.read_bytes(path) if storage.is_remote(path) else storage.read_range(path, 0, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is past the limit of {MAX_BYTES >> 20} MB for a product's metadata; give one scene's")
    return data


def inside(description: str, relative: str) -> str:
    """The path of a file that a description names, which must lie in its own folder or below."""
    parts = relative.replace("\\", "/").split("/")
    if ".." in parts or not parts[0] or ":" in relative:
        raise ValueError(f"it names {relative!r:.120}, which lies outside its folder; download it again")
    if not storage.is_remote(description):
        return os.path.join(os.path.dirname(description), *parts)
    address, mark, query = description.partition("?")
    return storage.join(address.rsplit("/", 1)[0] + mark + query, *parts)


def downloaded(form: str, bands: list[BandFile], quality: BandFile | None, left_out: Sequence[str]) -> Product:
    """A product of which the user may have fetched only some files."""
    missing = [band.name for band in bands if not storage.exists(band.path)]
    notes = [*left_out_notes(left_out), *([f"it lacks the files of {', '.join(missing)}"] if missing else [])]
    quality = quality if quality and storage.exists(quality.path) else None
    return Product(form, [band for band in bands if band.name not in missing], quality, notes)


def left_out_notes(names: Sequence[str]) -> list[str]:
    return [f"its previews and other layers are left out: {', '.join(dict.fromkeys(names))}"] if names else []
