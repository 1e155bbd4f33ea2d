"""The steps of training that both presets share."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from gigactf.annotations.base import Dataset
from gigactf.features.input_spec import InputSpec
from gigactf.features.matching import match_dataset
from gigactf.pipeline.executor import Executor
from gigactf.scores import scores
from gigactf.smemm.model import Smemm
from gigactf.training.context import fit_context, is_spectral
from gigactf.training.options import Options
from gigactf.training.paper import fit_paper
from gigactf.training.survey import Survey
from gigactf.training.validation import FOLDS, Fitted, joined

Model = TypeVar("Model", bound=Smemm)


def fit(kind: type[Model], dataset: Dataset, options: Options, executor: Executor) -> Model:
    """Train on all labels. A first model, trained without some of them, gives the scores and the settings."""
    spec, example = InputSpec.for_training([each.image for each in dataset.examples], options.pixel_size)
    dataset = match_dataset(dataset, spec, example)
    scales = [spec.scale_of(each.image, example) for each in dataset.examples]
    survey = Survey(dataset.examples, scales, options.folds or FOLDS)
    # Threads only slow such small products down, and their number would change the rounding.
    with threadpool_limits(1):
        if options.paper:
            fitted = fit_paper(dataset, survey, options, executor)
        else:
            fitted = fit_context(dataset, survey, is_spectral(spec), options, executor)
    tree, codebook = fitted.reading
    pixels = np.bincount(survey.label, survey.pixels * np.square(scales)[survey.owner], len(dataset.classes))
    top, leaf = fitted.automata[options.effort].top, tree.leaf * fitted.coarsening
    notes = [f"Inference starts at height {top}, the highest that the model has."] * ((options.top or 0) > top)
    training = {
        "settings": asdict(options) | {"leaf": leaf, "top": top, "pixel_size": spec.pixel_size} | fitted.settings,
        "images": len(dataset.examples),
        "labelled_pixels": {str(c.id): round(count) for c, count in zip(dataset.classes, pixels, strict=True)},
        "validation": _describe_validation(fitted, survey, dataset),
        **fitted.findings,
        "notes": dataset.notes + notes,
    }
    return kind(
        dataset.classes,
        spec,
        fitted.coarsening,
        tree,
        codebook,
        fitted.scorer,
        fitted.automata,
        fitted.calibration,
        fitted.novelty,
        training,
    )


def _describe_validation(fitted: Fitted, survey: Survey, dataset: Dataset) -> dict[str, Any]:
    """The overall figures are of the classes that had labels held out; the others are named."""
    confusion = joined(fitted.validations).confusion
    found = scores(confusion, dataset.classes)
    untested = [c for c, amount in zip(found["classes"], confusion.sum(1), strict=True) if not amount]
    for entry in untested:
        entry.update(precision=None, iou=None)
    return found | {
        "held_out": survey.unit if fitted.held_out else None,
        "folds": [round(100 * fold.accuracy, 2) for fold in fitted.validations],
        "not_validated": [entry["class"] for entry in untested],
        "marks_only": bool(survey.sparse),
    }
