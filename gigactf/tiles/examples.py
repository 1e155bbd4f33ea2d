"""The tiles to train on, from class folders. No pixel is read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gigactf import storage
from gigactf.classes import MAX_CLASSES, LabelClass, default_colour
from gigactf.errors import LabelError
from gigactf.features.input_spec import InputSpec, check_training_sizes
from gigactf.features.pyramid import scaled_shape
from gigactf.parts.batches import batches
from gigactf.parts.learning import sample
from gigactf.parts.model import MAX_ROWS
from gigactf.pipeline.executor import Executor
from gigactf.sources.several import filling_in, open_member
from gigactf.tiles.files import find_classes
from gigactf.tiles.reading import Clip, check_size, scale_of


class Examples(NamedTuple):
    clips: list[Clip]
    labels: list[int]  # positions in `classes`
    classes: list[LabelClass]
    tile: int
    input_spec: InputSpec
    options: dict[str, Any]  # for `open_member`
    notes: list[str]


def from_folders(
    folder: str, tile: int | None, pixel_size: float | None, options: dict[str, Any], seed: int, executor: Executor
) -> Examples:
    """Each file is a tile, whatever its size. Without `tile`, the model takes the side of a typical one."""
    found, notes = find_classes(folder)
    for name, paths in found.items():
        if not paths:
            empty = storage.public(storage.join(folder, name))
            raise LabelError(f"{empty}: this class has no image; add some, or remove its folder")
    if not 2 <= len(found) <= MAX_CLASSES:
        raise LabelError(
            f"{storage.public(folder)}: training needs 2 to {MAX_CLASSES} class folders in it, not {len(found)}"
        )
    every = [(label, path) for label, paths in enumerate(found.values()) for path in paths]
    chosen = [every[k] for k in np.concatenate(sample(len(every), [label for label, _ in every], MAX_ROWS, seed))]
    if len(chosen) < len(every):
        notes.append(f"Trained on {len(chosen):,} of the {len(every):,} tiles, drawn evenly by class, to bound memory.")
    paths = [path for _, path in chosen]
    tasks, given, options = batches(paths), options["pixel_size"], filling_in(options)
    specs = [each for batch in executor.map(partial(_specs, options), tasks) for each in batch]
    sizes = [(storage.public(path), each.pixel_size) for path, each in zip(paths, specs, strict=True)]
    check_training_sizes(sizes, given, pixel_size)
    spec = _common(specs)
    spec = spec._replace(pixel_size=pixel_size or spec.pixel_size)
    sides = np.concatenate(executor.map(partial(_sides, options, spec), tasks))
    classes = [LabelClass(k + 1, name, default_colour(k)) for k, name in enumerate(found)]
    clips, labels = [Clip(path) for _, path in chosen], [label for label, _ in chosen]
    return Examples(clips, labels, classes, tile or round(np.median(sides)), spec, options, notes)


def _specs(options: dict[str, Any], paths: Sequence[str]) -> list[InputSpec]:
    return [InputSpec.of(open_member(path, **options)) for path in paths]


def _common(specs: Sequence[InputSpec]) -> InputSpec:
    """The commonest kind, so that an error names the odd file; but colour rather than grey, and the coarsest scale."""
    kinds = [(spec.bands, spec.dtype) for spec in specs]
    bands, dtype = max(sorted(set(kinds)), key=kinds.count)
    pixel_size = max((spec.pixel_size for spec in specs if spec.pixel_size), default=None)
    kind = 3 if bands == 1 and (3, dtype) in kinds else bands, dtype
    alike = [spec for spec in specs if (spec.bands, spec.dtype) == kind]
    named = (spec for spec in alike if spec.band_choice and spec.band_choice.names)
    return next(named, alike[0])._replace(pixel_size=pixel_size)


def _sides(options: dict[str, Any], spec: InputSpec, paths: Sequence[str]) -> list[float]:
    sides = []
    for path in paths:
        image = spec.match(open_member(path, **options), "the rest of the set")
        shape = scaled_shape(image.shape, scale_of(spec, image, "the rest of the set"))
        check_size(image.name, shape)
        sides.append(math.sqrt(math.prod(shape)))
    return sides
