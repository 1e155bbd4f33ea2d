"""Training a tile model. Tasks read the tiles; only their edges and features come back."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from gigactf.errors import GigactfError, LabelError
from gigactf.features import Codebook
from gigactf.features.input_spec import InputSpec
from gigactf.grid import Window
from gigactf.parts import Deferred, Settings, TileModel
from gigactf.parts.learning import sample
from gigactf.pipeline.executor import Executor
from gigactf.sources import Pixels
from gigactf.sources.several import open_member
from gigactf.tiles.examples import Examples
from gigactf.tiles.model import Tiler
from gigactf.tiles.reading import MAX_TILE, Clip, TileReader, scale_of

MIN_TILE = 8
TONE_TILES, TONE_SIDE = 100, 256

Model = TypeVar("Model", bound=Tiler)


def check_settings(tile: int | None, pixel_size: float | None, seed: int) -> None:
    if seed < 0:
        raise GigactfError(f"the seed must be 0 or more, not {seed}")
    if pixel_size is not None and not 0 < pixel_size < np.inf:
        raise GigactfError(f"the pixel size must be a positive number of metres, not {pixel_size}")
    if tile is not None and not MIN_TILE <= tile <= MAX_TILE:
        raise GigactfError(f"a tile must be {MIN_TILE} to {MAX_TILE} pixels wide, not {tile}")


def fit(
    kind: type[Model], examples: Examples, parts_only: bool, settings: Settings, seed: int, executor: Executor
) -> Model:
    clips, labels, classes, tile, spec, options, notes = examples
    # Threads only slow such small products down, and their number would change the rounding.
    with threadpool_limits(1):
        some = [clips[k] for k in np.concatenate(sample(len(clips), labels, TONE_TILES, seed))]
        reader = TileReader(spec, executor.map(partial(fit_tone, spec, options), [some])[0])
        tiles = Deferred(clips, partial(reader.read, options))
        parts = TileModel.fit(tiles, labels, parts_only, settings, seed, partial(executor.map, what="Learning"))
    counts = [len(layer) for layer in parts.features.hierarchy.layers]
    if not any(counts):
        problem = "The tiles are too small, too few or have no edges to learn parts from"
        if parts_only:
            raise LabelError(f"{problem.lower()}; leave out --parts-only to use their colours")
        notes = [*notes, f"{problem}, so only their colour and texture count."]
    training = {
        "settings": {"parts_only": parts_only, "seed": seed, **asdict(settings)},
        "tiles": {c.name: labels.count(position) for position, c in enumerate(classes)},
        "parts": counts,
        "validation_accuracy": parts.classifier.validation_accuracy,
        "notes": notes,
    }
    return kind(classes, tile, reader, parts, training)


def fit_tone(spec: InputSpec, options: dict[str, Any], clips: list[Clip]) -> np.ndarray:
    """The stretch to 8 bits, from the corner of each tile."""
    samples = []
    for clip in clips if spec.dtype != "uint8" else ():
        image = spec.match(open_member(clip.image, **options))
        y, x = (int(edge * scale_of(spec, image)) for edge in (clip.window or Window.of(image.shape))[:2])
        pixels = image.read(0, Window(y, x, y + TONE_SIDE, x + TONE_SIDE).clip(Window.of(image.shape)))
        if pixels.valid is None or pixels.valid.any():
            samples.append(pixels._replace(data=np.repeat(pixels.data, spec.bands // pixels.data.shape[2], 2)))
    return Codebook.fit(samples or [Pixels(np.zeros((1, 1, spec.bands), np.uint8))]).tone
