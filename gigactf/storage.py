"""Files on a disk or at a URL. Paths are strings; a write appears whole or not at all."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any
from urllib.parse import urlsplit

from gigactf.errors import StoreError

PathLike = str | os.PathLike[str]

PARTIAL = ".gigactf-partial"
REMOTE = ("s3://", "http://", "https://")


def is_remote(path: str) -> bool:
    return path.startswith(REMOTE)


def locate(path: PathLike) -> str:
    """The path in a form that means the same in another process."""
    path = os.fspath(path)
    return path.rstrip("/") if is_remote(path) else os.path.abspath(path)


def public(text: str) -> str:
    """The text without the passwords and query strings of its URLs, which may hold credentials."""
    text = re.sub(r"(\b(?:s3|https?)://)[^/\s]*@", r"\1", text)
    return re.sub(r"(\b(?:s3|https?)://[^?\s]*)\?\S*?(?=:?(?:\s|$))", r"\1", text)


def name_of(path: str) -> str:
    return os.path.basename((urlsplit(path).path if is_remote(path) else os.path.normpath(path)).rstrip("/"))


def join(path: str, *names: str) -> str:
    return "/".join([path, *names]) if is_remote(path) else os.path.join(path, *names)


def _remote(path: str) -> Any:
    import fsspec

    try:
        # Other processes write beside us, so a remembered listing would be wrong.
        return fsspec.filesystem(urlsplit(path).scheme, use_listings_cache=False)
    except ImportError:
        raise StoreError(f"{public(path)}: S3 needs the s3fs package; install it with 'pip install s3fs'") from None


def exists(path: str) -> bool:
    return bool(_remote(path).exists(path)) if is_remote(path) else os.path.exists(path)


def is_folder(path: str) -> bool:
    if is_remote(path):
        return path.startswith("s3://") and bool(_remote(path).isdir(path))
    return os.path.isdir(path)


def list_folder(path: str) -> list[str]:
    """The sorted names in a folder; none if it does not exist."""
    try:
        if is_remote(path):
            return sorted(entry.rstrip("/").rsplit("/", 1)[-1] for entry in _remote(path).ls(path, detail=False))
        return sorted(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        return []


def stamp(path: str) -> str:
    """Text that changes when the file does."""
    if is_remote(path):
        info = _remote(path).info(path)
        return " ".join(str(info.get(key)) for key in ("size", "ETag", "Last-Modified"))
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns}"


def size_of(path: str) -> int:
    return int(_remote(path).info(path)["size"]) if is_remote(path) else os.path.getsize(path)


def open_file(path: str) -> IO[bytes]:
    """A seekable file; a remote one fetches only the ranges that are read."""
    if is_remote(path):
        return _remote(path).open(path, "rb", block_size=1 << 16)
    return open(path, "rb")


def read_bytes(path: str) -> bytes:
    if is_remote(path):
        return _remote(path).cat_file(path)
    with open(path, "rb") as file:
        return file.read()


def read_range(path: str, start: int, size: int) -> bytes:
    """Up to `size` bytes from `start`; safe from any thread."""
    if is_remote(path):
        return _remote(path).cat_file(path, start, start + size)
    with open(path, "rb", buffering=0) as file:
        file.seek(start)
        return file.read(size)


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """Give a local scratch path, and move what was written there to `path` if all went well."""
    folder = tempfile.gettempdir() if is_remote(path) else os.path.dirname(os.path.abspath(path))
    scratch = os.path.join(folder, f".{uuid.uuid4().hex}{PARTIAL}{os.path.splitext(path)[1]}")
    try:
        os.makedirs(folder, exist_ok=True)
        yield scratch
        if is_remote(path):
            _remote(path).put_file(scratch, path)
        else:
            os.replace(scratch, path)
    except OSError as error:
        raise StoreError(f"{public(path)}: cannot write it ({error.strerror or error})") from None
    finally:
        with suppress(OSError):
            os.remove(scratch)


def write_bytes(path: str, *parts: bytes) -> None:
    with replacing(path) as scratch, open(scratch, "wb") as file:
        file.writelines(parts)


def remove(path: str) -> None:
    """Delete one file, if it is there."""
    with suppress(FileNotFoundError):
        if is_remote(path):
            _remote(path).rm_file(path)
        else:
            os.remove(path)
