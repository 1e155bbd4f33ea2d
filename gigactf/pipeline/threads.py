"""A thread pool that Ctrl-C stops. Python delivers it to the main thread alone, which then waits for the others."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any


class Threads(ThreadPoolExecutor):
    """An exception that leaves its `with` block interrupts the running calls, and waits while they tidy up."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._busy: set[int] = set()
        self._guard, self._stopped = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        def call() -> Any:
            try:
                with self._guard:
                    if self._stopped:
                        raise CancelledError
                    self._busy.add(threading.get_ident())
                return function(*arguments, **options)
            finally:
                with self._guard:
                    self._busy.discard(threading.get_ident())

        return super().submit(call)

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        with self._guard:
            self._stopped = kind is not None
            for thread in self._busy if self._stopped else ():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
        self.shutdown()
