"""The steps of training, for both presets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from gigactf.annotations.base import Dataset
from gigactf.errors import LabelError
from gigactf.features.intake import Intake
from gigactf.pipeline.executor import Executor
from gigactf.pipeline.progress import Progress
from gigactf.scores import scores
from gigactf.smemm.adam import Learner
from gigactf.smemm.conjugate import Solver
from gigactf.smemm.forest import Forest
from gigactf.smemm.model import Smemm
from gigactf.smemm.network import Network
from gigactf.smemm.trust import Trust
from gigactf.smemm.validation import Trial
from gigactf.training import effort
from gigactf.training.gather import Gatherer
from gigactf.training.options import Options
from gigactf.training.palette import fit_codebook
from gigactf.training.places import Survey

FOLDS = 5
PURITY, LARGE_PURITY = 0.93, 0.85  # the accuracy that the best possible labels must reach at a leaf size
TRIAL_STEPS = 300
LAMBDAS = (1e-5, 1e-6, 1e-7, 1e-8)  # for each leaf, since the data term is a sum
CG_STEPS = 30

Model = TypeVar("Model", bound=Smemm)


class Split(NamedTuple):
    leaves: np.ndarray  # of the training forest
    held_out: Forest


class Fitted(NamedTuple):
    network: Network
    trials: list[Trial]
    chosen: dict[str, float]  # the settings that validation decided


def fit(kind: type[Model], dataset: Dataset, options: Options, executor: Executor) -> Model:
    """Train on all labels. A first model, trained without some of them, gives the scores and the settings."""
    images = [example.image for example in dataset.examples]
    intake = Intake.of(images, options.pixel_size)
    scales = [intake.scale_of(image, images[0].name, assume=options.pixel_size is not None) for image in images]
    survey = Survey(dataset.examples, scales, options.folds or FOLDS)
    shapes = [site.window.shape for site in survey.sites]
    purity = PURITY if max(site.window.area for site in survey.sites) < effort.LARGE else LARGE_PURITY
    tree = effort.shape_tree(options, options.leaf or survey.choose_leaf(purity), shapes)
    bias = options.epsilon * 4.0 ** -np.arange(tree.top + 1)
    # Threads only slow such small products down, and their number would change the rounding.
    with threadpool_limits(1):
        codebook = fit_codebook(images, options.paper)
        gatherer = Gatherer(survey, tree, codebook, len(dataset.classes), options.seed, executor)
        forest = gatherer.plain() if options.paper else gatherer.varied()
        _check_classes(forest, dataset)
        assert forest is not None
        splits = _splits(forest, gatherer, options.folds)
        held_out = bool(splits)
        splits = splits or [Split(np.arange(len(forest.targets)), gatherer.plain() or forest)]
        if options.paper:
            network, trials, chosen = _fit_paper(forest, splits, bias)
        else:
            learner = partial(Learner, forest, bias, effort.costs(tree), options.seed)
            prices, tolerance = effort.prices(options.effort, shapes), effort.EFFORTS[options.effort].tolerance
            network, trials, chosen = _fit_default(
                learner, splits, prices, tolerance, gatherer.steps, executor.progress
            )
        trust = Trust.fit(
            np.concatenate([trial.leads for trial in trials]),
            np.concatenate([trial.right for trial in trials]),
            np.concatenate([trial.labelled for trial in trials]),
            forest.features[-1][:, : codebook.bins],
            (tree.side(tree.top) // tree.reductions[-1]) ** 2,
            codebook.groups[0],
        )
    validation = scores(np.sum([trial.confusion for trial in trials], 0), dataset.classes) | {
        "held_out": survey.unit if held_out else None,
        "folds": [round(100 * trial.accuracy, 2) for trial in trials],
    }
    pixels = np.bincount(survey.label, survey.pixels * np.square(scales)[survey.owner], len(dataset.classes))
    training = {
        "settings": asdict(options) | {"leaf": tree.leaf, "top": tree.top, "pixel_size": intake.pixel_size} | chosen,
        "images": len(images),
        "labelled_pixels": {str(c.id): round(count) for c, count in zip(dataset.classes, pixels, strict=True)},
        "validation": validation,
        "notes": dataset.notes,
    }
    return kind(dataset.classes, intake, tree, codebook, network, trust, training)


def _check_classes(forest: Forest | None, dataset: Dataset) -> None:
    amounts = np.zeros(len(dataset.classes)) if forest is None else forest.targets.sum(0)
    if not amounts.all():
        raise LabelError(
            f"{dataset.examples[0].labels.name}: class {dataset.classes[int(amounts.argmin())].name!r} lies on no-data "
            "or is too small to train on; mark more of it, or choose a smaller --leaf"
        )


def _splits(forest: Forest, gatherer: Gatherer, folds: int | None) -> list[Split]:
    """Every fold if the user asked for that. Else the one that tests the most classes and starves none, if any."""
    amounts = np.stack([forest.targets[forest.folds == fold].sum(0) for fold in range(folds or FOLDS)])
    shares = amounts / amounts.sum(0)
    if folds:
        wanted = [fold for fold in range(folds) if shares[fold].sum() > 0 and shares[fold].min() < 1]
    else:
        fitting = np.flatnonzero((shares.max(1) < 0.7) & shares.any(1))
        wanted = sorted(fitting.tolist(), key=lambda fold: np.abs(shares[fold] - 1 / FOLDS).sum())[:1]
    found = [(fold, gatherer.plain(fold, 1 / len(wanted))) for fold in wanted]
    return [Split(np.flatnonzero(forest.folds != fold), held_out) for fold, held_out in found if held_out]


def _fit_default(
    new_learner: Callable[[], Learner],
    splits: list[Split],
    prices: list[float],
    tolerance: float,
    steps: int,
    progress: Progress,
) -> Fitted:
    """The price of work is raised for as long as the first split's accuracy stays within the tolerance."""
    trial_steps, raise_steps = max(steps // 2, min(steps, TRIAL_STEPS)), max(steps // 12, 100)
    progress.start("Training", steps + trial_steps * len(splits) + raise_steps * (len(prices) - 1))

    def attempt(learner: Learner, split: Split, steps: int, price: float) -> Trial:
        learner.learn(split.leaves, steps, price, progress.advance)
        return Trial(learner.network(), split.held_out)

    learner, price = new_learner(), prices[0]
    trials = [attempt(learner, splits[0], trial_steps, price)]
    unhurried = trials[0].accuracy
    for higher in prices[1:]:
        if (trial := attempt(learner, splits[0], raise_steps, higher)).accuracy < unhurried - tolerance:
            break
        trials, price = [trial], higher
    trials += [attempt(new_learner(), split, trial_steps, price) for split in splits[1:]]
    learner = new_learner()
    learner.learn(np.arange(len(learner.forest.targets)), steps, price, progress.advance)
    return Fitted(
        learner.network(),
        trials,
        {"price": price, "accuracy_given_up": round(100 * (unhurried - trials[0].accuracy), 2)},
    )


def _fit_paper(forest: Forest, splits: list[Split], bias: np.ndarray) -> Fitted:
    """Each lambda starts from the weights of the one before, and the first from weights that all heights share."""
    paths, trials = [], []
    for leaves, held_out in splits:
        solver = Solver(forest.take(leaves), bias)
        path = [solver.shared_start(LAMBDAS[0] * len(leaves))]
        for strength in LAMBDAS:
            path.append(solver.solve(path[-1], strength * len(leaves), CG_STEPS))
        paths.append(path[1:])
        trials.append([Trial(solver.network(weights), held_out) for weights in path[1:]])
    right = [[trial.right.sum() for trial in row] for row in trials]
    best = int(np.sum(right, 0).argmax())
    solver, strength = Solver(forest, bias), LAMBDAS[best] * len(forest.targets)
    network = solver.network(solver.solve(paths[0][best], strength, 2 * CG_STEPS))
    return Fitted(network, [row[best] for row in trials], {"lambda": strength})
