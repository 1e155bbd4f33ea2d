"""What an output may replace."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gigactf import ownership, storage
from gigactf.errors import StoreError
from gigactf.ownership import Claim, Kind, OccupiedError
from gigactf.results import folder, report
from gigactf.results.result import Result

MARK = b"gigactf export"
# Version 0.1.0 sealed no raster and no compressed file. Other programs do not compress with this header.
UNSEALED = (b"II", b"MM", ownership.GZIP + b"\x08\x08\0\0\0\0\0\xff")
FILE = Kind(MARK, sealed=True, looks_unchanged=lambda path: storage.read_range(path, 0, 16).startswith(UNSEALED))
# OME-Zarr, by the version of its specification.
FOLDERS = {"0.4": Kind(MARK, sealed=True, header=".zattrs"), "0.5": Kind(MARK, sealed=True, header="zarr.json")}
ZARR_FILES = (".zattrs", ".zgroup", "zarr.json")
# A Shapefile has no place for a seal. Its table's field names are the mark, and each part has a checksum beside it.
SHAPEFILE_TABLE = Kind(rb"(?s)\A.{32}class\0.{26}(class_id|rank|point)\0", looks_unchanged=lambda path: False)
SHAPEFILE_PART = SHAPEFILE_TABLE._replace(mark=b"")
SCRATCH = re.compile(rf"\.\w+{re.escape(storage.PARTIAL)}.*")
ABANDONED = 24 * 3600  # seconds after which no export can still be writing its scratch file


def check_target(result: Result | None, path: str, overwrite: bool, kind: Kind) -> None:
    """Refuse, before any work, to write over anything but an earlier output of this kind that is unchanged."""
    if result is not None:
        check_inputs(result, path)
    with storage.trying(path, "write it"):
        problem = _folder_problem(path) if kind.header else _file_problem(path)
    if problem:
        raise StoreError(f"{storage.public(path)}: {problem}")
    if not overwrite:
        ownership.check(path, _folder_kind(path) if kind.header else kind, "choose another name, or add --overwrite")


def check_inputs(result: Result, path: str) -> None:
    """Refuse to write over a result's image or its own files, which not even --overwrite does."""
    with storage.trying(path, "write it"):
        problem = _input_at(result, path)
    if problem:
        raise OccupiedError(f"{storage.public(path)}: {problem}")


def shapefile_parts(path: str) -> dict[str, Kind]:
    """The files of the Shapefile `path`, first the one that tells whose they are."""
    table, *others = (path[:-4] + ending for ending in (".dbf", ".shx", ".prj", ".cpg"))
    with storage.trying(table, "read it"):
        kind = SHAPEFILE_PART if storage.exists(table) else SHAPEFILE_TABLE  # whose mark no other part has
    return {table: SHAPEFILE_TABLE} | dict.fromkeys((path, *others), kind)


def sweep_beside(path: str) -> None:
    """Delete the scratch files that killed exports left in the folder of `path`."""
    with suppress(OSError):
        for entry in () if storage.is_remote(path) else list(os.scandir(os.path.dirname(path))):
            if SCRATCH.fullmatch(entry.name) and time.time() - entry.stat().st_mtime > ABANDONED:
                shutil.rmtree(entry) if entry.is_dir() else os.remove(entry)


@contextmanager
def scratch_folder(path: str) -> Iterator[str]:
    """A folder on the disk on which `storage.replacing` makes the scratch file of `path`."""
    with storage.trying(path, "write it"):
        beside = tempfile.gettempdir() if storage.is_remote(path) else os.path.dirname(path)
        os.makedirs(beside, exist_ok=True)
        with tempfile.TemporaryDirectory(storage.PARTIAL, ".", beside, ignore_cleanup_errors=True) as work:
            yield work


@contextmanager
def replacing_folder(path: str, kind: Kind) -> Iterator[str]:
    """As `ownership.writing`, for a local folder."""
    path = os.path.realpath(path)
    with scratch_folder(path) as work:
        new, old = os.path.join(work, "new"), os.path.join(work, "old")
        try:
            yield new
            ownership.seal(new, kind)
            if os.path.exists(path):
                os.rename(path, old)
            os.rename(new, path)
        finally:
            if os.path.exists(old) and not os.path.exists(path):
                os.rename(old, path)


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


def _file_problem(path: str) -> str | None:
    if not storage.exists(path):
        return None
    if storage.is_folder(path):
        return "it is a folder; name a file"
    if storage.exists(f"{path}-wal"):  # SQLite would apply that log to the new file
        return "it is open in another program; close it there, or choose another name"
    return None


def _folder_kind(path: str) -> Kind:
    """That of the folder which is there, since one version may replace the other."""
    return FOLDERS["0.4" if os.path.exists(os.path.join(path, ".zattrs")) else "0.5"]


def _folder_problem(path: str) -> str | None:
    """Not even --overwrite deletes a folder that may hold anything."""
    if storage.is_remote(path):
        return "a folder cannot be replaced there in one step; write it to a disk, and copy it"
    only_levels = all(name.isdigit() or name in ZARR_FILES for name in ownership.entries(path))
    if only_levels and ownership.claim_on(path, _folder_kind(path)) is not Claim.FOREIGN:
        return None
    return "it holds something that gigactf did not export; choose another name"
