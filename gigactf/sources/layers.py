"""Images of one place, such as dates, radar and a DEM, as the bands of one image on the grid of the first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gigactf import storage
from gigactf.errors import ImageError
from gigactf.grid import Window
from gigactf.sources.bands import counted, without_count
from gigactf.sources.base import Pixels
from gigactf.sources.cloud import CloudMasked, CloudRule
from gigactf.sources.measured import Measured
from gigactf.sources.options import NO_VALUE
from gigactf.sources.paths import stem_of
from gigactf.sources.reader import TILE, Reader, check_size, some
from gigactf.sources.stack import stack


class Layer(NamedTuple):
    name: str  # its path, free of credentials
    reader: Reader


def combine_layers(layers: Sequence[Layer], cloud: str | None) -> Reader:
    """`cloud` is the option; without it, only satellite products have a quality band."""
    layers = _mask_cloud(layers, None if cloud in (None, NO_VALUE) else CloudRule.parse(str(cloud)))
    return layers[0].reader if len(layers) == 1 else Layered(layers)


def _mask_cloud(layers: Sequence[Layer], given: CloudRule | None) -> list[Layer]:
    masked: list[Layer] = []
    is_used = False
    for name, reader in layers:
        header, rule = reader.header, given
        quality = given.bands_of(header, stem_of(name)) if given else []
        if header.quality and quality != [len(header.roles) - 1]:
            rule, quality = CloudRule.parse(header.quality), [len(header.roles) - 1]
        elif quality and len(header.roles) == 1:
            if not masked:
                raise ImageError(f"{name}: a file of quality masks the one before it; give it after that, with --stack")
            name, reader = _with_quality(masked.pop(), Layer(name, reader))
            quality = [len(reader.header.roles) - 1]
        elif quality:
            reader = Measured(name, reader)  # which drops any alpha, and so may number the bands anew
            quality = given.bands_of(reader.header, stem_of(name)) if given else []
        is_used = is_used or (rule is given and bool(quality))
        masked.append(Layer(name, CloudMasked(name, reader, quality, rule) if rule and quality else reader))
    if given and not is_used:
        names = [name for _, reader in layers for name in reader.header.names or reader.header.roles]
        raise ImageError(
            f"{some([layer.name for layer in layers])}: no band is called {given.band}; "
            f"give --cloud one of {', '.join(list(dict.fromkeys(names))[:16])}, or the stem of a file of one band"
        )
    return masked


def _with_quality(date: Layer, quality: Layer) -> Layer:
    """Classes and bits are neither interpolated nor looked up in a palette."""
    data = Measured(*date)
    joined = stack({date.name: data, quality.name: Measured(*quality, palette=False)}, ["", ""], [0])
    own = data.header
    joined.header = replace(
        own,
        levels=joined.header.levels[:1],
        roles=(*own.roles, "quality"),
        names=own.names and (*own.names, "quality"),
    )
    return Layer(date.name, joined)


class Layered(Reader):
    def __init__(self, layers: Sequence[Layer]) -> None:
        from gigactf.sources.warped import Warped  # pyproj is slow to import

        self._readers = [Measured(*layer) for layer in layers]
        headers = [reader.header for reader in self._readers]
        first, files = headers[0], [storage.name_of(layer.name) for layer in layers]
        self._others = [
            Warped(layer.name, reader, layers[0].name, first)
            for layer, reader in zip(layers[1:], self._readers[1:], strict=True)
        ]
        roles: list[str] = []
        names: list[str] = []
        auxiliary: list[int] = []
        sayers: dict[str, list[str]] = {}
        for number, (layer, header) in enumerate(zip(layers, headers, strict=True)):
            stem, count, notes = stem_of(layer.name), len(header.roles), list(header.notes)
            if number and self._others[number - 1].is_resampled:
                notes.append(f"it is resampled to the grid of {files[0]}")
            if number and self._others[number - 1].ends_short:
                notes.append(f"it covers only part of {files[0]}, and its bands have gaps elsewhere")
            if number and count == 1 < len(first.roles):
                auxiliary.append(len(roles))
                notes.append("its one band does not make a pixel valid where the images of several bands have none")
            for note in notes:
                sayers.setdefault(note, []).append(files[number])
            roles += [stem] if count == 1 else [f"{stem} {role}" for role in header.roles]
            # Not by their files, so that a model also takes another year's stack, or another place's.
            names += map(without_count, header.names or [f"layer {number + 1}"] * count)
        check_size(first.levels[0].shape, len(roles), first.dtype)
        self.header = replace(
            first,
            format="stack",
            levels=tuple(level._replace(tile=_large(level.tile)) for level in first.levels),
            roles=tuple(roles),
            names=counted(names) if any(header.names for header in headers) else (),
            masked="what each layer lacks",
            auxiliary=tuple(auxiliary),
            details={"layers": ", ".join(files)},
            striped=any(header.striped for header in headers),
            notes=tuple(f"{some(sayer)}: {note}" for note, sayer in sayers.items()),
            rules=frozenset(f"{number} {rule}" for number, header in enumerate(headers) for rule in header.rules),
        )

    def read(self, level: int, window: Window) -> Pixels:
        parts = [self._readers[0].read(level, window).data, *(other.read(level, window) for other in self._others)]
        return Pixels(np.concatenate(parts, axis=2))

    def other_files(self) -> Sequence[str]:
        return [file for reader in self._readers for file in reader.other_files()]


def _large(tile: tuple[int, int]) -> tuple[int, int]:
    """Several small tiles at a time, since the other layers' lie across their edges."""
    return tile[0] * max(TILE // tile[0], 1), tile[1] * max(TILE // tile[1], 1)
