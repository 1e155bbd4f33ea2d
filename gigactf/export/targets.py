"""What an output may replace."""

import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gigactf import storage
from gigactf.errors import StoreError
from gigactf.results import folder, report
from gigactf.results.result import Result

MARK = "gigactf export"  # near the start of every export
# Shapes get edited in place, so their mark ends in a checksum of all that follows it.
UNSEALED = f"{MARK} crc32=........"
HEAD = 1 << 17  # bytes


def check_target(result: Result, path: str, overwrite: bool, mark: str = MARK, is_folder: bool = False) -> None:
    """Refuse, before any work, to write over anything but an earlier output, which holds `mark`."""
    try:
        problem = _input_at(result, path) or (
            _folder_problem(path) if is_folder else _file_problem(path, overwrite, mark)
        )
    except OSError as error:
        problem = f"cannot write it ({error.strerror or error}); choose another name"
    if problem:
        raise StoreError(f"{storage.public(path)}: {problem}")


@contextmanager
def sealing(path: str) -> Iterator[str]:
    """As `storage.replacing`, and fill in the checksum of UNSEALED. In a compressed file there is none to find."""
    with storage.replacing(path) as scratch:
        yield scratch
        if seal := _find_seal(storage.read_range(scratch, 0, HEAD)):
            checksum = _checksum(scratch, seal.end())
            with open(scratch, "r+b") as file:
                file.seek(seal.end() - len(checksum))
                file.write(checksum)


@contextmanager
def replacing_folder(path: str) -> Iterator[str]:
    """As `storage.replacing`, for a local folder."""
    path = os.path.realpath(path)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        work = tempfile.mkdtemp(storage.PARTIAL, ".", os.path.dirname(path))
        new, old = os.path.join(work, "new"), os.path.join(work, "old")
        try:
            yield new
            if os.path.exists(path):
                os.rename(path, old)
            os.rename(new, path)
        finally:
            if os.path.exists(old) and not os.path.exists(path):
                os.rename(old, path)
            shutil.rmtree(work, ignore_errors=True)
    except OSError as error:
        raise StoreError(f"{path}: cannot write it ({error.strerror or error})") from None


def _input_at(result: Result, path: str) -> str | None:
    images = (result.summary["source"] or {}).get("image", [])
    if any(_within(path, image) for image in ([images] if isinstance(images, str) else images)):
        return "it is the image that was labelled, or a part of it; choose another name"
    names = (*folder.FILES, folder.RUN, folder.OWN_INDEX, *(f"{array}.zarr" for array in folder.ARRAYS))
    own = [storage.join(result.path, name) for name in names]
    own += [storage.join(os.path.dirname(result.path), name) for name in report.FILES]
    if any(_within(path, other) for other in own):
        return "it is one of the result's own files; choose another name"
    return None


def _within(path: str, outer: str) -> bool:
    if storage.is_remote(path) or storage.is_remote(outer):
        return f"{path}/".startswith(f"{outer}/")
    if os.path.exists(path) and os.path.exists(outer) and os.path.samefile(path, outer):
        return True
    return Path(path).resolve().is_relative_to(Path(outer).resolve())


def _file_problem(path: str, overwrite: bool, mark: str) -> str | None:
    if not storage.exists(path):
        return None
    if storage.is_folder(path):
        return "it is a folder; name a file"
    if storage.exists(f"{path}-wal"):  # SQLite would apply that log to the new file
        return "it is open in another program; close it there, or choose another name"
    if overwrite or not storage.size_of(path) or _marked(path, mark):
        return None
    return "it exists, and was edited or not written by this command; choose another name, or add --overwrite"


def _folder_problem(path: str) -> str | None:
    if storage.is_remote(path):
        return "a folder cannot be replaced there in one step; write it to a disk, and copy it"
    if not os.path.exists(path) or (os.path.isdir(path) and not os.listdir(path)):
        return None
    meta = os.path.join(path, "zarr.json")
    if os.path.isfile(meta) and _marked(meta, MARK) and all(n.isdigit() or n == "zarr.json" for n in os.listdir(path)):
        return None
    return "it holds something that gigactf did not export; choose another name"


def _marked(path: str, mark: str) -> bool:
    head = storage.read_range(path, 0, HEAD)
    if head.startswith(b"\x1f\x8b"):
        try:
            head = zlib.decompressobj(31).decompress(head, HEAD)
        except zlib.error:
            return False
    elif (seal := _find_seal(head)) and not seal[0].endswith(_checksum(path, seal.end())):
        return False
    return mark.encode() in head


def _find_seal(head: bytes) -> re.Match[bytes] | None:
    return re.search(UNSEALED.encode(), head)


def _checksum(path: str, start: int) -> bytes:
    value = 0
    with storage.open_file(path) as file:
        file.seek(start)
        while data := file.read(1 << 22):
            value = zlib.crc32(data, value)
    return b"%08x" % value
