"""Run the bundled model."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import TypeVar

from gigactf import archive
from gigactf.pipeline.labelling import Settings
from gigactf.pipeline.lazy import LazyResult
from gigactf.smemm.model import FORMAT, FORMAT_VERSION, Smemm
from gigactf.sources import Source
from gigactf.tissue.model import MODEL_FILE, AnySlide

Model = TypeVar("Model", bound=Smemm)


def load(kind: type[Model]) -> Model:
    """The file holds an ordinary model; only its way of choosing a scale is added here."""
    model = archive.load(MODEL_FILE, FORMAT, FORMAT_VERSION, kind.from_parts)
    return replace(model, input_spec=AnySlide(*model.input_spec))


def label_tissue(image: Source) -> LazyResult:
    """`TISSUE`, `GLASS` or `PEN` for each label, computed where it is read."""
    return LazyResult(_shared_model(), image, Settings(), None)


@cache
def _shared_model() -> Smemm:
    return load(Smemm)
