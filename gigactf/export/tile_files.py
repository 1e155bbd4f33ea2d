"""Write the coordinates of tiles as HDF5, for TRIDENT and CLAM, or as CSV."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from gigactf import ownership, storage
from gigactf.export.targets import FILE
from gigactf.export.tiling import Tiling, magnification
from gigactf.results.result import Result
from gigactf.results.tables import table_kind, write_csv

COLUMNS = ("image", "x", "y", "side", "share")
TABLE = table_kind(COLUMNS)
USER_BLOCK = 512  # bytes before the HDF5 data, which the format leaves to the writer
CHUNK = 4096  # tiles

Rows = Iterator[tuple[np.ndarray, np.ndarray]]


def write_tile_table(path: str, result: Result, tiling: Tiling, rows: Rows) -> int:
    stem, count = storage.name_of(result.path), 0

    def cells() -> Iterator[tuple[Any, ...]]:
        nonlocal count
        for corners, shares in rows:
            count += len(shares)
            for (x, y), share in zip(corners.tolist(), shares.tolist(), strict=True):
                yield stem, x, y, tiling.side, share

    write_csv(path, COLUMNS, cells())
    return count


def write_h5(path: str, attributes: dict[str, Any], rows: Rows) -> int:
    import h5py

    # Through a Python file, a full disk is an ordinary OSError.
    with ownership.writing(path, FILE) as scratch, open(scratch, "w+b") as plain:
        with h5py.File(plain, "w", userblock_size=USER_BLOCK) as file:
            coords = file.create_dataset("coords", (0, 2), np.int64, maxshape=(None, 2), chunks=(CHUNK, 2))
            coords.attrs.update(attributes)
            for corners, _ in rows:
                coords.resize(len(coords) + len(corners), 0)
                coords[len(coords) - len(corners) :] = corners
            count = len(coords)
        plain.seek(0)
        plain.write(ownership.SEAL.encode())
    return count


def h5_attributes(result: Result, tiling: Tiling, clam: bool) -> tuple[dict[str, Any], list[str]]:
    """What TRIDENT and CLAM read beside the coordinates, and notes on which of them the file cannot serve.

    To TRIDENT, `patch_size` is at the wanted scale; to CLAM, it is at the stored level `patch_level`. The two agree
    only where a level has that scale, and else `clam` chooses.
    """
    sides = [round(tiling.side / downsample) for downsample in _level_downsamples(result)]
    level = max((level for level, side in enumerate(sides) if side >= tiling.size), default=0)
    size, notes = sides[level] if clam else tiling.size, []
    attributes: dict[str, Any] = {
        "name": storage.name_of(result.path).encode(errors="replace").decode(),
        "patch_size": size,
        "patch_size_level0": tiling.side,
        "overlap": round(tiling.overlap * size / tiling.size),
        "level0_width": result.image_shape[1],
        "level0_height": result.image_shape[0],
    }
    if size == sides[level]:
        attributes["patch_level"] = level
    else:
        notes.append("No level of the slide is known to have this scale, so CLAM needs a file written with --clam.")
    if size != tiling.size:
        notes.append(f"CLAM reads {size} px at level {level}; give it --target_patch_size {tiling.size}.")
    if own := magnification(result):
        target = own * size / tiling.side
        attributes |= {"level0_magnification": own, "target_magnification": target if target % 1 else int(target)}
    else:
        notes.append("The image has no known magnification, so the file states none.")
    return attributes, notes


def _level_downsamples(result: Result) -> tuple[float, ...]:
    """As OpenSlide numbers them, since CLAM reads through it. Level 0 alone if the slide is not at hand."""
    import openslide

    image = (result.summary["source"] or {}).get("image")
    if isinstance(image, str) and os.path.isfile(image):
        with suppress(openslide.OpenSlideError, OSError), openslide.OpenSlide(image) as slide:
            if slide.dimensions == result.image_shape[::-1]:
                return slide.level_downsamples
    return (1.0,)
