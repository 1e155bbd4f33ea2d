"""Arrays that are kept for later, up to a number of bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Cache(Generic[Key, Value]):
    """The value that was used longest ago goes first. Not for sharing between threads."""

    def __init__(self, limit: int, size_of: Callable[[Value], int]) -> None:
        self._limit, self._size_of, self._bytes = limit, size_of, 0
        self._values: OrderedDict[Key, Value] = OrderedDict()

    def get(self, key: Key) -> Value | None:
        value = self._values.get(key)
        if value is not None:
            self._values.move_to_end(key)
        return value

    def put(self, key: Key, value: Value) -> Value:
        """`key` must be new."""
        self._bytes += self._size_of(value)
        while self._bytes > self._limit and self._values:
            self._bytes -= self._size_of(self._values.popitem(last=False)[1])
        self._values[key] = value
        return value

    def drop(self, unwanted: Callable[[Key], bool]) -> None:
        for key in list(filter(unwanted, self._values)):
            self._bytes -= self._size_of(self._values.pop(key))
