"""Files that lie one upon another, as the bands of one image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources.bands import valid_bands
from gigactf.sources.base import Pixels, for_each_band
from gigactf.sources.paths import stem_of
from gigactf.sources.placed import Combined, Part, place, whole_header
from gigactf.sources.reader import Header, Reader, both_valid, check_size, some


class Stack(Combined):
    def __init__(self, parts: list[Part], header: Header, scene: Sequence[int]) -> None:
        super().__init__(parts, header)
        self._scene = scene

    def scene(self) -> tuple[list[Reader], list[int]]:
        bands = [band for band, owner in enumerate(_owners(self._parts)) if owner in self._scene]
        return [self._parts[number].stored for number in self._scene], bands

    def read(self, level: int, window: Window) -> Pixels:
        parts = [self._read_part(part, level, window) for part in self._parts]
        data = np.concatenate([part.data for part in parts], axis=2)
        if all(part.valid is None for part in parts):
            return Pixels(data)
        return Pixels(data, np.concatenate([for_each_band(part.valid, part.data.shape) for part in parts], axis=2))

    def _read_part(self, part: Part, level: int, window: Window) -> Pixels:
        area, (data, valid) = part.read(self.header.levels[level].scale, window)
        if self.header.nodata is None:  # the files disagree on it
            valid = both_valid(valid, valid_bands(data, part.header.nodata))
        if area == window:
            return Pixels(data, valid)
        padded = np.zeros((*window.shape, data.shape[2]), data.dtype)
        covered = np.zeros(padded.shape, bool)
        if area.area:
            padded[area.within(window)], covered[area.within(window)] = data, for_each_band(valid, data.shape)
        return Pixels(padded, covered)


def stack(readers: dict[str, Reader], names: Sequence[str], scene: Sequence[int]) -> Stack:
    """The image spans the files at the positions in `scene`; the others, such as a larger DEM, are cut to it."""
    finest, geo, shape, boxes = place(readers, scene)
    parts = [Part(path, reader, box) for (path, reader), box in zip(readers.items(), boxes, strict=True)]
    header = _with_bands(whole_header(parts, finest, geo, shape), parts, [stem_of(path) for path in readers], names)
    margins = (boxes - (0, 0, *shape)) * (-1, -1, 1, 1)
    if (np.abs(margins) >= 0.5).any():
        header.rules |= {"bands of unequal extent"}
    files = np.array([storage.name_of(path) for path in readers])
    if short := files[(margins <= -0.5).any(axis=1)].tolist():
        header = header.marking("where a band's file ends")
        header.notes += (f"{some(short)}: it ends short of the other bands, and what it lacks is no-data",)
    if larger := files[(margins >= 1).any(axis=1)].tolist():
        header.notes += (f"{some(larger)}: it is taken as a band, and cut to the area of the others",)
    header.auxiliary = tuple(band for band, owner in enumerate(_owners(parts)) if owner not in scene)
    return Stack(parts, header, scene)


def stack_on_one_grid(layers: dict[str, Reader]) -> Reader:
    """Named layers of one shape, which need no place on a map."""
    first = next(iter(layers.values())).header
    shape = first.levels[0].shape
    parts = [Part(name, reader, np.array([0, 0, *shape], float)) for name, reader in layers.items()]
    header = _with_bands(whole_header(parts, first, first.geo, shape), parts, list(layers), list(layers))
    return Stack(parts, header, range(len(parts)))


def _owners(parts: list[Part]) -> list[int]:
    """The file of each band."""
    return [number for number, part in enumerate(parts) for _ in part.header.roles]


def _with_bands(header: Header, parts: list[Part], stems: Sequence[str], names: Sequence[str]) -> Header:
    roles: list[str] = []
    stated: list[str] = []
    scales: list[float] = []
    offsets: list[float] = []
    gap_values: list[float | None] = []
    for part, stem, name in zip(parts, stems, names, strict=True):
        own, count = part.header, len(part.header.roles)
        roles += [stem] if count == 1 else [f"{stem} {role}" for role in own.roles]
        stated += [name] if count == 1 else own.names or [f"{name} {role}" for role in own.roles]
        scale, offset = own.scaling or ([1] * count, [0] * count)
        scales += scale
        offsets += offset
        # The reader judges a lone band by itself, and in 8 bits the value may be part of a colour.
        is_judged = count == 1 or own.dtype.itemsize == 1 or header.nodata is not None
        gap_values += [None] * count if is_judged else own.gap_values or [own.nodata] * count
    dtype = np.result_type(*(part.header.dtype for part in parts))
    check_size(header.levels[0].shape, len(roles), dtype)
    return replace(
        header,
        format="one file per band",
        dtype=dtype,
        roles=tuple(roles),
        names=tuple(stated),
        palette=None,
        gap_values=tuple(gap_values),
        scaling=(scales, offsets) if any(part.header.scaling for part in parts) else None,
    )
