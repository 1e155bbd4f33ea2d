"""Keep two runs out of one folder. The system drops a lock when its process dies, so none is ever stale."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from gigactf import storage
from gigactf.archive import digest
from gigactf.errors import StoreError

PARTS = re.compile(r"\.lock-\d+-of-(\d+)")


def _home(folder: str) -> str:
    """An object store has no locks, so there only the runs of this machine see each other."""
    return os.path.join(tempfile.gettempdir(), f"gigactf-{digest(folder)}") if storage.is_remote(folder) else folder


@contextmanager
def _held(folder: str, name: str, wait: bool) -> Iterator[None]:
    lock = FileLock(os.path.join(_home(folder), name), timeout=-1 if wait else 0)
    try:
        os.makedirs(_home(folder), exist_ok=True)
        lock.acquire()
    except Timeout:
        raise StoreError(
            f"{storage.public(folder)}: another run is writing there; wait for it, or use another folder"
        ) from None
    except OSError as error:
        raise StoreError(
            f"{storage.public(folder)}: cannot write there ({error.strerror or error}); use another folder"
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def exclusive(folder: str, part: tuple[int, int] = (1, 1)) -> Iterator[None]:
    """Hold a folder, or part I of N of its images. Only the other parts of the same N may run beside it."""
    with _held(folder, f".lock-{part[0]}-of-{part[1]}", wait=False):
        for name in storage.list_folder(_home(folder)):
            if (match := PARTS.fullmatch(name)) and int(match[1]) != part[1]:
                with _held(folder, name, wait=False):
                    pass
        yield


@contextmanager
def in_turn(folder: str) -> Iterator[None]:
    """Wait to be the only one that writes the folder's report."""
    with _held(folder, ".lock-report", wait=True):
        yield
