"""The black border that clipping or reprojecting leaves around a map, when no tag says that it is no-data.

Only zeros that are connected to the image's edge count, so a black lake or shadow inside stays data. Connections are
traced from tile to tile on demand: opening reads the corners, and a tile without zeros costs one comparison.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

import numpy as np

from gigactf.grid import Window
from gigactf.sources.bands import holds_a_mask
from gigactf.sources.masked import Masked
from gigactf.sources.reader import MAX_TILE, Reader, in_all_bands
from gigactf.sources.retiled import Retiled

NOTE = "it states no no-data value, so the all-zero border at its edge is taken for no-data; --nodata none keeps it"
MIN_RUN = 8  # zeros in a row along the edge; fewer are dark pixels
CACHED_RIMS = 4096  # tiles, of up to 16 KiB each
STEPS = ((-1, 0), (1, 0), (0, -1), (0, 1))  # to the tile beyond each side; `side ^ 1` is the side that faces it

Patch = tuple[int, int, int]  # connected zeros within a tile: the tile's row and column, and their number there


def without_collar(reader: Reader, lazily: bool = False) -> Reader:
    """The same reader, unless it is a map with a collar. `lazily`, it looks only once zeros reach an edge."""
    header = reader.header
    if header.geo is None or header.nodata is not None or header.has_mask or header.palette is not None:
        return reader
    files, bands = reader.scene()
    if lazily:
        return _Collared(Retiled(reader), bands, cache(lambda: all(map(_has_zero_edge, files))))
    if not all(map(_has_zero_edge, files)):
        return reader
    if "alpha" in header.roles and holds_a_mask(reader, header.roles.index("alpha")):
        return reader
    return _Collared(Retiled(reader), bands)


def _has_zero_edge(reader: Reader) -> bool:
    """A scene that does not fill its rectangle leaves a corner free, so of a large image only those are read."""
    shape, _, tile = reader.header.levels[0]
    whole = Window.of(shape)
    corners = (Window.tile(y // tile[0], x // tile[1], *tile) for y in (0, shape[0] - 1) for x in (0, shape[1] - 1))
    for window in [whole] if whole.area <= MAX_TILE**2 else dict.fromkeys(corner.clip(whole) for corner in corners):
        try:
            data, valid = reader.read(0, window)
        except Exception:  # damage is reported, with its place, when that tile is read
            continue
        valid = in_all_bands(valid)
        for side, at_edge in enumerate(_sides_at_edge(window, shape)):
            zero = ~_sides(data)[side].any(axis=1) & (True if valid is None else _sides(valid)[side])
            if at_edge and np.convolve(zero, np.ones(MIN_RUN)).max() >= MIN_RUN:
                return True
    return False


def _sides(array: np.ndarray) -> tuple[np.ndarray, ...]:
    return array[0], array[-1], array[:, 0], array[:, -1]


def _sides_at_edge(window: Window, shape: tuple[int, int]) -> tuple[bool, ...]:
    return window.y0 == 0, window.y1 == shape[0], window.x0 == 0, window.x1 == shape[1]


class _Collared(Masked):
    def __init__(self, reader: Reader, bands: list[int], is_there: Callable[[], bool] | None = None) -> None:
        header = reader.header.marking("an all-zero border")
        header.notes += (NOTE if is_there is None else NOTE.replace("the all-zero", "any all-zero"),)
        header.rules |= {"collar"}
        super().__init__(reader, header)
        self._is_there = is_there
        self._levels = [_Flood(reader, level, bands) for level in range(len(header.levels))]

    def _valid(self, level: int, window: Window, data: np.ndarray) -> np.ndarray | None:
        flood, (shape, _, tile) = self._levels[level], self.header.levels[level]
        zero = flood.zeros(data)
        if not zero.any():
            return None
        valid = np.ones(window.shape, bool)
        for place in window.tiles(*tile):
            area = Window.tile(*place, *tile).clip(Window.of(shape))
            shared = area.clip(window)
            own = zero[shared.within(window)]
            if own.any():
                collar = flood.collar(*place, own if shared == area else None)
                valid[shared.within(window)] = ~collar[shared.within(area)]
        return None if valid.all() or (self._is_there and not self._is_there()) else valid


class _Flood:
    """Which zeros of one level reach its edge. Threads may repeat each other's work, and get the same answers."""

    def __init__(self, reader: Reader, level: int, bands: list[int]) -> None:
        self._reader, self._level, self._bands = reader, level, bands
        self._shape, _, self._tile = reader.header.levels[level]
        self._reaches: dict[Patch, bool] = {}
        self._rim = lru_cache(CACHED_RIMS)(lambda row, column: [s.copy() for s in _sides(self._patches(row, column))])

    def zeros(self, data: np.ndarray) -> np.ndarray:
        zero = data[..., self._bands[0]] == 0
        for band in self._bands[1:]:
            if zero.any():
                zero &= data[..., band] == 0
        return zero

    def collar(self, row: int, column: int, zero: np.ndarray | None) -> np.ndarray:
        patches = self._patches(row, column, zero)
        rim = _sides(patches)
        outside = np.zeros(patches.max() + 1, bool)
        for number in np.setdiff1d(np.concatenate(rim), 0).tolist():
            outside[number] = self._reaches_edge((row, column, number))
        return outside[patches]

    def _area(self, row: int, column: int) -> Window:
        return Window.tile(row, column, *self._tile).clip(Window.of(self._shape))

    def _patches(self, row: int, column: int, zero: np.ndarray | None = None) -> np.ndarray:
        """The number of each pixel's patch; 0 where it is not zero."""
        from scipy import ndimage

        if zero is None:
            zero = self.zeros(self._reader.read(self._level, self._area(row, column)).data)
        return zero.view(np.uint8) if zero.all() else ndimage.label(zero)[0]

    def _reaches_edge(self, start: Patch) -> bool:
        """Search from patch to patch, those nearest to the edge first."""
        seen, queue, reaches = {start}, [(0, start)], False
        while queue and not reaches:
            _, patch = heapq.heappop(queue)
            if patch in self._reaches:
                reaches = self._reaches[patch]
                break
            reaches = self._touches_edge(patch)
            for neighbour in set() if reaches else set(self._neighbours(patch)) - seen:
                seen.add(neighbour)
                y0, x0, y1, x1 = self._area(*neighbour[:2])
                heapq.heappush(queue, (min(y0, x0, self._shape[0] - y1, self._shape[1] - x1), neighbour))
        self._reaches.update(dict.fromkeys(seen, reaches))
        return reaches

    def _touches_edge(self, patch: Patch) -> bool:
        row, column, number = patch
        at_edge = _sides_at_edge(self._area(row, column), self._shape)
        return any(outer and number in side for outer, side in zip(at_edge, self._rim(row, column), strict=True))

    def _neighbours(self, patch: Patch) -> Iterator[Patch]:
        row, column, number = patch
        for side, (down, across) in enumerate(STEPS):
            touching = self._rim(row, column)[side] == number
            if touching.any():
                facing = self._rim(row + down, column + across)[side ^ 1]
                yield from ((row + down, column + across, n) for n in np.setdiff1d(facing[touching], 0).tolist())
