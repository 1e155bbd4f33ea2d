"""The steps of training, for both presets."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from gigactf.annotations.base import Dataset
from gigactf.errors import LabelError
from gigactf.features.intake import Intake
from gigactf.pipeline.executor import Executor
from gigactf.scores import scores
from gigactf.smemm.adam import BATCH, Learner
from gigactf.smemm.conjugate import Solver
from gigactf.smemm.forest import Forest
from gigactf.smemm.model import Smemm
from gigactf.smemm.network import Network
from gigactf.smemm.trust import Trust
from gigactf.smemm.validation import Trial
from gigactf.training import effort
from gigactf.training.gather import Gatherer
from gigactf.training.options import Options
from gigactf.training.places import Survey, fit_codebook

FOLDS = 5
STEPS = (200, 3000)  # of Adam, the fewest and the most
EPOCHS = 4
LAMBDAS = (1e-5, 1e-6, 1e-7, 1e-8)  # for each leaf, since the data term is a sum
CG_STEPS = 30

Model = TypeVar("Model", bound=Smemm)


class Split(NamedTuple):
    leaves: np.ndarray  # of the training forest
    held_out: Forest


def fit(kind: type[Model], dataset: Dataset, options: Options, executor: Executor) -> Model:
    """Train on all labels. A first model, trained without some of them, gives the scores and the settings."""
    images = [example.image for example in dataset.examples]
    intake = Intake.of(images, options.pixel_size)
    scales = [intake.scale_of(image, images[0].name, assume=options.pixel_size is not None) for image in images]
    survey = Survey(dataset.examples, scales, options.folds or FOLDS)
    tree = effort.shape_tree(
        options, options.leaf or survey.choose_leaf(), [site.window.shape for site in survey.sites]
    )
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
            network, trials, chosen = _fit_default(
                forest, splits, bias, effort.prices(tree, options.effort), options, executor
            )
        verdicts = [trial.run(network.gate) for trial in trials]
        trust = Trust.fit(
            np.concatenate([found.leads for found in verdicts]),
            np.concatenate([trial.right(found.labels) for trial, found in zip(trials, verdicts, strict=True)]),
            np.concatenate([trial.forest.targets.sum(1) for trial in trials]),
            forest.features[-1][:, : codebook.bins],
            (tree.side(tree.top) // tree.reductions[-1]) ** 2,
        )
    confusions = [trial.confusion(found.labels) for trial, found in zip(trials, verdicts, strict=True)]
    validation = scores(np.sum(confusions, 0), dataset.classes) | {
        "held_out": survey.unit if held_out else None,
        "folds": [scores(confusion, dataset.classes)["accuracy"] for confusion in confusions],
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
    forest: Forest, splits: list[Split], bias: np.ndarray, prices: np.ndarray, options: Options, executor: Executor
) -> tuple[Network, list[Trial], dict[str, Any]]:
    steps = int(np.clip(EPOCHS * len(forest.targets) / BATCH, *STEPS))
    executor.progress.start("Training", len(splits) + 1)

    def learn(leaves: np.ndarray) -> Network:
        learner = Learner(forest, bias, prices, options.seed)
        learner.learn(leaves, steps)
        return learner.network()

    network, *others = executor.map_here(learn, [np.arange(len(forest.targets)), *(split.leaves for split in splits)])
    trials = [Trial(other, split.held_out) for other, split in zip(others, splits, strict=True)]
    return replace(network, gate=effort.choose_gates(trials, options.effort)), trials, {}


def _fit_paper(forest: Forest, splits: list[Split], bias: np.ndarray) -> tuple[Network, list[Trial], dict[str, Any]]:
    """Each lambda starts from the weights of the one before, and the first from weights that all heights share."""
    paths, trials = [], []
    for leaves, held_out in splits:
        solver = Solver(forest.take(leaves), bias)
        path = [solver.shared_start(LAMBDAS[0] * len(leaves))]
        for strength in LAMBDAS:
            path.append(solver.solve(path[-1], strength * len(leaves), CG_STEPS))
        paths.append(path[1:])
        trials.append([Trial(solver.network(weights), held_out) for weights in path[1:]])
    right = [[trial.right(trial.run(trial.network.gate).labels).sum() for trial in row] for row in trials]
    best = int(np.sum(right, 0).argmax())
    solver, strength = Solver(forest, bias), LAMBDAS[best] * len(forest.targets)
    network = solver.network(solver.solve(paths[0][best], strength, 2 * CG_STEPS))
    return network, [row[best] for row in trials], {"lambda": strength}
