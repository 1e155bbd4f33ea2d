"""Tiles in batches, each of which is read by the task that works on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # like the builtin: results come in order
Read = Callable[[Sequence[Any]], Iterable[Any]]

BATCH = 128  # images a task


def batches(items: Sequence[Any], size: int = BATCH) -> list[Sequence[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@dataclass(frozen=True)
class Deferred:
    """Stands for the tiles that `read(items)` yields, and pickles as small as the items, which may be paths."""

    items: Sequence[Any]
    read: Read = iter

    @classmethod
    def of(cls, tiles: Iterable[Any]) -> Deferred:
        return tiles if isinstance(tiles, Deferred) else cls(list(tiles))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.read(self.items))

    def take(self, positions: Iterable[int]) -> Deferred:
        return Deferred([self.items[k] for k in positions], self.read)

    def batches(self) -> list[Deferred]:
        return [Deferred(items, self.read) for items in batches(self.items)]

    def through(self, function: Callable[[Any], Any]) -> Deferred:
        return Deferred(self.items, partial(_through, function, self.read))


def _through(function: Callable[[Any], Any], read: Read, items: Sequence[Any]) -> Iterator[Any]:
    return map(function, read(items))
