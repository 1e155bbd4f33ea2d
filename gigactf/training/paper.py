"""Train the model of Barron and Malik: a softmax for each height, on windows of histograms at full resolution."""

from __future__ import annotations

from functools import partial

import numpy as np

from gigactf.annotations.base import Dataset
from gigactf.errors import GigactfError
from gigactf.pipeline.executor import Executor
from gigactf.smemm.automaton import EFFORTS, Automaton, advance, all_active, verdicts
from gigactf.smemm.calibration import Calibration, lead
from gigactf.smemm.novelty import TopNovelty
from gigactf.smemm.tree import Tree
from gigactf.smemm.window_scorer import WindowScorer
from gigactf.training.codebook_sample import fit_codebook
from gigactf.training.conjugate import Solver, scorer_of
from gigactf.training.crops import Reading
from gigactf.training.leaf_samples import sample_leaves
from gigactf.training.leaves import LeafSet, join
from gigactf.training.options import Options
from gigactf.training.sampling import Sampler
from gigactf.training.survey import Survey
from gigactf.training.validation import Fitted, Validation, choose_folds, joined

TOP = 6
LAMBDAS = (1e-5, 1e-6, 1e-7, 1e-8)  # for each leaf, since the data term is a sum
CG_STEPS = 30
AREA, LEAVES = 200_000_000, 60_000  # the most pixels to read, and leaves to take from them


def fit_paper(dataset: Dataset, survey: Survey, options: Options, executor: Executor) -> Fitted:
    """Each lambda starts from the weights of the one before, and the first from weights that all heights share."""
    scales = [site.scale for site in survey.sites]
    tree, classes = _shape_tree(survey, options), len(dataset.classes)
    reading = Reading(tree, fit_codebook([site.example.image for site in survey.sites], scales, paper=True))
    sampler = Sampler(survey, reading, executor, np.random.default_rng(options.seed))
    automata = {effort: Automaton.ungated(tree.top, options.epsilon(effort)) for effort in EFFORTS}
    automaton, everything = automata["balanced"], _draw(sampler, classes, None, 1)
    amounts = np.stack([everything.targets[everything.folds == fold].sum(0) for fold in range(survey.folds + 1)])
    folds = choose_folds(amounts, dataset, every=options.folds is not None)
    splits = [(everything.folds != fold, _draw(sampler, classes, fold, 1 / len(folds))) for fold in folds]
    splits = [(kept, held_out) for kept, held_out in splits if len(held_out.targets)]

    paths, validations = [], []
    for kept, held_out in splits or [(everything.folds >= 0, everything)]:
        solver = Solver(everything.take(np.flatnonzero(kept)), automaton)
        path = [solver.shared_start(LAMBDAS[0] * kept.sum())]
        for strength in LAMBDAS:
            path.append(solver.solve(path[-1], strength * kept.sum(), CG_STEPS))
        paths.append(path[1:])
        validations.append([validate(scorer_of(weights), automaton, held_out) for weights in path[1:]])
    best = int(np.sum([[validation.right.sum() for validation in row] for row in validations], 0).argmax())
    strength = LAMBDAS[best] * len(everything.targets)
    scorer = scorer_of(Solver(everything, automaton).solve(paths[0][best], strength, 2 * CG_STEPS))
    tops, chosen = everything.features[-1][:, : reading.codebook.bins], [row[best] for row in validations]
    novelty = TopNovelty.fit(tops, tree.side(tree.top) ** 2, reading.codebook.groups[0])
    calibration = Calibration.fit(*joined(chosen)[:3])
    return Fitted(1, reading, scorer, automata, calibration, novelty, chosen, bool(splits), {"lambda": strength}, {})


def validate(scorer: WindowScorer, automaton: Automaton, leaves: LeafSet) -> Validation:
    """Each leaf gets the label and the lead that the descent would give it."""
    classes = leaves.targets.shape[1]
    alpha, decided, leads = all_active(classes), np.zeros(1, bool), np.zeros(1)
    for height in range(automaton.top, -1, -1):
        parents, logits = leaves.parents[height], scorer.score(height, leaves.features[height])
        alpha, _ = advance(logits, parents, alpha, automaton.bias[height], automaton.gate[height])
        labels, best, final = verdicts(alpha)
        leads = np.where(decided[parents], leads[parents], lead(best, alpha[:, -1]))
        decided = decided[parents] | final
    confusion = np.stack([np.bincount(labels, shares, classes) for shares in leaves.targets.T])
    return Validation(leads, leaves.targets[np.arange(len(labels)), labels], leaves.targets.sum(1), confusion)


def _shape_tree(survey: Survey, options: Options) -> Tree:
    """As in the paper, the root is no larger than the images need."""
    flat = Tree(options.leaf or survey.choose_leaf(1), (1,), (1,))
    limit = (flat.section // flat.leaf).bit_length() - 1
    supported = min(max(flat.depth(site.window.shape) for site in survey.sites) - 1, TOP, limit)
    top = supported if options.top is None else options.top
    if top > limit:
        raise GigactfError(f"with {flat.leaf} px leaves the top height is at most {limit}, not {top}")
    return Tree(flat.leaf, (1,) * (top + 1), (2,) if options.overlap else (1,))


def _draw(sampler: Sampler, classes: int, fold: int | None, part: float) -> LeafSet:
    """Leaves of the images as they are, in proportion to area: of one fold, or of all."""
    places, pixels = sampler.survey.tiled(sampler.plain_side, fold, int(AREA * part), sampler.rng)
    share = LEAVES * part * sampler.reading.tree.leaf**2 / max(pixels, 1)
    found = sampler.draw(partial(sample_leaves, classes=classes, share=share, fold=fold), places)
    return join(found) if found else LeafSet([], [], np.zeros((0, classes)), np.zeros(0))
