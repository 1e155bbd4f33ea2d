"""The one rule for what may be replaced: a file that bears our mark, and whose checksum shows it unchanged.

The checksum is a seal inside the file where its format has a place for one, and else a hidden file beside it.
"""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from gigactf import storage
from gigactf.errors import StoreError

SEAL = "gigactf export crc32=........"  # a writer puts this near the start; the dots become the checksum of the rest
HEAD = 1 << 17  # bytes in which the mark and the seal lie
GZIP = b"\x1f\x8b"
# What file managers leave in a folder that was only looked at.
LITTER = re.compile(r"\.DS_Store|\._.*|\.directory|Thumbs\.db|desktop\.ini", re.IGNORECASE)


class OccupiedError(StoreError):
    """A refusal to write where something is that is to be kept."""


class Kind(NamedTuple):
    """The files that one command writes."""

    mark: bytes  # a regular expression, found near the start
    sealed: bool = False  # whether it holds SEAL
    looks_unchanged: Callable[[str], bool] = lambda path: True  # asked only where there is no checksum
    header: str | None = None  # for a folder: the file in it that has the mark and the seal


class Claim(Enum):
    """Whose a path is, in the words of a refusal."""

    OURS = "it is free, or as gigactf wrote it"
    EDITED = "it was edited after gigactf wrote it"
    FOREIGN = "gigactf did not write it"


# A zarr array of `shards`, whose chunks have checksums of their own.
ARRAY = Kind(rb'"stamp": "', header="zarr.json")


def claim_on(path: str, kind: Kind) -> Claim:
    """Where there is nothing, or only an empty file or folder, nothing can be lost, so it is ours."""
    if not storage.exists(path):
        return Claim.OURS
    if storage.is_folder(path) != (kind.header is not None):
        return Claim.FOREIGN
    if not (entries(path) if kind.header else storage.size_of(path)):
        return Claim.OURS
    file = storage.join(path, kind.header) if kind.header else path
    head = storage.read_range(file, 0, HEAD) if storage.exists(file) else b""
    if not re.search(kind.mark, head + _unzipped(head)):
        return Claim.FOREIGN
    if kind.sealed and (seal := _find_seal(head)):
        unchanged = seal[0].endswith(_checksum(path, kind, seal.end()))
    elif not kind.sealed and (recorded := _recorded(path)):
        unchanged = _checksum(path, kind) in recorded
    else:
        unchanged = kind.looks_unchanged(path)
    return Claim.OURS if unchanged else Claim.EDITED


def check(path: str, kind: Kind, advice: str = "move it, or use another folder") -> None:
    """Refuse unless `path` may be replaced by a file of this kind."""
    with storage.trying(path, "read it"):
        claim = claim_on(path, kind)
    if claim is not Claim.OURS:
        raise OccupiedError(f"{storage.public(path)}: {claim.value}; {advice}")


@contextmanager
def writing(path: str, kind: Kind) -> Iterator[str]:
    """As `storage.replacing`, and keep the checksum by which the file is later known to be unchanged."""
    with storage.replacing(path) as scratch:
        yield scratch
        if kind.sealed:
            seal(scratch, kind)
        else:
            # The one before stays, for the file that is still there if this process dies next.
            checksums = [*_recorded(path)[-1:], _checksum(scratch, kind)]
            storage.write_bytes(_record_of(path), b"\n".join(dict.fromkeys(checksums)), b"\n")


def seal(path: str, kind: Kind) -> None:
    """Fill in the SEAL of a local file or folder that is complete."""
    with open(os.path.join(path, kind.header) if kind.header else path, "r+b") as file:
        found = _find_seal(file.read(HEAD))
        if found is None:
            raise OSError("it came out incomplete")
        checksum = _checksum(path, kind, found.end())
        file.seek(found.end() - len(checksum))
        file.write(checksum)


def remove(path: str) -> None:
    """Delete a file of ours, and the checksum beside it."""
    storage.remove(path)
    storage.remove(_record_of(path))


def entries(folder: str) -> list[str]:
    """The names in a folder, without those that a file manager made."""
    return [name for name in storage.list_folder(folder) if not LITTER.fullmatch(name)]


def _record_of(path: str) -> str:
    return storage.join(os.path.dirname(path), f".{os.path.basename(path)}.gigactf")


def _recorded(path: str) -> list[bytes]:
    try:
        return storage.read_bytes(_record_of(path)).split()
    except FileNotFoundError:
        return []


def _find_seal(head: bytes) -> re.Match[bytes] | None:
    return re.search(SEAL.encode(), head)


def _unzipped(head: bytes) -> bytes:
    with suppress(zlib.error):
        if head.startswith(GZIP):
            return zlib.decompressobj(31).decompress(head, HEAD)
    return b""


def _checksum(path: str, kind: Kind, start: int = 0) -> bytes:
    """Of a file from `start`. That of a local folder goes on from its header through all its other files."""
    if kind.header is None:
        return b"%08x" % _crc(path, start, 0)
    value = _crc(os.path.join(path, kind.header), start, 0)
    for name in sorted(file.relative_to(path).as_posix() for file in Path(path).rglob("*") if file.is_file()):
        if name != kind.header and not LITTER.fullmatch(os.path.basename(name)):
            value = _crc(os.path.join(path, name), 0, zlib.crc32(os.fsencode(name), value))
    return b"%08x" % value


def _crc(path: str, start: int, value: int) -> int:
    with storage.open_file(path) as file:
        file.seek(start)
        while data := file.read(1 << 22):
            value = zlib.crc32(data, value)
    return value
