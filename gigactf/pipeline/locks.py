"""Keep two runs out of one folder. The system drops a lock when its process dies, so none is ever stale."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from gigactf import storage
from gigactf.archive import digest
from gigactf.errors import StoreError

PARTS = re.compile(r"\.lock-\d+-of-(\d+)")
PATIENCE = 1.0  # seconds: a run that only checks whether a lock is held, holds it for a moment


def _home(folder: str) -> str:
    """An object store has no locks, so there only this user's runs on this machine see each other."""
    if not storage.is_remote(folder):
        return folder
    return os.path.join(tempfile.gettempdir(), f"gigactf-{digest(os.path.expanduser('~'), folder)}")


@contextmanager
def _held(folder: str, name: str) -> Iterator[None]:
    path = os.path.join(_home(folder), name)
    lock = FileLock(path, timeout=PATIENCE)
    try:
        lock.acquire()
    except Timeout:
        raise StoreError(
            f"{storage.public(folder)}: another run is writing there; wait for it, or use another folder"
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # zarr warns of any other file in a group
            os.remove(path)
        lock.release()


def _check_free(folder: str, parts: int | None = None) -> None:
    """Refuse if a run holds the folder, unless it is one of so many parts."""
    with suppress(PermissionError):
        for name in storage.list_folder(_home(folder)):
            if (match := PARTS.fullmatch(name)) and int(match[1]) != parts:
                with _held(folder, name):
                    pass


@contextmanager
def exclusive(folder: str, part: tuple[int, int] = (1, 1), stems: Sequence[str] = ()) -> Iterator[None]:
    """Hold a folder and its results `stems`, as part I of N. Only the other parts of the same N may run beside it.

    An OSError inside the block is reported as the folder's.
    """
    with storage.trying(folder, "write there"):
        os.makedirs(_home(folder), exist_ok=True)
        # Each run locks first and looks second, so of two that start together at least one sees the other.
        with _held(folder, f".lock-{part[0]}-of-{part[1]}"):
            _check_free(folder, part[1])
            for stem in stems:
                _check_free(storage.join(folder, stem))
            yield


@contextmanager
def exclusive_result(path: str) -> Iterator[None]:
    """Hold OUT/STEM by itself, unless a run holds OUT."""
    out = path.rpartition("/")[0] if storage.is_remote(path) else os.path.dirname(path)
    with exclusive(path):
        _check_free(out)
        yield


@contextmanager
def in_turn(folder: str) -> Iterator[None]:
    """Wait to be the only part that writes the report of a folder that it holds."""
    with FileLock(os.path.join(_home(folder), ".lock-report")):
        yield
