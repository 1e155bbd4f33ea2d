"""Train the default model: choose its scale, learn without one fold and then with it, and set its gates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gigactf.annotations.base import Dataset
from gigactf.index.cells import Cells, pool_histograms
from gigactf.pipeline.executor import Executor
from gigactf.scores import scores
from gigactf.smemm.automaton import Automaton
from gigactf.smemm.context_scorer import ContextScorer
from gigactf.smemm.tree import COARSE, CONTEXT_LEAF, LABELS_PER_LEAF, TOP, ContextTree
from gigactf.training import gates
from gigactf.training.codebook_sample import fit_codebook
from gigactf.training.crops import Reading, Sample, plain_samples, varied_samples
from gigactf.training.learner import Learner
from gigactf.training.options import Options
from gigactf.training.sampling import Sampler
from gigactf.training.survey import Survey
from gigactf.training.validation import FOLDS, Fitted, Validation, choose_folds, joined

import os, time

E = lambda k, v: eval(os.environ.get(k, str(v)))
STEPS = E("STEPS", (240, 4000))  # the fewest and the most
TRIAL_SHARE, VALIDATED_SHARE = 0.08, 0.5  # of the steps: before the scale is chosen, and before validation
SAMPLE_SIDE, SHIFT = E("SIDE", 32), 4  # in leaves: a sample, and the room around it in the crop that it is cut from
SAMPLES_A_STEP, VARIANTS = 2, 4
SAMPLE_BYTES = 750_000_000
BALANCE = 0.5  # between drawing classes by area, at 0, and equally often, at 1
HELD_OUT_LEAVES = 300_000  # the most to read for validation
GATE_WINDOWS = 32  # of each kind: around labels, and anywhere
COARSENINGS = E("COARSENINGS", (1, 2, 4))
ENOUGH_FOR_TRIAL = 2000  # leaves of held-out labels; fewer cannot tell two scales apart
AS_ACCURATE = 0.2  # points of accuracy, and of mean IoU


def fit_context(dataset: Dataset, scales: list[float], options: Options, executor: Executor) -> Fitted:
    survey = Survey(dataset.examples, scales, options.folds or FOLDS)
    leaf = options.leaf or survey.choose_leaf(LABELS_PER_LEAF)
    steps = int(np.clip(math.sqrt(survey.pixels.sum()) * E("SF", 0.7), *STEPS))
    trial_steps, validated_steps = round(TRIAL_SHARE * steps), round(VALIDATED_SHARE * steps)
    begin = partial(_Course, dataset, scales, options, executor, min(leaf, CONTEXT_LEAF))
    course = begin(max(leaf // CONTEXT_LEAF, 1))
    course.sample(SAMPLES_A_STEP * max(trial_steps, STEPS[0]))
    folds = choose_folds(course.amounts(), dataset, every=options.folds is not None)
    folds = [fold for fold in folds if course.held_out(fold, 1 / len(folds))]

    findings: dict[str, Any] = {}
    if options.leaf is None and leaf == CONTEXT_LEAF and folds and course.held_out_leaves(folds[0]) >= ENOUGH_FOR_TRIAL:
        course, findings["scales"] = _choose_scale(course, begin, folds[0], max(trial_steps, STEPS[0]))
    course.sample(SAMPLES_A_STEP * steps)

    executor.progress.start("Training", steps + validated_steps * max(len(folds) - 1, 0))
    validations = []
    for fold in folds:
        course.learn(fold, validated_steps - trial_steps * (fold == folds[0]), anew=fold != folds[0])
        validations.append(course.validate(fold))
    if folds and len(course.samples) < SAMPLES_A_STEP * steps * 0.9:  # memory held too few for the whole course
        course.samples.clear()
        course.sample(SAMPLES_A_STEP * steps)
    course.learn(None, steps - validated_steps * bool(folds))
    validations = validations or [course.validate(None)]

    scorer, tops = course.learner.scorer(), _top_histograms(course.samples)
    course.samples.clear()
    automata, findings["efforts"] = course.fit_efforts(scorer, folds[0] if folds else None)
    reading = course.sampler.reading
    return Fitted(course.coarsening, reading, scorer, automata, validations, bool(folds), tops, {}, findings)


class _Course:
    """Training at one scale."""

    learner: Learner

    def __init__(
        self, dataset: Dataset, scales: list[float], options: Options, executor: Executor, leaf: int, coarsening: int
    ) -> None:
        self.dataset, self.options, self.executor, self.coarsening = dataset, options, executor, coarsening
        self.tree, scales = ContextTree.of(leaf), [scale * coarsening for scale in scales]
        codebook = fit_codebook([example.image for example in dataset.examples], scales, paper=False)
        survey = Survey(dataset.examples, scales, options.folds or FOLDS)
        self.sampler = Sampler(survey, Reading(self.tree, codebook), executor, np.random.default_rng(options.seed))
        self.ungated = Automaton.ungated(min(TOP if options.top is None else options.top, TOP), options.bias or 0.0)
        self.samples: list[Sample] = []
        self._held_out: dict[int | None, list[Sample]] = {}

    def sample(self, count: int) -> None:
        """Have so many altered crops, as far as memory allows. Rare classes are drawn more often than by area."""
        (tree, codebook), survey = self.sampler.reading, self.sampler.survey
        side = SAMPLE_SIDE * tree.leaf
        leaves = np.mean([min(site.window.area, side**2) for site in survey.sites]) / tree.leaf**2
        by_leaf = (codebook.bins + 8) * sum(4.0**-height for height in self.tree.observed)
        by_leaf += tree.labels_per_leaf**2 * (codebook.bands + 2)
        count = min(count, int(SAMPLE_BYTES / (min(2 * leaves + 64, SAMPLE_SIDE**2) * by_leaf))) - len(self.samples)
        if count >= VARIANTS:
            places = survey.scattered(
                count // VARIANTS, side + SHIFT * tree.leaf, tree.label_side, BALANCE, self.sampler.rng
            )
            self.samples += self.sampler.draw(partial(varied_samples, side=side, variants=VARIANTS), places, "Sampling")

    def amounts(self) -> np.ndarray:
        """The marks in the samples, by fold and class."""
        shape = self.options.folds or FOLDS, len(self.dataset.classes) + 1
        keys = (sample.folds.astype(np.int32) * shape[1] + sample.marks for sample in self.samples)
        return np.sum([np.bincount(own.ravel(), minlength=math.prod(shape)) for own in keys], 0).reshape(shape)[:, 1:]

    def held_out(self, fold: int | None, part: float = 1) -> list[Sample]:
        """Windows as they are, with the marks of one fold or of all. Marks are as fine at every scale."""
        if fold not in self._held_out:
            area = int(HELD_OUT_LEAVES * part * self.tree.leaf**2 / self.coarsening**2)
            places, _ = self.sampler.survey.tiled(self.sampler.plain_side, fold, area, np.random.default_rng(0))
            samples = self.sampler.draw(partial(plain_samples, detail=min(self.coarsening, 4)), places)
            if fold is not None:
                samples = [sample._replace(marks=sample.marks * (sample.folds == fold)) for sample in samples]
            self._held_out[fold] = [sample for sample in samples if sample.marks.any()]
        return self._held_out[fold]

    def held_out_leaves(self, fold: int) -> float:
        return sum(np.count_nonzero(sample.marks) for sample in self.held_out(fold)) / self.tree.labels_per_leaf**2

    def learn(self, fold: int | None, steps: int, anew: bool = False) -> None:
        if anew or not hasattr(self, "learner"):
            self.learner = Learner(self.samples, len(self.dataset.classes), self.options.overlap, self.options.seed)
        t = time.time()
        self.learner.learn(self.samples, fold, steps, self.executor.workers, self.executor.progress.advance)
        if os.environ.get("DEV"):
            print(
                "learn",
                self.coarsening,
                len(self.samples),
                steps,
                round(time.time() - t, 1),
                round(time.perf_counter() - T0, 1),
            )

    def validate(self, fold: int | None) -> Validation:
        scorer = self.learner.scorer()
        return joined([_validate(scorer, self.ungated, sample) for sample in self.held_out(fold)])

    def fit_efforts(self, scorer: ContextScorer, fold: int | None) -> tuple[dict[str, Automaton], dict[str, Any]]:
        """Each effort's gates, and its agreement with the full descent and its share of the work, in percent."""
        sampler, counted = self.sampler, np.array([not c.ignored for c in self.dataset.classes])
        windows = (
            GATE_WINDOWS
            * sampler.plain_side**2
            / np.mean([min(site.window.area, sampler.plain_side**2) for site in sampler.survey.sites])
        )
        places = sampler.survey.anywhere(min(round(windows), 4 * GATE_WINDOWS), sampler.plain_side, sampler.rng)
        anywhere = [sample.cells for sample in sampler.draw(plain_samples, places)]
        samples = anywhere + [sample.cells for sample in self.held_out(fold)[:GATE_WINDOWS]]
        automata, findings = gates.fit_gates(scorer, samples, counted, self.ungated), {}
        full = [gates.descend(scorer, self.ungated, cells).labels for cells in samples]
        for effort, automaton in automata.items():
            labels, work, most = zip(
                *(gates.labels_and_work(scorer, automaton, cells) for cells in samples), strict=True
            )
            share = 100 * sum(work[: len(anywhere)]) / max(sum(most[: len(anywhere)]), 1)
            findings[effort] = {"agreement": round(gates.agreement(labels, full, counted), 2), "work": round(share, 2)}
        return automata, findings


