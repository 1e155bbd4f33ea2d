"""gigactf.train"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from gigactf.annotations import Dataset
from gigactf.annotations.names import fold
from gigactf.api.datasets import Classes, open_labelled
from gigactf.api.model import Model, load_model
from gigactf.api.opening import Length, metres, reading
from gigactf.classes import LabelClass
from gigactf.errors import LabelError, ModelError
from gigactf.features.input_spec import check_training_sizes, pixel_sizes
from gigactf.pipeline.executor import connect
from gigactf.storage import PathLike
from gigactf.tissue.glass_marks import add_glass
from gigactf.training.fit import fit
from gigactf.training.options import Options


def train(
    images: Any,
    labels: Any = None,
    *,
    classes: Classes = None,
    class_field: str | None = None,
    find_glass: bool = False,
    earlier: Model | PathLike | None = None,
    replacing: PathLike | None = None,
    preset: str = "default",
    effort: str = "balanced",
    leaf: int | None = None,
    top: int | None = None,
    scale: Length = None,
    folds: int | None = None,
    bias: float | None = None,
    overlap: bool = True,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> Model:
    """Train a model. The same inputs and seed give the same model.

    `images` and `labels` are one file or array each, one folder each (paired by stem), lists of these, or a CSV of
    pairs alone. `scale` is the pixel size to work at. Classes keep the ids and colours that they have in the model
    `earlier`; without one, those in the model file `replacing`, if it shares classes and nothing conflicts.
    `find_glass` adds marks of `Glass*` to slides, from `find_tissue`.
    `options` are those of `open_image`, and the other arguments are the options of `gigactf train`.
    `model.training["validation"]` holds the scores.
    """
    settings, options = (
        Options(preset, effort, leaf, top, metres(scale), folds, bias, overlap, seed),
        reading(**options),
    )
    opened = partial(
        open_labelled, images, labels, options, may_override=scale is not None, classes=classes, class_field=class_field
    )
    with connect(workers, scheduler) as executor:
        if earlier is not None:
            before = (earlier if isinstance(earlier, Model) else load_model(earlier)).classes
            dataset = opened(earlier=before)
        else:
            before = [] if replacing is None else classes_in(replacing)
            dataset = _keeping_ids_if_possible(opened, before)
        sizes = pixel_sizes(each.image for each in dataset.examples)
        check_training_sizes(sizes, options["pixel_size"], settings.pixel_size)
        if find_glass:
            dataset = add_glass(dataset, before, executor)
        return fit(Model, dataset, settings, executor)


def classes_in(path: PathLike) -> list[LabelClass]:
    """Those of the model at `path`; none if no such model is there."""
    with suppress(ModelError):
        return load_model(path).classes
    return []


def same_classes(earlier: Sequence[LabelClass], later: Sequence[LabelClass]) -> list[tuple[LabelClass, LabelClass]]:
    """The classes that both have, by name."""
    by_name = {fold(c.name): c for c in earlier}
    return [(by_name[fold(c.name)], c) for c in later if fold(c.name) in by_name]


def _keeping_ids_if_possible(opened: Callable[..., Dataset], earlier: Sequence[LabelClass]) -> Dataset:
    """A model that merely lies at the output's path may renumber classes, but never name or add one."""
    dataset = opened()
    if same_classes(earlier, dataset.classes) and dataset.classes != list(earlier):
        with suppress(LabelError):
            renumbered = opened(earlier=earlier)
            if {c.name for c in renumbered.classes} == {c.name for c in dataset.classes}:
                return renumbered
    return dataset
