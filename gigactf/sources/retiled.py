"""A reader whose tiles are of a useful size, whatever the file's are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gigactf.grid import Level, Window, ceil_div
from gigactf.sources.base import Pixels
from gigactf.sources.reader import MAX_TILE, TILE, Reader
from gigactf.sources.strips import Strips

MIN_TILE = 200  # smaller tiles are read several at a time; Aperio's are 240


class Retiled(Reader):
    def __init__(self, reader: Reader) -> None:
        self._reader, stored = reader, reader.header.levels
        self._strips = {n: Strips(reader, n) for n, level in enumerate(stored) if _needs_unpacking(level)}
        levels = tuple(
            level._replace(tile=(TILE, TILE) if n in self._strips else (_side(level.tile[0]), _side(level.tile[1])))
            for n, level in enumerate(stored)
        )
        striped = 0 in self._strips and stored[0].tile[0] < stored[0].shape[0]
        self.header = replace(reader.header, levels=levels, striped=striped or reader.header.striped)

    def read(self, level: int, window: Window) -> Pixels:
        return self._strips[level].read(window) if level in self._strips else self._reader.read(level, window)

    def other_files(self) -> Sequence[str]:
        return self._reader.other_files()


def _needs_unpacking(level: Level) -> bool:
    full_width = level.tile[1] >= level.shape[1]
    return full_width and max(min(level.tile[0], level.shape[0]), level.shape[1]) > MAX_TILE


def _side(stored: int) -> int:
    return stored if stored >= MIN_TILE else stored * ceil_div(TILE, stored)
