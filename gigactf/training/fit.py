"""The steps of training that both presets share."""

from __future__ import annotations

from dataclasses import asdict
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from gigactf.annotations.base import Dataset
from gigactf.features.intake import Intake
from gigactf.pipeline.executor import Executor
from gigactf.scores import scores
from gigactf.smemm.calibration import Calibration
from gigactf.smemm.model import Smemm
from gigactf.smemm.novelty import NoveltyDetector
from gigactf.training.context import fit_context
from gigactf.training.options import Options
from gigactf.training.paper import fit_paper
from gigactf.training.survey import Survey
from gigactf.training.validation import FOLDS, joined

Model = TypeVar("Model", bound=Smemm)


def fit(kind: type[Model], dataset: Dataset, options: Options, executor: Executor) -> Model:
    """Train on all labels. A first model, trained without some of them, gives the scores and the settings."""
    images = [example.image for example in dataset.examples]
    intake = Intake.of(images, options.pixel_size)
    scales = [intake.scale_of(image, images[0].name, assume=options.pixel_size is not None) for image in images]
    # Threads only slow such small products down, and their number would change the rounding.
    with threadpool_limits(1):
        fitted = (fit_paper if options.paper else fit_context)(dataset, scales, options, executor)
        tree, codebook = fitted.reading
        top_pixels = (tree.side(tree.top) // tree.reductions[-1]) ** 2
        novelty = NoveltyDetector.fit(fitted.top_histograms, top_pixels, codebook.groups[0])
    validation, survey = joined(fitted.validations), Survey(dataset.examples, scales, options.folds or FOLDS)
    pixels = np.bincount(survey.label, survey.pixels * np.square(scales)[survey.owner], len(dataset.classes))
    top, leaf = fitted.automata[options.effort].top, tree.leaf * fitted.coarsening
    notes = [f"Inference starts at height {top}, the highest that the model has."] * ((options.top or 0) > top)
    training = {
        "settings": asdict(options) | {"leaf": leaf, "top": top, "pixel_size": intake.pixel_size} | fitted.settings,
        "images": len(images),
        "labelled_pixels": {str(c.id): round(count) for c, count in zip(dataset.classes, pixels, strict=True)},
        "validation": scores(validation.confusion, dataset.classes)
        | {
            "held_out": survey.unit if fitted.held_out else None,
            "folds": [round(100 * fold.accuracy, 2) for fold in fitted.validations],
        },
        **fitted.findings,
        "notes": dataset.notes + notes,
    }
    calibration = Calibration.fit(validation.leads, validation.right, validation.labelled)
    return kind(
        dataset.classes,
        intake,
        fitted.coarsening,
        tree,
        codebook,
        fitted.scorer,
        fitted.automata,
        calibration,
        novelty,
        training,
    )
