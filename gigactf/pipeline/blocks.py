"""Work on one image, cut into blocks: what both kinds of model share. Each block is stored whole, and only once."""

from __future__ import annotations

import math
import time
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import imagecodecs
import numba
import numpy as np
import tifffile

from gigactf import storage
from gigactf.classes import LabelClass, classes_to_json
from gigactf.errors import ImageError
from gigactf.grid import Window, ceil_div
from gigactf.pipeline.executor import Job
from gigactf.pipeline.note import Note, total
from gigactf.results import folder as files
from gigactf.results.areas import PixelAreas, Tally, tally
from gigactf.results.folder import ResultFolder, read_summary
from gigactf.results.overlay import overlay_jpeg, to_rgb
from gigactf.results.placement import category_names, tiff_placement
from gigactf.results.rasters import look_up, write_labels
from gigactf.results.xarrays import write_group
from gigactf.shards import Place, write_json
from gigactf.sources import Source
from gigactf.version import __version__

BLOCKS = 80  # at most, for one image: each is a task, and a file in each array


def block_shape(chunks: tuple[int, int], striped: bool) -> tuple[int, int]:
    """How many chunks down and across a task takes."""
    rows, columns = chunks
    if striped:
        return ceil_div(rows, BLOCKS), columns
    side = max(math.isqrt(rows * columns // BLOCKS), 1)
    while ceil_div(rows, side) * ceil_div(columns, side) > BLOCKS:
        side += 1
    return min(side, rows), min(side, columns)


@dataclass(frozen=True, eq=False)
class ImageWork(ABC):
    """The plan for one image. It travels to workers with each task, and the model travels apart."""

    image: Source
    image_fingerprint: str
    classes: Sequence[LabelClass]
    label_scale: float
    folder: ResultFolder
    region: Window  # the labels that are wanted
    areas: PixelAreas | None

    @abstractmethod
    def label(self, model: Any, block: Window, note: Note) -> Iterator[tuple[Place, Sequence[np.ndarray]]]:
        """Each chunk of a window of labels: its place, and a uint8 array for each plane, labels as class position + 1.

        It adds its work to `note.counts`, and may correct `note.tally`.
        """

    @abstractmethod
    def describe(self, model: Any, counts: Counter[str]) -> dict[str, Any]:
        """Its own entries of the summary."""

    @abstractmethod
    def preview(self, model: Any) -> tuple[np.ndarray, float]:
        """A small 8-bit picture of the image, and how many image pixels wide its pixels are."""

    @abstractmethod
    def estimate(self) -> dict[str, int]:
        """The most that it should take: "tasks", "files", "memory_bytes" for each worker, and "disk_bytes"."""

    def holding_shared(self) -> AbstractContextManager[None]:
        """Keeps other runs out of whatever it writes outside its result's folder."""
        return nullcontext()

    def prepare(self) -> None:
        self.folder.claim(self.image.name, self.image_fingerprint)

    def write_more(self, model: Any) -> None:  # noqa: B027
        """Write any further files of a result whose blocks are all stored."""

    def blocks(self) -> list[Window]:
        rows, columns = (self.folder.chunk * count for count in self.folder.block)
        return list(Window.of(self.folder.shape).split(rows, columns))

    def job(self) -> Job:
        return Job([partial(self.run_block, block) for block in self.blocks()], self.finish)

    def ids(self, positions: np.ndarray) -> np.ndarray:
        ids = np.array([self.folder.nodata, *(c.id for c in self.classes)], self.folder.dtype)
        return positions if np.array_equal(ids, np.arange(len(ids))) else look_up(ids, positions)

    def new_note(self) -> Note:
        return Note(Tally.empty(len(self.classes)))

    def chunks(self, model: Any, block: Window, note: Note) -> Iterator[tuple[Place, list[np.ndarray]]]:
        """The planes of each chunk as they are stored. `note` is filled on the way."""
        for place, (positions, confidence, *others) in self.label(model, block.clip(self.region), note):
            y, x = place[0] * self.folder.chunk, place[1] * self.folder.chunk
            window = Window(y, x, y + len(positions), x + positions.shape[1])
            note.tally += tally(
                positions, confidence, window, self.label_scale, self.image.shape, self.areas, len(self.classes)
            )
            yield place, [self.ids(positions), confidence, *others]

    def run_block(self, block: Window, model: Any) -> Note:
        self.folder.check_claim()
        first = block.y0 // self.folder.chunk, block.x0 // self.folder.chunk
        shards = [plane.shard_of(*first) for plane in self.folder.planes.values()]
        stored = [shard.verified_note() for shard in shards]
        if stored[0] and None not in stored and (earlier := Note.from_json(stored[0])):
            return earlier
        note = self.new_note()
        with ExitStack() as stack:
            # The labels, whose note marks the block as done, are the last to be put in place.
            writers = [stack.enter_context(shard.writing()) for shard in shards]
            for place, planes in self.chunks(model, block, note):
                for writer, plane in zip(writers, planes, strict=True):
                    writer.put(place, plane)
            note.seconds = time.time() - note.started
            writers[0].note = note.to_json()
            self.folder.check_claim()  # a task outlives a killed client, and must not write over the next run's work
        return note

    def class_areas(self, sums: Tally) -> list[dict[str, Any]]:
        return sums.rows(self.classes, physical=self.areas is not None)

    def finish(self, model: Any, notes: list[Note]) -> dict[str, Any]:
        """Write the files that cover the whole image, and last the summary."""
        started = min((note.started for note in notes if not note.reused), default=time.time())
        self.folder.check_claim()
        self.folder.tidy()
        if self.image.fingerprint() != self.image_fingerprint:
            raise ImageError(f"{self.image.name}: it changed while it was being labelled; run the command again")
        # Even where all else is intact, since each run writes the planes' metadata anew.
        write_group(self.folder, self.classes, self.image.info.geo, self.label_scale)
        if all(note.reused for note in notes) and (summary := self._intact_summary()):
            return summary
        info, sums = self.image.info, total(notes)
        self._write_pictures(model, any_unfamiliar=bool(sums.unfamiliar_pixels.any()))
        self.write_more(model)
        counts = sum((note.counts for note in notes), Counter(labels=int(sums.labels.sum())))
        libraries = {module.__name__: module.__version__ for module in (np, numba, tifffile, imagecodecs)}
        summary = {
            "format": files.FORMAT,
            "format_version": files.FORMAT_VERSION,
            "fingerprint": self.folder.fingerprint,
            "image": self.image.name,
            "source": self.image.recipe(),
            "width": self.image.shape[1],
            "height": self.image.shape[0],
            "bands": info.bands,
            "label_scale": self.label_scale,
            "pixel_size": info.pixel_size,
            "origin": info.origin,
            "scanned": info.scanned,
            "georeference": info.geo and asdict(info.geo),
            **classes_to_json(self.classes),
            "nodata": self.folder.nodata,
            "areas": self.class_areas(sums),
            **sums.overall(self.classes),
            "notes": model.input_spec.notes_on(self.image),
            "pixels_decoded": counts["pixels_decoded"],
            **self.describe(model, counts),
            "blocks": len(notes),
            "blocks_reused": sum(note.reused for note in notes),
            "task_seconds": round(sum(note.seconds for note in notes), 3),
            "seconds": round(time.time() - started, 3),
            "versions": {"gigactf": __version__, **libraries},
            "checksums": {name: self._checksum(name) for name in files.FILES[1:]},
        }
        self.folder.check_claim()
        write_json(self._path(files.SUMMARY), summary)
        return summary

    def _write_pictures(self, model: Any, any_unfamiliar: bool) -> None:
        info, labels = self.image.info, self.folder.planes["labels"]
        picture, reduction = self.preview(model)
        # Every step-th label is fine enough for the overlay, and is collected while the TIFF is written.
        step = 1 << max((max(self.folder.shape) // 1024).bit_length() - 1, 0)
        small = np.empty(Window.of(self.folder.shape).reduced(step).shape, labels.dtype)
        confidence = np.empty(small.shape, np.uint8) if any_unfamiliar else None

        def read(window: Window) -> np.ndarray:
            values = labels.read(window)
            place = Window(*(ceil_div(edge, step) for edge in window))
            thinned = np.s_[-window.y0 % step :: step, -window.x0 % step :: step]
            small[place.slices] = values[thinned]
            if confidence is not None:
                confidence[place.slices] = self.folder.planes["confidence"].read(window)[thinned]
            return values

        options = tiff_placement(info.geo, info.pixel_size, self.label_scale, self.classes)
        write_labels(self._path(files.LABELS_TIFF), read, self.folder.shape, self.classes, self.folder.nodata, options)
        storage.write_bytes(self._path(f"{files.LABELS_TIFF}.aux.xml"), category_names(self.classes))
        rows, columns = (
            min(n * reduction / (self.label_scale * step), m) for n, m in zip(picture.shape, small.shape, strict=False)
        )
        overlay = overlay_jpeg(to_rgb(picture, info.bands), small, (rows, columns), self.classes, confidence)
        storage.write_bytes(self._path(files.OVERLAY), overlay)

    def _intact_summary(self) -> dict[str, Any] | None:
        summary = read_summary(self.folder.path)
        if summary is None or (summary["fingerprint"], summary["image"]) != (self.folder.fingerprint, self.image.name):
            return None
        return summary if all(self._checksum(name) == value for name, value in summary["checksums"].items()) else None

    def _checksum(self, name: str) -> int | None:
        return zlib.crc32(storage.read_bytes(self._path(name))) if storage.exists(self._path(name)) else None

    def _path(self, name: str) -> str:
        return storage.join(self.folder.path, name)
