"""Training reads the surroundings of its labels hundreds of times, and need decode them only once."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from gigactf.features.cache import Cache
from gigactf.sources.base import Pixels, Source

TILE_BYTES = 200 << 20  # of all images of one training


class TileCache:
    """Safe to share between threads. It travels to a worker empty."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tiles: Cache[tuple[Any, ...], Pixels] = Cache(TILE_BYTES, lambda pixels: pixels.data.nbytes)

    def __reduce__(self) -> tuple[Any, ...]:
        return TileCache, ()

    def fetch(self, key: tuple[Any, ...], read: Callable[[], Pixels]) -> Pixels:
        with self._lock:
            pixels = self._tiles.get(key)
        if pixels is not None:
            return pixels
        data, valid = read()
        # A view would keep the whole picture that it was cut from.
        pixels = Pixels(data.copy(), None if valid is None else valid.copy())
        with self._lock:
            return self._tiles.get(key) or self._tiles.put(key, pixels)


class RememberedSource(Source):
    def __init__(self, source: Source, number: int, cache: TileCache) -> None:
        self._source, self._number, self._cache = source, number, cache
        self.name, self.stem, self.info = source.name, source.stem, source.info

    def read_tile(self, level: int, row: int, column: int) -> Pixels:
        return self._fetch(self._source.read_tile, False, level, row, column)

    def read_tile_with_gaps(self, level: int, row: int, column: int) -> Pixels:
        return self._fetch(self._source.read_tile_with_gaps, True, level, row, column)

    def fingerprint(self) -> str:
        return self._source.fingerprint()

    def _fetch(self, read: Callable[..., Pixels], gaps: bool, *place: int) -> Pixels:
        return self._cache.fetch((self._number, gaps, *place), lambda: read(*place))
