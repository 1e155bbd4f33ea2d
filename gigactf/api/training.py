"""gigactf.train"""

from collections.abc import Mapping
from typing import Any

from gigactf.annotations import open_dataset
from gigactf.api.model import Model
from gigactf.api.opening import Bands, Length, metres, reading
from gigactf.pipeline.executor import connect
from gigactf.storage import PathLike
from gigactf.training.fit import fit
from gigactf.training.options import Options


def train(
    images: Any,
    labels: Any = None,
    *,
    classes: PathLike | Mapping[Any, str] | None = None,
    class_field: str | None = None,
    preset: str = "default",
    effort: str = "balanced",
    leaf: int | None = None,
    top: int | None = None,
    pixel_size: Length = None,
    folds: int | None = None,
    bias: float | None = None,
    overlap: bool = True,
    seed: int = 0,
    mosaic: bool = False,
    bands: Bands = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> Model:
    """Train a model. The same inputs and seed give the same model.

    `images` and `labels` are one file or array each, one folder each (paired by stem), lists of these, or a CSV of
    pairs alone. `pixel_size` is the model's: images are read at it, and one that states no size is taken to have it.
    The other arguments are the options of `gigactf train`. `model.training["validation"]` holds the scores.
    """
    options = Options(preset, effort, leaf, top, metres(pixel_size), folds, bias, overlap, seed)
    with connect(workers, scheduler) as executor:
        dataset = open_dataset(images, labels, classes=classes, class_field=class_field, **reading(mosaic, bands))
        return fit(Model, dataset, options, executor)
