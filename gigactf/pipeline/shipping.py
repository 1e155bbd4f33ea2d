"""How a task gets to a Dask worker, and its result back.

Both travel as bytes. The scheduler thus spends no time on our objects, and a worker can be asked for its version of
gigactf before it has to understand any of them.
"""

from __future__ import annotations

import io
import pickle
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import cloudpickle
import numpy as np

from gigactf.errors import GigactfError
from gigactf.pipeline.executor import Task, attempt

LARGE_BYTES = 1 << 20

# Unpickling imports numba and its like, whose circular imports can fail if two threads start them at once.
_unpacking = threading.Lock()


class Packer(cloudpickle.Pickler):
    """Pickles a task without its large arrays: an image in memory is part of every task, but is sent once."""

    def __init__(self, task: Task) -> None:
        buffer = io.BytesIO()
        super().__init__(buffer)
        self.arrays: list[np.ndarray] = []
        self.dump(task)
        self.packed = buffer.getvalue()

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, np.ndarray) or value.nbytes < LARGE_BYTES:
            return None
        self.arrays.append(value)
        return len(self.arrays) - 1


class Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, arrays: Sequence[np.ndarray]) -> None:
        super().__init__(io.BytesIO(packed))
        self._arrays = arrays

    def persistent_load(self, number: int) -> np.ndarray:
        return self._arrays[number]


def entry(version: str) -> Callable[..., bytes | str | None]:
    """What a worker calls, with the arguments of `run` or as a mere check. It answers with text if it is unfit.

    An inner function is pickled as code and not by name, so it also runs where gigactf is missing.
    """

    def gigactf_task(*arguments: Any, dask_worker: Any = None) -> bytes | str | None:
        from distributed import get_worker

        worker = (dask_worker or get_worker()).address
        try:
            from gigactf.version import __version__

            if __version__ != version:
                return f"{worker} has gigactf {__version__}"
            if not arguments:
                return None
            from gigactf.pipeline.shipping import run

            return run(worker, *arguments)
        except ImportError as error:
            return f"{worker} cannot import gigactf or what it needs ({error})"

    return gigactf_task


def run(worker: str, packed: bytes, shared: bytes, arrays: Sequence[np.ndarray]) -> bytes:
    with _unpacking:
        task, common = Unpacker(packed, arrays).load(), _unpack_shared(shared)
    result = attempt(task, common)
    if isinstance(result, GigactfError):
        # The client has opened each input before, so a file that is missing here is missing only here.
        hint = "; a worker cannot see it, so use storage that all share" * str(result).endswith("no such file")
        result = type(result)(f"{result}{hint} (on the worker {worker})")
    return cloudpickle.dumps(result)


@lru_cache(maxsize=1)
def _unpack_shared(shared: bytes) -> Any:
    """The tasks of a run use one model, as they do on threads."""
    return pickle.loads(shared)