T0 = time.perf_counter()


def _choose_scale(course: _Course, begin: partial[_Course], fold: int, steps: int) -> tuple[_Course, dict[str, float]]:
    """Go coarser for as long as a short training validates as well as at any finer scale. Also each one's mean IoU."""
    chosen, best, tried = course, np.zeros(2), {}
    for coarsening in COARSENINGS:
        if coarsening > 1:
            course = begin(coarsening)
            course.sample(SAMPLES_A_STEP * steps)
            others = np.delete(course.amounts(), fold, 0)
            if not others.sum(0).all() or not course.held_out(fold):
                break
        course.executor.progress.start(f"Trying {coarsening}x", steps)
        course.learn(fold, steps)
        found = scores(course.validate(fold).confusion, course.dataset.classes)
        own, tried[str(coarsening)] = np.array([found["accuracy"], found["miou"]]), found["miou"]
        if os.environ.get("DEV"):
            print(coarsening, own)
        if (own < best - AS_ACCURATE).any():
            break
        chosen, best = course, np.maximum(best, own)
    return chosen, tried


def _validate(scorer: ContextScorer, automaton: Automaton, sample: Sample) -> Validation:
    decisions, truth = gates.descend(scorer, automaton, sample.cells), sample.marks
    detail, side = len(truth) // len(decisions.labels), len(truth) // len(decisions.confidence)
    given, states = decisions.labels.repeat(detail, 0).repeat(detail, 1), scorer.classes + 1
    marked = (truth > 0) & (given > 0)
    labelled, right = (
        values.reshape(len(truth) // side, side, -1).sum(1).reshape(-1, side).sum(1) / side**2
        for values in (marked, marked & (given == truth))
    )
    confusion = np.bincount(truth[marked].astype(np.int32) * states + given[marked], minlength=states**2)
    leaves = labelled > 0
    leads = decisions.confidence.ravel()[leaves] / 100
    return Validation(leads, right[leaves], labelled[leaves], confusion.reshape(states, states)[1:, 1:] / side**2)


def _top_histograms(samples: Sequence[Sample]) -> np.ndarray:
    """Of every top node that the samples hold, wherever its corner lies."""
    found = []
    for cells in (sample.cells for sample in samples[:: len(samples) // 2000 + 1]):
        found.append(pool_histograms(*(_squares_of_four(grid, cells) for grid in cells.grids(COARSE))))
    tops = np.concatenate(found)
    return tops[tops.any(1)]


def _squares_of_four(grid: np.ndarray, cells: Cells) -> np.ndarray:
    grid = np.pad(grid, [(0, int(side == 1)) for side in cells.shape] + [(0, 0)])
    corners = grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
    return np.stack(corners, 2).reshape(-1, grid.shape[2])
