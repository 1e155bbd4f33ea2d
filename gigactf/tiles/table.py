"""Labelling a folder in which each file is a tile: one table, with a row a file."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gigactf import ownership, storage
from gigactf.archive import digest
from gigactf.errors import GigactfError, ImageError, StoreError
from gigactf.grid import ceil_div
from gigactf.parts.batches import BATCH, batches
from gigactf.pipeline.executor import Executor, Job, raise_errors
from gigactf.pipeline.locks import exclusive
from gigactf.results.folder import RUN, TABLE, plane_path
from gigactf.results.tables import table_kind, write_csv
from gigactf.shards import ShardedArray, read_json, sweep
from gigactf.sources.paths import is_plain_folder
from gigactf.sources.several import for_images, open_member
from gigactf.tiles.files import find_tiles
from gigactf.tiles.labelling import BYTES_A_PIXEL, ROW_BYTES
from gigactf.tiles.model import Tiler, Verdict
from gigactf.tiles.reading import scale_of
from gigactf.tiles.survey import survey_tiles

HEADER = ("file", "id", "class", "score")
LOOKED_AT = 15  # files whose sizes tell whether a folder holds tiles
TILE_AREAS = 4  # an image that holds this many of the model's tiles is a large one


def are_tiles(model: Tiler, images: Sequence[str], options: dict[str, Any]) -> bool:
    """Whether these folders, or several files, hold images that are typically about the size of one tile."""
    if options["mosaic"] or (len(images) == 1 and not is_plain_folder(images[0])):
        return False
    paths, areas = _listed(images), []
    for path in paths[:: max(len(paths) // LOOKED_AT, 1)]:
        with suppress(GigactfError):  # it is reported when its turn comes
            image = open_member(path, **for_images(len(paths), options))
            areas.append(float(math.prod(image.shape)))
            areas[-1] /= scale_of(model.input_spec, model.input_spec.match(image)) ** 2
    return bool(areas) and float(np.median(areas)) < TILE_AREAS * model.tile**2


class TableWork(NamedTuple):
    paths: list[str]
    names: list[str]  # in the table
    out: str
    options: dict[str, Any]  # for `open_member`
    features: ShardedArray | None
    tile: int
    notes: list[str]

    @classmethod
    def plan(cls, model: Tiler, images: Sequence[str], out: str, options: dict[str, Any], features: bool) -> TableWork:
        """`images` are folders and files. Those of a lone folder are named from there."""
        paths = _listed(images)
        if not paths:
            raise ImageError(f"{storage.public(images[0]) if images else 'the list'}: there is no image in it")
        start = len(storage.join(images[0], "")) if len(images) == 1 and is_plain_folder(images[0]) else 0
        names = [storage.public(path[start:]).replace(os.sep, "/") for path in paths]
        columns, stamp = model.parts.features.columns, digest(model.fingerprint, paths)
        array = ShardedArray(
            plane_path(out, "features"), (len(paths), columns), "float32", (BATCH, columns), (1, 1), stamp
        )
        notes = survey_tiles(model.input_spec, paths, options)
        return cls(paths, names, out, for_images(len(paths), options), array if features else None, model.tile, notes)

    def estimate(self) -> dict[str, int]:
        tasks, row = ceil_div(len(self.paths), BATCH), 4 * self.features.shape[1] if self.features else 0
        return {
            "tasks": tasks,
            "files": 2 + (tasks + 1 if self.features else 0),
            "memory_bytes": BYTES_A_PIXEL * self.tile**2 + 3 * BATCH * row,
            "disk_bytes": len(self.paths) * (ROW_BYTES + row),
        }

    def run(self, model: Tiler, executor: Executor) -> dict[str, Verdict]:
        """By file. One that cannot be read fails alone, and has a row with no class."""
        with exclusive(self.out):
            self._check_ours()
            # A table is never left beside the features of another run.
            ownership.remove(storage.join(self.out, TABLE))
            sweep(plane_path(self.out, "features"), shards=True)
            storage.remove(storage.join(plane_path(self.out, "features"), "zarr.json"))
            if self.features:
                self.features.create(groups={group.name: group.size for group in model.parts.features.groups})
            tasks = [partial(_label, *task, self.options, self.features) for task in enumerate(batches(self.paths))]
            found = raise_errors(executor.run([Job(tasks)], model, "Classifying")[0])
            verdicts = dict(zip(self.names, (verdict for batch in found for verdict in batch), strict=True))
            write_csv(storage.join(self.out, TABLE), HEADER, (_row(*item) for item in verdicts.items()))
        return verdicts

    def _check_ours(self) -> None:
        if RUN in storage.list_folder(self.out):
            raise StoreError(f"{storage.public(self.out)}: it holds the result of an image; use another folder")
        ownership.check(storage.join(self.out, TABLE), table_kind(HEADER))
        ownership.check(plane_path(self.out, "features"), ownership.ARRAY)


def _label(
    number: int, paths: Sequence[str], options: dict[str, Any], features: ShardedArray | None, model: Tiler
) -> list[Verdict]:
    found = [model.judge(path, options) for path in paths]
    if features:
        if read_json(storage.join(features.path, "zarr.json")) is None:
            raise StoreError(f"{storage.public(features.path)}: a worker cannot see it; use storage that all share")
        blank = np.zeros(features.shape[1], np.float32)
        with features.shard_of(number, 0).writing() as writer:
            writer.put((number, 0), np.stack([blank if vector is None else vector for _, vector in found]))
    return [verdict for verdict, _ in found]


def _row(name: str, verdict: Verdict) -> tuple[Any, ...]:
    label, score, _ = verdict
    return (name, label.id, label.name, round(score or 0.0, 4)) if label else (name, None, None, None)


def _listed(images: Sequence[str]) -> list[str]:
    found = (find_tiles(image).tiles if is_plain_folder(image) else [image] for image in images)
    return list(dict.fromkeys(path for paths in found for path in paths))
