"""A mask whose own tiles are too large to decode for every window, such as a PNG, kept compressed in small ones."""

import zlib
from dataclasses import replace

import numpy as np

from gigactf.grid import Level, Window, ceil_div
from gigactf.sources.base import Pixels, Source

SIDE = 512
LARGE_TILE = 2048


def with_small_tiles(source: Source) -> Source:
    """Strips are repacked only where they are wide: a window needs a small part of each."""
    tile = np.minimum(source.info.levels[0].tile, source.shape)
    return _Packed(source) if tile.prod() > LARGE_TILE**2 or tile[1] > 2 * LARGE_TILE else source


class _Packed(Source):
    def __init__(self, source: Source) -> None:
        self.name, self.stem = source.name, source.stem
        self.info = replace(source.info, levels=(Level(source.shape, (1, 1), (SIDE, SIDE)),))
        self._fingerprint = source.fingerprint
        self._tiles: dict[Window, tuple[bytes, bytes | None]] = {}
        height, width = (SIDE * ceil_div(side, SIDE) for side in source.info.levels[0].tile)
        for piece in Window.of(source.shape).split(height, width):
            pixels = source.read(0, piece)
            for window in piece.split(SIDE, SIDE):
                data, valid = pixels.crop(window.within(piece))
                self._tiles[window] = _pack(data), None if valid is None else _pack(valid)

    def fingerprint(self) -> str:
        return self._fingerprint()

    def read_tile(self, level: int, row: int, column: int) -> Pixels:
        window = Window.tile(row, column, SIDE, SIDE).clip(Window.of(self.shape))
        data, valid = self._tiles[window]
        return Pixels(
            np.frombuffer(zlib.decompress(data), self.info.dtype).reshape(*window.shape, -1),
            None if valid is None else np.frombuffer(zlib.decompress(valid), bool).reshape(window.shape),
        )


def _pack(array: np.ndarray) -> bytes:
    return zlib.compress(array.tobytes(), 1)
