"""Training of the default model at one scale: its samples, its learner, and what is measured on it."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from gigactf.annotations.base import Dataset
from gigactf.features.levels import median_levels
from gigactf.grid import Window
from gigactf.pipeline.executor import Executor
from gigactf.smemm.automaton import Automaton
from gigactf.smemm.context_scorer import ContextScorer
from gigactf.smemm.nodes import nodes_in
from gigactf.smemm.novelty import LeafNovelty
from gigactf.smemm.tree import COARSE, OVERVIEW, TOP, ContextTree
from gigactf.training import gates
from gigactf.training.augment import Style
from gigactf.training.codebook_sample import fit_codebook
from gigactf.training.committee import Committee, Marked
from gigactf.training.crops import Reading, Sample, Variation, marked_labels, plain_samples, varied_samples
from gigactf.training.learner import Learner
from gigactf.training.options import Options
from gigactf.training.sampling import Sampler
from gigactf.training.survey import Place, Survey
from gigactf.training.validation import Validation, joined

SAMPLE_SIDE, SHIFT = 32, 4  # in leaves: a sample, and the room around it in the crop that it is cut from
SAMPLES_A_STEP, VARIANTS = 2, 4
SAMPLE_BYTES = 750_000_000
PLACES_OF_MARKS = 240  # for a committee, and to count the labels of each fold
PASTED, COLOUR, SPECTRAL_COLOUR = 0.5, 1.8, 0.3
DRAWING_BALANCE, LOSS_BALANCE = 0.5, 0.2  # from 0, where classes count by area, to 1, where they count alike
NEAR_MARKS, SPREAD = 0.75, 1.0  # the share of a committee's crops that lie within so many of their sides of a mark
HELD_OUT_LEAVES = 300_000  # the most to read for validation
GATE_WINDOWS = 32  # of each kind: around labels, and anywhere


class Course:
    def __init__(
        self,
        dataset: Dataset,
        survey: Survey,
        spectral: bool,
        options: Options,
        executor: Executor,
        leaf: int,
        coarsening: int,
    ) -> None:
        self.dataset, self.options, self.executor, self.coarsening = dataset, options, executor, coarsening
        self.tree, self.survey, self.spectral = ContextTree.of(leaf), survey.coarser(coarsening), spectral
        scales = [site.scale for site in self.survey.sites]
        codebook = fit_codebook([site.example.image for site in survey.sites], scales, paper=False)
        self.sampler = Sampler(self.survey, Reading(self.tree, codebook), executor, np.random.default_rng(options.seed))
        self.ungated = Automaton.ungated(min(TOP if options.top is None else options.top, TOP), options.bias or 0.0)
        medians = median_levels(codebook.tone) if codebook.dtype is np.uint16 and codebook.bands > 1 else None
        style = Style(
            self.tree.side(TOP),
            PASTED,
            SPECTRAL_COLOUR if spectral else COLOUR,
            medians,
        )
        self._variation = Variation(self.sampler.reading, SAMPLE_SIDE * leaf, VARIANTS, style)
        self._learner: Learner | None = None
        self._held_out: dict[int | None, list[Sample]] = {}

    def amounts(self) -> np.ndarray:
        """The marks around some labels of each class, by fold and class."""
        shape = self.survey.folds + 1, len(self.dataset.classes) + 1
        keys = (sample.folds.astype(np.int32) * shape[1] + sample.marks for sample in self._marked_samples)
        seen = np.sum([np.bincount(own.ravel(), minlength=math.prod(shape)) for own in keys], 0).reshape(shape)[:, 1:]
        if self.survey.unit != "images":
            return seen
        counted = np.zeros(seen.shape)  # the census knows each image's exactly, though not what lies on no-data
        np.add.at(counted, (self.survey.owner % self.survey.folds, self.survey.label), self.survey.pixels)
        return counted * seen.any(0)

    def held_out(self, fold: int | None, part: float = 1) -> list[Sample]:
        """Windows as they are, with the marks of one fold or of all. Marks are as fine at every scale."""
        if fold not in self._held_out:
            leaves = HELD_OUT_LEAVES * min(1, 400 / self.sampler.reading.codebook.bins)
            area = int(leaves * part * self.tree.leaf**2 / self.coarsening**2)
            places, _ = self.survey.tiled(self.sampler.plain_side, fold, area, np.random.default_rng(0))
            read = partial(plain_samples, detail=min(self.coarsening, 4))
            samples = self.sampler.draw(read, places)
            if fold is None and not any(sample.marks.any() for sample in samples):  # the windows missed small marks
                samples = self.sampler.draw(read, self._around_labels(4 * len(self.dataset.classes)))
            if fold is not None:
                samples = [sample._replace(marks=sample.marks * (sample.folds == fold)) for sample in samples]
            self._held_out[fold] = [sample for sample in samples if sample.marks.any()]
        return self._held_out[fold]

    def held_out_leaves(self, fold: int) -> float:
        return sum(np.count_nonzero(sample.marks) for sample in self.held_out(fold)) / self.tree.labels_per_leaf**2

    def learn(self, fold: int | None, steps: int, what: str, anew: bool = False) -> None:
        """Go on from the weights so far, on new samples that owe nothing to the marks of `fold`."""
        variation, count = self._variation._replace(held_out=fold), self._count_places(SAMPLES_A_STEP * steps)
        if self.survey.sparse:
            variation = variation._replace(committee=self._fit_committee(variation))
            far = self.survey.anywhere(round(count * (1 - NEAR_MARKS)), self._crop_side, self.sampler.rng)
            places = far + self._around_labels(count - len(far), SPREAD)
            places = [places[i] for i in self.sampler.rng.permutation(len(places))]
        else:
            places = self._around_labels(count)
        samples = self.sampler.draw(varied_samples, places, "Sampling", variation)
        if anew or self._learner is None:
            self._learner = Learner(samples, len(self.dataset.classes), self.options.overlap, self.options.seed)
        self.executor.progress.start(what, steps)
        # Weights would bend a committee's votes, which are to be learnt as they are.
        balance = 0 if self.survey.sparse else LOSS_BALANCE
        self._learner.learn(samples, steps, balance, self.executor.workers, self.executor.progress.advance)

    def scorer(self) -> ContextScorer:
        assert self._learner is not None
        return self._learner.scorer()

    def validate(self, fold: int | None, resolution_gate: float = 0.0) -> Validation:
        scorer, automaton = self.scorer(), self.ungated._replace(resolution_gate=resolution_gate)
        return joined([_validate(scorer, automaton, sample) for sample in self.held_out(fold)])

    def fit_novelty(self) -> LeafNovelty:
        """What is familiar is what was marked, in any of the lights that training puts it in."""
        means, colours, coarse, side = [], [], [], self.tree.labels_per_leaf
        for cells, marks, _ in self._marked_samples:
            leaves = nodes_in(Window.of(marks.shape).reduced(side))
            values, whole = cells.mean_values(leaves)
            marked = marks[side // 2 :: side, side // 2 :: side] > 0
            means.append(values[whole & marked.ravel()])
            height = OVERVIEW if OVERVIEW in self.tree.observed else COARSE
            step = 1 << height
            histograms = cells.grids(height).histograms[
                marked[::step, ::step] & marked[step - 1 :: step, step - 1 :: step]
            ]
            colours.append(np.square(histograms[:, : cells.layout.colours] / 255))
            coarse.append(cells.grids(COARSE).histograms.reshape(-1, cells.layout.bins))
        shares, histograms = np.concatenate(colours), np.concatenate(coarse)
        pixels = self.tree.cell(self.tree.reductions[COARSE]) ** 2
        seen = shares.mean(0) if len(shares) else np.ones(shares.shape[1])
        return LeafNovelty.fit(np.concatenate(means), seen, histograms[histograms.any(1)], pixels)

    def fit_efforts(
        self, scorer: ContextScorer, fold: int | None, blind: bool
    ) -> tuple[dict[str, Automaton], dict[str, Any]]:
        """Each effort's gates, and its agreement with the full descent and its share of the work, in percent.

        If the overviews are `blind` to the classes, any node that reaches them is read at full resolution.
        """
        sampler, counted = self.sampler, np.array([not c.ignored for c in self.dataset.classes])
        size = np.mean([min(site.window.area / sampler.plain_side**2, 1) for site in self.survey.sites])
        count = min(round(GATE_WINDOWS / size), 4 * GATE_WINDOWS)
        places = self.survey.anywhere(count, sampler.plain_side, sampler.rng)
        anywhere = [sample.cells for sample in sampler.draw(plain_samples, places)]
        samples = anywhere + [sample.cells for sample in self.held_out(fold)[:count]]
        automata, findings = gates.fit_gates(scorer, samples, counted, self.ungated), {}
        if blind:
            automata = {effort: own._replace(resolution_gate=0.0) for effort, own in automata.items()}
        full = [gates.descend(scorer, self.ungated, cells).labels for cells in samples]
        for effort, automaton in automata.items():
            labels, work, most = zip(
                *(gates.labels_and_work(scorer, automaton, cells) for cells in samples), strict=True
            )
            share = 100 * sum(work[: len(anywhere)]) / max(sum(most[: len(anywhere)]), 1)
            findings[effort] = {
                "agreement": round(gates.agreement(labels, full, counted), 2),
                "work": round(float(share), 2),
            }
        return automata, findings

    @property
    def _crop_side(self) -> int:
        return (SAMPLE_SIDE + SHIFT) * self.tree.leaf

    @cached_property
    def _marked_samples(self) -> list[Sample]:
        """Altered in colour only, so that they hold no mark twice."""
        variation = self._variation._replace(
            variants=1, side=self._crop_side, style=self._variation.style._replace(pasted=0)
        )
        places = self._around_labels(
            max(min(PLACES_OF_MARKS, self._count_places(10_000)), 4 * len(self.dataset.classes)), balance=1
        )
        return self.sampler.draw(varied_samples, places, shared=variation)

    def _around_labels(self, count: int, spread: float = 0, balance: float = DRAWING_BALANCE) -> list[Place]:
        return self.survey.scattered(count, self._crop_side, self.tree.label_side, balance, self.sampler.rng, spread)

    def _count_places(self, samples: int) -> int:
        """For so many samples, as far as memory allows."""
        tree, codebook = self.sampler.reading
        leaves = np.mean([min(site.window.area / tree.leaf**2, SAMPLE_SIDE**2) for site in self.survey.sites])
        by_leaf = (codebook.bins + 8) * sum(4.0**-height for height in self.tree.observed)
        by_leaf += tree.labels_per_leaf**2 * (codebook.bands * np.dtype(codebook.dtype).itemsize + 2)
        fitting = SAMPLE_BYTES / (min(2 * leaves + 64, SAMPLE_SIDE**2) * by_leaf)
        return max(int(min(samples, fitting)) // VARIANTS, 8 * self.survey.folds)

    def _fit_committee(self, variation: Variation) -> Committee:
        task, classes = partial(marked_labels, textures=not self.spectral), len(self.dataset.classes)
        # With many marks, more places take the room of the altered copies, so that none is left out.
        count = int(np.clip(len(self.survey.pixels), PLACES_OF_MARKS, 3 * PLACES_OF_MARKS))
        variation = variation._replace(variants=round(3 * PLACES_OF_MARKS / count))
        parts = self.sampler.draw(task, self._around_labels(count), shared=variation)
        marked = Marked(*map(np.concatenate, zip(*parts, strict=True)))
        return Committee.fit(marked, classes, not self.spectral, self.options.seed, self.executor)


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
