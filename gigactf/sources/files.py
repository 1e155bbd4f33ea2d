"""A source that lives in files, and travels to other processes as their paths."""

from __future__ import annotations

import hashlib
import os
import re
from functools import lru_cache
from typing import Any

from gigactf import storage
from gigactf.errors import ImageError
from gigactf.sources.formats import open_reader
from gigactf.sources.options import Options
from gigactf.sources.paths import ZARR_FILES, is_group, is_plain_folder, mosaic_files, sidecars, stem_of
from gigactf.sources.reader import Reader, opening
from gigactf.sources.stored import StoredSource

Location = str | tuple[str, ...]  # a file or a folder, or the files of a mosaic or of a stack of bands

SAMPLE_BYTES = 4096
SMALL_FILE = 1 << 20


class FileSource(StoredSource):
    def __init__(self, location: Location, options: Options, expected: str | None = None) -> None:
        first = location if isinstance(location, str) else location[0]
        more = "" if isinstance(location, str) else f" and {len(location) - 1} more"
        super().__init__(storage.public(first) + more, stem_of(first) if not more else _shared_stem(location), options)
        self._location = location
        self._opened_as = expected  # the fingerprint of the files whose headers were read

    def with_options(self, options: Options) -> FileSource:
        return FileSource(self._location, options)

    def fingerprint(self) -> str:
        return self._fingerprint(self.open().reader)

    def recipe(self) -> dict[str, Any]:
        where = self._location
        image = storage.public(where) if isinstance(where, str) else [storage.public(path) for path in where]
        stack = {"stack": [storage.public(path) for path in self.options.stack]} if self.options.stack else {}
        return {"image": image, **self.options.stated(), **stack}

    def _fingerprint(self, reader: Reader) -> str:
        digest = hashlib.sha256(repr((*self.options.token(), *sorted(reader.header.rules))).encode())
        own = [self._location] if isinstance(self._location, str) else self._location
        with opening(self.name):
            paths = [path for path in own if not is_group(path)]
            if is_plain_folder(own[0]):
                paths += mosaic_files(own[0])  # anew, to notice a file that was added
            for layer in self.options.stack or ():
                paths += mosaic_files(layer) if is_plain_folder(layer) else [] if is_group(layer) else [layer]
            paths = [path for path in paths if not os.path.isdir(path)]  # a reader lists the files of its folder
            paths += reader.other_files()
        for file in dict.fromkeys(file for path in paths for file in (path, *sidecars(path))):
            with opening(file):
                digest.update(_identity(file))
        return digest.hexdigest()[:32]

    def _open_reader(self) -> Reader:
        reader = open_reader(self._location, self.options)
        found = self._fingerprint(reader)
        if self._opened_as not in (None, found):
            raise ImageError(f"{self.name}: it changed during the run, or differs between machines; run again")
        self._opened_as = found
        return reader

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._location, self.options, self._opened_as)


@lru_cache(maxsize=32)
def _restore(location: Location, options: Options, fingerprint: str | None) -> FileSource:
    """Each task brings its own pickle of the source; they share one parsed header."""
    return FileSource(location, options, fingerprint)


def _identity(path: str) -> bytes:
    """Size and time alone do not tell files apart: archives and copies give many files the same."""
    stamp, size = storage.stamp(path), storage.size_of(path)
    if storage.is_remote(path):
        spans = [(start, SAMPLE_BYTES) for start in sorted({0, size // 2})]
        if storage.name_of(path) in ZARR_FILES:  # a store of whole chunks needs no server that knows ranges
            whole = storage.read_bytes(path)
            return b"".join([stamp.encode(), *(whole[start : start + count] for start, count in spans)])
    elif size <= SMALL_FILE:
        spans = [(0, size)]
    else:
        spans = [((size - SAMPLE_BYTES) * step // 15, SAMPLE_BYTES) for step in range(16)]
    return b"".join([stamp.encode(), *(storage.read_range(path, *span) for span in spans if size)])


def _shared_stem(paths: Location) -> str:
    """For example "scene" for scene_B2.tif and scene_B3.tif."""
    stems = [stem_of(path) for path in paths]
    match = re.match(r"(.+)[_\-. ]", os.path.commonprefix(stems))  # noqa: RUF071 - names, not paths
    return match[1] if match else stems[0]
