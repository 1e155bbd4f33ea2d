"""All that a tile model holds, and its stored form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from gigactf.archive import Arrays, digest
from gigactf.classes import LabelClass, classes_from_json, classes_to_json
from gigactf.errors import GigactfError
from gigactf.features.input_spec import InputSpec
from gigactf.parts import TileModel
from gigactf.parts.batches import batches
from gigactf.pipeline.executor import Executor, Job, raise_errors
from gigactf.sources import Pixels
from gigactf.sources.several import for_images
from gigactf.tiles.reading import MAX_TILE, Clip, TileReader

FORMAT, FORMAT_VERSION = "gigactf-tile-model", 1


class Verdict(NamedTuple):
    """What one tile is. It has no class if it holds no data, or has an error."""

    label: LabelClass | None = None
    score: float | None = None  # an estimate of the chance that the class is right; 0 is unlike anything in training
    error: GigactfError | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Tiler:
    classes: list[LabelClass]
    tile: int  # the side of a large image's tiles, in pixels of the model's grid
    reader: TileReader
    parts: TileModel
    training: dict[str, Any]  # "settings", "tiles" by class name, "validation_accuracy" and "notes"

    @property
    def input_spec(self) -> InputSpec:
        return self.reader.input_spec

    def classify(self, pixels: Pixels) -> tuple[int, float, np.ndarray]:
        """The position of its class, its score, and its features."""
        vector = self.parts.features.vector(pixels)
        (best,), (score,) = self.parts.classifier.predict(vector[None])
        return int(best), float(score), vector

    def judge(self, image: Any, options: dict[str, Any]) -> tuple[Verdict, np.ndarray | None]:
        """Of a whole image as one tile, with its features. `options` are for `open_member`."""
        try:
            (pixels,) = self.reader.read(options, [Clip(image)])
        except GigactfError as error:
            return Verdict(error=error.with_traceback(None)), None
        if pixels.valid is not None and not pixels.valid.any():
            return Verdict(), None
        best, score, vector = self.classify(pixels)
        return Verdict(self.classes[best], score), vector

    def judge_all(self, images: Sequence[Any], options: dict[str, Any], executor: Executor) -> list[Verdict]:
        """Raises the error of the first tile that has one."""
        job = Job([partial(_judge, batch, for_images(len(images), options)) for batch in batches(images)])
        return [verdict for batch in raise_errors(executor.run([job], self, "Classifying")[0]) for verdict in batch]

    @cached_property
    def fingerprint(self) -> str:
        fields, arrays = self.to_parts()
        return digest({key: value for key, value in fields.items() if key != "training"}, arrays=arrays)

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        stored = self.parts.to_dict()
        arrays = {key: value for key, value in stored.items() if isinstance(value, np.ndarray)}
        fields = {
            **classes_to_json(self.classes),
            "tile": self.tile,
            **self.input_spec.to_json(),
            "parts": {key: value for key, value in stored.items() if key not in arrays},
            "training": self.training,
        }
        return fields, arrays | {"tone": self.reader.tone}

    @classmethod
    def from_parts(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        classes, tile = classes_from_json(fields["classes"], fields["colours"]), int(fields["tile"])
        reader = TileReader(InputSpec.from_json(fields), arrays["tone"])
        try:
            parts = TileModel.from_dict({**fields["parts"], **arrays})
        except GigactfError as error:  # `archive.load` adds the file's name
            raise ValueError(error) from None
        shapes = parts.classifier.weights.shape, reader.tone.shape
        if shapes != ((len(classes), parts.features.columns), (2, reader.input_spec.bands)) or not 0 < tile <= MAX_TILE:
            raise ValueError("the parts of the model do not fit each other")
        return cls(classes, tile, reader, parts, fields["training"])


def _judge(images: Sequence[Any], options: dict[str, Any], model: Tiler) -> list[Verdict]:
    verdicts = [model.judge(image, options)[0] for image in images]
    for verdict in verdicts:
        raise_errors(verdict.error)
    return verdicts
