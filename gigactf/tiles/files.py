"""Finding the tiles in a folder, and in the class folders of one."""

from __future__ import annotations

import os
from typing import NamedTuple

from gigactf import storage
from gigactf.annotations.text import listing
from gigactf.errors import ImageError, LabelError
from gigactf.results.folder import RUN
from gigactf.sources import find_images

JUNK = (".", "__MACOSX", "@eaDir", "features.zarr")  # what archivers, file servers and our own labelling add


class Found(NamedTuple):
    tiles: list[str]
    strays: list[str]


def find_tiles(folder: str, above: tuple[str, ...] = ()) -> Found:
    """The images in a folder and below it, and the other files. Results of labelling are passed over."""
    real = folder if storage.is_remote(folder) else os.path.realpath(folder)
    names = _visible(folder)
    if real in above or RUN in names:
        return Found([], [])
    found = Found([path for path in find_images(folder) if not storage.name_of(path).startswith(JUNK)], [])
    for path in sorted({storage.join(folder, name) for name in names} - set(found.tiles)):
        tiles, strays = find_tiles(path, (*above, real)) if storage.is_folder(path) else ([], [path])
        found.tiles.extend(tiles)
        found.strays.extend(strays)
    return found


def find_classes(folder: str) -> tuple[dict[str, list[str]], list[str]]:
    """The tiles of each FOLDER/CLASS by its name, and notes on what else is there."""
    name = storage.public(folder)
    if not storage.is_folder(folder):
        problem = "it is a file; give its labels too, or" if storage.exists(folder) else "no such folder;"
        raise LabelError(f"{name}: {problem} name a folder with a folder of tiles for each class")
    paths = [storage.join(folder, entry) for entry in _visible(folder)]
    classes = {storage.name_of(path): find_tiles(path) for path in paths if storage.is_folder(path)}
    if not classes:
        raise LabelError(f"{name}: it has no class folders; put the tiles in FOLDER/CLASS/, or give their labels too")
    strays = [path for path in paths if storage.name_of(path) not in classes]
    strays += [path for found in classes.values() for path in found.strays]
    note = f"Left out what is not an image in a class folder: {listing(map(storage.name_of, strays), 3)}."
    return {key: found.tiles for key, found in classes.items()}, [note] if strays else []


def _visible(folder: str) -> list[str]:
    try:
        return [name for name in storage.list_folder(folder) if not name.startswith(JUNK)]
    except OSError as error:
        raise ImageError(f"{storage.public(folder)}: cannot list it ({error.strerror or error})") from None
