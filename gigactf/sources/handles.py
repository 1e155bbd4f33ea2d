"""Open files, shared out one thread at a time, of which the whole process keeps only a few."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

MAX_IDLE = 64

_idle: deque[tuple[object, Any]] = deque()  # owner and handle, most recently used first
_lock = threading.Lock()
_orphaned: deque[object] = deque()


class Handles:
    """The handles of one file. They are opened on demand, and closed when those of other files crowd them out."""

    def __init__(self, open_handle: Callable[[], Any]) -> None:
        self._open = open_handle
        self._owner = object()
        weakref.finalize(self, _release, self._owner)

    def use(self, work: Callable[[Any], T]) -> T:
        handle = self._take()
        try:
            result = work(handle)
        except BaseException:
            handle.close()  # OpenSlide's stay broken after an error
            raise
        with _lock:
            _idle.appendleft((self._owner, handle))
            surplus = _idle.pop()[1] if len(_idle) > MAX_IDLE else None
        if surplus is not None:
            surplus.close()
        if _orphaned:
            _close_orphans()
        return result

    def _take(self) -> Any:
        with _lock:
            for index, (owner, handle) in enumerate(_idle):
                if owner is self._owner:
                    del _idle[index]
                    return handle
        return self._open()


def _release(owner: object) -> None:
    _orphaned.append(owner)
    _close_orphans()


def _close_orphans() -> None:
    # The garbage collector may call this in a thread that holds the lock; the next use then tidies up.
    if not _lock.acquire(blocking=False):
        return
    try:
        owners = {_orphaned.popleft() for _ in range(len(_orphaned))}
        unused = [handle for owner, handle in _idle if owner in owners]
        kept = [entry for entry in _idle if entry[0] not in owners]
        _idle.clear()
        _idle.extend(kept)
    finally:
        _lock.release()
    for handle in unused:
        handle.close()


def _forget() -> None:
    """A forked child would share file positions with its parent."""
    global _lock
    _lock = threading.Lock()
    _idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
