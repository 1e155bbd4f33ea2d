"""Zip archives of shapes, unpacked within limits."""

import lzma
import os
import shutil
import zlib
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile

from gigactf import storage
from gigactf.annotations.endings import SHAPEFILE_PARTS, VECTOR_ENDINGS, ZIP_ENDINGS
from gigactf.annotations.text import refusal, unreadable

MAX_BYTES = 1 << 30
MAX_FILES = 2000

_UNREADABLE = (BadZipFile, EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zlib.error)


def unpack(path: str, folder: str) -> dict[str, str]:
    """The name of each file of shapes in the archive, and where in `folder` it now is.

    The copies get names of ours, so that no name in the archive can lead out of the folder.
    """
    stems: dict[str, int] = {}  # the parts of a Shapefile share theirs
    files = {}
    try:
        with storage.open_file(path) as file, ZipFile(file) as archive:
            members = [member for member in archive.infolist() if _is_wanted(member.filename)]
            # The library yields no more of a member than the size that it declares.
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                cause = f"is past the limit of {MAX_FILES:,} files or {MAX_BYTES >> 30} GB once unpacked"
                raise refusal(path, f"{cause}; unpack it, and give the file that you need")
            for member in members:
                stem, suffix = os.path.splitext(member.filename.lower())
                copy = os.path.join(folder, f"{stems.setdefault(stem, len(stems))}{suffix}")
                with archive.open(member) as packed, open(copy, "wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                if suffix not in SHAPEFILE_PARTS:
                    files[member.filename] = copy
    except _UNREADABLE as error:
        raise unreadable(path, error) from None
    return files


def _is_wanted(member: str) -> bool:
    """Not macOS's hidden files, a GIS's metadata, or another archive."""
    name = PurePosixPath(member.lower()).name
    is_clutter = name.startswith(".") or name.endswith((".shp.xml", ".aux.xml", *ZIP_ENDINGS))
    return member.lower().endswith(VECTOR_ENDINGS + SHAPEFILE_PARTS) and not is_clutter
