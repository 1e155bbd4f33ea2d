"""Choose the reader for a file, by its content where that tells. Each library is imported only for its own files."""

from __future__ import annotations

from gigactf import storage
from gigactf.errors import ImageError
from gigactf.sources.paths import kind_of
from gigactf.sources.reader import Reader, opening


def is_one_image(folder: str) -> bool:
    return False


def open_reader(location: str | tuple[str, ...]) -> Reader:
    assert isinstance(location, str)
    with opening(location):
        kind = kind_of(storage.read_range(location, 0, 1024))
        if kind == "TIFF":
            from gigactf.sources.tiff import open_tiff

            return open_tiff(location)
        if kind:
            from gigactf.sources.pictures import PictureReader

            return PictureReader(location, kind)
    raise ImageError(f"{storage.public(location)}: not an image in a format that gigactf reads")
