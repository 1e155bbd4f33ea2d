"""Rectangle queries on a stored index, in a time that does not grow with the rectangle.

The arrays `by-columns` and `by-rows` give the count above and left of any point on a section's border. For another
point, that leaves only the cells between it and the nearest corner of its section.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gigactf import storage
from gigactf.errors import StoreError
from gigactf.grid import Window, ceil_div
from gigactf.index.store import read_header
from gigactf.shards import Shard, ShardedArray


class IntegralHistogram:
    """`cell` is the side of the cells in image pixels, `shape` is the image's, and `groups` the bins of each code."""

    def __init__(self, path: str) -> None:
        header = read_header(path)
        if header is None:
            raise StoreError(f"{storage.public(path)}: not an index; build one with 'gigactf index'")
        self.shape: tuple[int, int] = header["height"], header["width"]
        self.cell: float = header["cell"]
        self.groups: tuple[int, ...] = tuple(header["groups"])
        self._path, self._section = path, header["section"]
        self._cells = ShardedArray.open(storage.join(path, header["finest"]))
        rows, columns, bins = self._cells.shape
        down, across = ceil_div(rows, self._section), ceil_div(columns, self._section)
        sums = replace(self._cells, dtype="uint64", shard=(1, across), fill=0)
        # Entry (i, x): the cells of section rows 0 to i, in columns 0 to x.
        self._by_columns = replace(
            sums,
            path=storage.join(path, f"by-columns-{header['finest']}"),
            shape=(down, columns, bins),
            chunk=(1, self._section),
        )
        # Entry (y, j): the cells of section columns 0 to j, from the top of y's row of sections to y.
        self._by_rows = replace(
            sums,
            path=storage.join(path, f"by-rows-{header['finest']}"),
            shape=(rows, across, bins),
            chunk=(self._section, 1),
        )

    @classmethod
    def open(cls, store: storage.PathLike) -> IntegralHistogram:
        return cls(storage.locate(store))

    def query(self, y0: float, x0: float, y1: float, x1: float) -> np.ndarray:
        """The exact int64 count of each bin over the valid pixels of rows `y0:y1` and columns `x0:x1`.

        The bounds are image pixels, on the cell grid or on the image's edge.
        """
        bounds = Window(*(self._to_cells(value, axis % 2) for axis, value in enumerate((y0, x0, y1, x1))))
        if bounds.y0 > bounds.y1 or bounds.x0 > bounds.x1:
            raise ValueError(f"the rectangle {y0, x0, y1, x1} ends before it starts; the order is y0, x0, y1, x1")
        if max(bounds.shape) <= self._section // 2:
            return self._add(bounds)[:-1]
        top, left, bottom, right = bounds
        return (
            self._corner(bottom, right)
            - self._corner(top, right)
            - self._corner(bottom, left)
            + self._corner(top, left)
        )[:-1]

    @property
    def section_rows(self) -> int:
        return self._by_columns.shape[0]

    def sum_row(self, row: int) -> np.ndarray:
        """Store `by-rows` for one row of sections of a complete index, and return the sum of each of its columns."""
        side, (height, width, bins) = self._section, self._cells.shape
        by_column = np.zeros((width, bins), np.uint32)
        running = np.zeros((min(side, height - row * side), bins), np.uint64)
        with self._by_rows.shard_of(row, 0).writing() as writer:
            for column in range(self._by_rows.shape[1]):
                window = Window.tile(row, column, side, side).clip(Window(0, 0, height, width))
                for piece, counts in self._pieces(window):
                    running[piece.within(window)[0]] += counts.sum(1, dtype=np.uint32)
                    by_column[piece.slices[1]] += counts.sum(0, dtype=np.uint32)
                writer.put((row, column), running.cumsum(0)[:, None])
        return by_column

    def store_sums(self, rows: Iterable[np.ndarray]) -> None:
        """Complete the index from the results of `sum_row`, top to bottom."""
        running = np.zeros(self._by_columns.shape[1:], np.uint64)
        for row, by_column in enumerate(rows):
            running += by_column.cumsum(0, dtype=np.uint64)
            with self._by_columns.shard_of(row, 0).writing() as writer:
                for column, start in enumerate(range(0, len(running), self._section)):
                    writer.put((row, column), running[None, start : start + self._section])
        self._by_columns.create()
        self._by_rows.create()

    def _to_cells(self, value: float, axis: int) -> int:
        if value == self.shape[axis]:
            return self._cells.shape[axis]
        cells = round(value / self.cell)
        if not 0 <= value <= self.shape[axis] or abs(cells * self.cell - value) > 0.5:
            raise ValueError(f"{value} is not a multiple of the cell size {self.cell} between 0 and {self.shape[axis]}")
        return cells

    def _corner(self, y: int, x: int) -> np.ndarray:
        """The counts above and left of a point."""
        v, u = (
            min(round(p / self._section) * self._section, n) for p, n in zip((y, x), self._cells.shape, strict=False)
        )
        between = self._add(Window(min(y, v), min(x, u), max(y, v), max(x, u))) * (1 if (y < v) == (x < u) else -1)
        return self._on_row_border(v, x) + self._on_column_border(y, u) - self._on_row_border(v, u) + between

    def _on_row_border(self, y: int, x: int) -> np.ndarray:
        return self._entry(self._by_columns, ceil_div(y, self._section) - 1, x - 1)

    def _on_column_border(self, y: int, x: int) -> np.ndarray:
        above = self._entry(self._by_columns, (y - 1) // self._section - 1, x - 1)
        return above + self._entry(self._by_rows, y - 1, ceil_div(x, self._section) - 1)

    def _entry(self, array: ShardedArray, y: int, x: int) -> np.ndarray:
        if min(y, x) < 0:
            return np.zeros(array.shape[2], np.int64)
        place = y // array.chunk[0], x // array.chunk[1]
        return self._chunk(array.shard_of(*place), place)[y % array.chunk[0], x % array.chunk[1]].astype(np.int64)

    def _add(self, window: Window) -> np.ndarray:
        total = np.zeros(self._cells.shape[2], np.int64)
        for _, counts in self._pieces(window):
            total += counts.sum(0, dtype=np.uint32).sum(0, dtype=np.int64)
        return total

    def _pieces(self, window: Window) -> Iterable[tuple[Window, np.ndarray]]:
        side = self._cells.chunk[0]
        for section in window.split(self._section, self._section):
            shard = self._cells.shard_of(section.y0 // side, section.x0 // side)
            for piece in section.split(side, side):
                place = piece.y0 // side, piece.x0 // side
                yield piece, self._chunk(shard, place)[piece.within(Window.tile(*place, side, side))]

    def _chunk(self, shard: Shard, place: tuple[int, int]) -> np.ndarray:
        chunk = shard.get(place)
        if chunk is None:
            problem = "damaged" if place in shard else "not computed"
            raise StoreError(f"{storage.public(self._path)}: part of it is {problem}; complete it with 'gigactf index'")
        return chunk
