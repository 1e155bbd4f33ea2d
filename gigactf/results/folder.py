"""The folder of one image's result: whose it is, its zarr arrays, and its summary."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from gigactf import ownership, storage
from gigactf.errors import StoreError
from gigactf.grid import Window
from gigactf.ownership import OccupiedError
from gigactf.shards import ShardedArray, read_json, sweep, write_json

FORMAT, FORMAT_VERSION = "gigactf-result", 2
SUMMARY, RUN, LABELS_TIFF, OVERLAY = "summary.json", "run.json", "labels.tif", "overlay.jpg"
TABLE, GROUP = "tiles.csv", "zarr.json"
EDITED = "labels.edited-{}.tif"  # numbered from 1
PLANES = ("labels", "confidence", "stop_depth")
# The summary goes first: a folder without one is not a result.
FILES = (SUMMARY, LABELS_TIFF, f"{LABELS_TIFF}.aux.xml", OVERLAY, TABLE, GROUP)
PROBABILITIES = "probabilities"
ARRAYS = (*PLANES, PROBABILITIES, "features", "thumbnails")
OWN_INDEX = "index.zarr"


def read_summary(path: str) -> dict[str, Any] | None:
    """The summary of the finished result at `path`, if one is there."""
    summary = read_json(storage.join(path, SUMMARY))
    if summary is None or summary.get("format") != FORMAT:
        return None
    if summary["format_version"] > FORMAT_VERSION:
        raise StoreError(f"{storage.public(path)}: it has format version {summary['format_version']}; upgrade gigactf")
    return summary


def partial_in_words(summary: dict[str, Any]) -> str | None:
    """How a result falls short of the whole image at full depth, if it does."""
    settings, limits = summary.get("settings", {}), []
    if region := settings.get("region"):
        x, y, width, height = region
        if max(x, y) > 0 or x + width < summary["width"] or y + height < summary["height"]:
            limits.append(f"region {x},{y},{width},{height}")
    if settings.get("depth") is not None and settings["depth"] < summary["full_depth"]:
        limits.append(f"depth {settings['depth']} of {summary['full_depth']}")
    if within := summary.get("within"):
        limits.append(f"within {' or '.join(within['classes'])}")
    return " and ".join(limits) or None


def plane_path(folder: str, name: str) -> str:
    return storage.join(folder, f"{name}.zarr")


class LeafPlane(NamedTuple):
    """The layout of an array that has a value for each leaf and class."""

    labels_per_leaf: int  # along its side
    classes: int


@dataclass(frozen=True)
class ResultFolder:
    path: str
    fingerprint: str  # of the image, the model, the settings and the format
    shape: tuple[int, int]  # of the labels
    chunk: int
    block: tuple[int, int]  # in chunks: what one task writes
    dtype: str
    nodata: int
    names: tuple[str, ...] = PLANES
    partial: bool = False  # whether the run labels only a region, or ends the tree early
    probabilities: LeafPlane | None = None  # if they are kept

    @cached_property
    def planes(self) -> dict[str, ShardedArray]:
        planes = {}
        for name in self.names:
            dtype, fill = (self.dtype, self.nodata) if name == "labels" else ("uint8", 0)
            chunk = self.chunk, self.chunk
            planes[name] = ShardedArray(
                plane_path(self.path, name), self.shape, dtype, chunk, self.block, self.fingerprint, fill
            )
        if self.probabilities:
            side, classes = self.probabilities
            shape, chunk = (*Window.of(self.shape).reduced(side).shape, classes), (self.chunk // side,) * 2
            path = plane_path(self.path, PROBABILITIES)
            planes[PROBABILITIES] = replace(planes["confidence"], path=path, shape=shape, chunk=chunk)
        return planes

    def claim(self, image: str, image_fingerprint: str) -> None:
        """Make the folder this run's. An unfinished run of the same work stays; another result of the image goes."""
        name, run, entries = storage.public(self.path), self._run(), set(storage.list_folder(self.path))
        arrays = [array for array in (f"{array}.zarr" for array in ARRAYS) if array in entries]
        before = run["fingerprint"] if run else self._stamp_of_labels() if arrays else None
        if before is None and (taken := entries & {*FILES, RUN, *arrays}):
            raise StoreError(
                f"{name}: it holds a {min(taken)} that gigactf did not write; choose another output folder"
            )
        if run and run["image"] != image and run["image_fingerprint"] != image_fingerprint:
            raise OccupiedError(
                f"{name}: it holds the result of another image, {run['image']}; choose another output folder"
            )
        if TABLE in entries and self.names == PLANES:
            raise OccupiedError(
                f"{name}: it holds the result of 'gigactf tiles label'; rename it, or use another folder"
            )
        stale = before != self.fingerprint
        summary = read_summary(self.path) if SUMMARY in entries else None
        if stale and self.partial and summary and not partial_in_words(summary):
            raise OccupiedError(
                f"{name}: it holds a whole result, which --region or --depth would replace with a partial one; "
                "choose another output folder"
            )
        if summary and LABELS_TIFF in entries:
            self._set_edits_aside(summary, entries)
        for file in FILES:
            if stale and file in entries:
                ownership.remove(storage.join(self.path, file))
        sweep(self.path, shards=False)
        for array in arrays:
            sweep(storage.join(self.path, array), shards=stale)
            if stale:
                storage.remove(storage.join(self.path, array, "zarr.json"))
        run = {
            "format": FORMAT,
            "fingerprint": self.fingerprint,
            "image": image,
            "image_fingerprint": image_fingerprint,
        }
        write_json(storage.join(self.path, RUN), run)
        for plane in self.planes.values():
            plane.create()

    def check_claim(self) -> None:
        """Called by tasks, which may run on another machine, or after another run took over."""
        run = self._run()
        if run is None or run["fingerprint"] != self.fingerprint:
            unseen = "a worker cannot see it; use storage that all share"
            taken = "another run has taken it over; give each run a folder of its own"
            raise StoreError(f"{storage.public(self.path)}: {taken if run else unseen}")

    def tidy(self) -> None:
        """Delete the scratch files of workers that died during this run. Remote folders have none."""
        for folder, _, _ in os.walk(self.path):
            sweep(folder, shards=False)

    def _set_edits_aside(self, summary: dict[str, Any], entries: set[str]) -> None:
        """A changed `labels.tif` is written anew, since it may be damaged; but a user may have corrected it."""
        path = storage.join(self.path, LABELS_TIFF)
        if zlib.crc32(data := storage.read_bytes(path)) != summary.get("checksums", {}).get(LABELS_TIFF):
            name = next(name for name in map(EDITED.format, count(1)) if name not in entries)
            storage.write_bytes(storage.join(self.path, name), data)
            storage.remove(path)

    def _run(self) -> dict[str, Any] | None:
        run = read_json(storage.join(self.path, RUN)) or {}
        return (
            run if run.get("format") == FORMAT and {"fingerprint", "image", "image_fingerprint"} <= set(run) else None
        )

    def _stamp_of_labels(self) -> str | None:
        """Tells a folder of ours whose run file was lost from somebody else's."""
        meta = read_json(storage.join(plane_path(self.path, "labels"), "zarr.json")) or {}
        return meta.get("attributes", {}).get("stamp")
