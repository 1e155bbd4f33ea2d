"""Train the default model: choose its scale, learn without one fold and then with it, and set its gates."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from gigactf.annotations.base import Dataset
from gigactf.features.input_spec import InputSpec
from gigactf.pipeline.executor import Executor
from gigactf.scores import scores
from gigactf.smemm.calibration import Calibration
from gigactf.smemm.tree import CONTEXT_LEAF, LABELS_PER_LEAF
from gigactf.training.course import Course
from gigactf.training.gates import NEVER
from gigactf.training.options import Options
from gigactf.training.survey import Survey
from gigactf.training.validation import Fitted, choose_folds, joined

FEWEST_STEPS, MOST_STEPS, MOST_FROM_MARKS = 240, 5400, 1000
TRIAL_SHARE, VALIDATED_SHARE = 0.08, 0.45  # of the steps: before the scale is chosen, and before validation
COARSENINGS = (2, 4)
ENOUGH_FOR_TRIAL = 2000  # leaves of held-out labels; fewer cannot tell two scales apart
AS_ACCURATE = 0.3  # points of accuracy, and of mean IoU
BLIND = 20  # points of mean IoU: overviews that lose so many on held-out labels cannot judge their own doubt
CAUTION = 0.85  # a committee agrees more often than it is right
# Band values tell the class where a pixel is as wide as a road, or has more than the colours and near infrared.
MEDIUM_RESOLUTION, FEW_BANDS, MICROSCOPIC = 4.0, 4, 1e-4
SPECTRAL_LEAF = 2  # its labels are single pixels


def is_spectral(spec: InputSpec) -> bool:
    size = spec.pixel_size
    return (size or 0) >= MEDIUM_RESOLUTION or (spec.bands > FEW_BANDS and (size is None or size > MICROSCOPIC))


def fit_context(dataset: Dataset, survey: Survey, spectral: bool, options: Options, executor: Executor) -> Fitted:
    leaf = options.leaf or (SPECTRAL_LEAF if spectral else survey.choose_leaf(LABELS_PER_LEAF))
    steps = _count_steps(survey, leaf, spectral)
    trial_steps, validated_steps = round(TRIAL_SHARE * steps), round(VALIDATED_SHARE * steps)
    begin = partial(Course, dataset, survey, spectral, options, executor, min(leaf, CONTEXT_LEAF))
    course = begin(max(leaf // CONTEXT_LEAF, 1))
    folds = choose_folds(course.amounts(), dataset, every=options.folds is not None)
    folds = [fold for fold in folds if course.held_out(fold, 1 / len(folds))]

    findings: dict[str, Any] = {}
    if options.leaf is None and leaf == CONTEXT_LEAF and folds and course.held_out_leaves(folds[0]) >= ENOUGH_FOR_TRIAL:
        course, findings["scales"] = _choose_scale(course, begin, folds[0], max(trial_steps, FEWEST_STEPS))

    validations, blind = [], False
    for fold in folds:
        course.learn(fold, validated_steps, "Training for validation", anew=fold != folds[0])
        validations.append(course.validate(fold))
        if fold == folds[0] and 0 in course.tree.observed:
            found = (scores(own.confusion, dataset.classes) for own in (validations[0], course.validate(fold, NEVER)))
            blind = next(found)["miou"] - next(found)["miou"] > BLIND
    course.learn(None, steps - validated_steps * bool(folds), "Training")
    validations = validations or [course.validate(None)]

    scorer, novelty = course.scorer(), course.fit_novelty()
    automata, findings["efforts"] = course.fit_efforts(scorer, folds[0] if folds else None, blind)
    # Held-out marks are far easier than the rest of the map, so they cannot say how far to believe it.
    calibration = Calibration.cautious(CAUTION) if survey.sparse else Calibration.fit(*joined(validations)[:3])
    parts = course.sampler.reading, scorer, automata, calibration, novelty
    return Fitted(course.coarsening, *parts, validations, bool(folds), {}, findings)


def _count_steps(survey: Survey, leaf: int, spectral: bool) -> int:
    """By the root of what there is to learn: the labelled pixels, or from marks the leaves or spectra among them."""
    if survey.sparse:
        return int(np.clip(8 * math.sqrt(survey.extent) / (1 if spectral else leaf), FEWEST_STEPS, MOST_FROM_MARKS))
    return int(np.clip(0.8 * math.sqrt(survey.pixels.sum()), FEWEST_STEPS, MOST_STEPS))


def _choose_scale(course: Course, begin: partial[Course], fold: int, steps: int) -> tuple[Course, dict[str, float]]:
    """The coarsest that a short training shows to be as accurate as full resolution, and each one's mean IoU."""

    def trial(course: Course, what: str) -> np.ndarray:
        course.learn(fold, steps, f"Trying {what}")
        found = scores(course.validate(fold).confusion, course.dataset.classes)
        return np.array([found["accuracy"], found["miou"]])

    finest = trial(course, "full resolution")
    by_scale = {"1": float(finest[1])}
    for coarsening in COARSENINGS:
        coarser = begin(coarsening)
        if not np.delete(coarser.amounts(), fold, 0).sum(0).all() or not coarser.held_out(fold):
            break
        found = trial(coarser, f"{coarsening}x coarser")
        by_scale[str(coarsening)] = float(found[1])
        # Marks do not show what a coarser scale does to borders, so on them it has to win.
        if (found < finest + (AS_ACCURATE if course.survey.sparse else -AS_ACCURATE)).any():
            break
        course = coarser
    return course, by_scale
