"""The folder of a project, in which every write is whole, durable, and inside it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from gigactf import storage
from gigactf.errors import StoreError

ANNOTATIONS, BACKUPS, MODEL, SETTINGS = NAMES = "annotations", "backups", "model.model", "project.json"
PATIENCE = 10  # seconds to wait for another session's write

Stamp = tuple[int, ...] | None


class ProjectFolder:
    def __init__(self, path: storage.PathLike) -> None:
        self.path = storage.locate(path)
        if storage.is_remote(self.path):
            raise StoreError(f"{storage.public(self.path)}: a project is a folder on this machine; name one")
        with storage.trying(self.path, "write there"):
            os.makedirs(self.path, exist_ok=True)
        self.guard = threading.RLock()  # of all that the project holds in memory
        self._lock = FileLock(os.path.join(self.path, ".lock-marks"), timeout=PATIENCE)

    def inside(self, *names: str) -> str:
        path = os.path.join(self.path, *names)
        if not os.path.realpath(path).startswith(os.path.join(os.path.realpath(self.path), "")):
            raise StoreError(f"{path}: it leads out of the project, where nothing is written; remove the link")
        return path

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Be the only thread, of all sessions on this folder, between reading a file and replacing it."""
        with self.guard, storage.trying(self.path, "write there"):
            try:
                held = self._lock.acquire()
            except Timeout:
                raise StoreError(f"{self.path}: another session is writing there; try again") from None
            with held:
                yield

    def write(self, data: bytes, *names: str) -> Stamp:
        """The stamp is taken before the file is in place, so that a change right after is seen as one."""
        with storage.replacing(self.inside(*names)) as scratch:
            with open(scratch, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            return stamp_of(scratch)


def stamp_of(path: str) -> Stamp:
    """None where there is no file. The inode tells apart replacements within one tick of the clock."""
    with storage.trying(path, "read it"):
        try:
            status = os.stat(path)
        except FileNotFoundError:
            return None
    return status.st_ino, status.st_size, status.st_mtime_ns
