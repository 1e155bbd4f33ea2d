"""Fitting the classifier: a linear SVM for each class against the rest, with C chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.svm import SVC

from gigactf.errors import LabelError
from gigactf.parts.classifier import Classifier, softmax
from gigactf.parts.histograms import Group

C_VALUES = (0.3, 1.0, 3.0, 10.0, 30.0)
FOLDS = 4
SHARPNESS = np.geomspace(1, 16, 17)
COLUMNS_AT_ONCE = 1024
HARD_MARGIN = 1e6
REACH = 1.25  # of familiar rows, against the squared distance of the farthest in training


def fit_classifier(
    features: np.ndarray, labels: ArrayLike, groups: Sequence[Group] | None = None, seed: int = 0
) -> Classifier:
    """Fit to a row of `features` for each label, in columns laid out as `groups`; any extra columns form one more.

    Whole further blocks of rows are variants of the first, such as mirror images, and share their folds.
    Time and memory grow with the square of the rows, which are far fewer than the columns.
    """
    classes, targets = np.unique(np.asarray(labels), return_inverse=True)
    if len(classes) < 2:
        raise LabelError(f"a classifier needs examples of two classes or more, not {len(classes)}")
    variants, rest = divmod(len(features), len(targets))
    if rest or not variants:
        raise LabelError(f"there are {len(features)} rows of features for {len(targets)} labels")
    folds = _folds(targets, seed)
    mean = features.mean(axis=0, dtype=np.float64)
    scales = column_scales(features, groups or [])
    gram = np.zeros((len(features), len(features)))
    for at in _blocks(0, len(mean)):
        block = (features[:, at] - mean[at]) * scales[at]
        gram += block @ block.T
    every = np.tile(targets, variants)

    c, sharpness, accuracy = C_VALUES[len(C_VALUES) // 2], float(np.median(SHARPNESS)), None
    if np.bincount(targets).min() > 1:
        margins = _held_out_margins(gram, every, np.tile(folds, variants))[:, : len(targets)]
        accuracies = [mean_class_accuracy(targets, m.argmax(axis=1)) for m in margins]
        best = int(np.argmax(accuracies))
        likelihoods = [np.log(softmax(s * margins[best])[np.arange(len(targets)), targets]).sum() for s in SHARPNESS]
        c, sharpness, accuracy = C_VALUES[best], float(SHARPNESS[np.argmax(likelihoods)]), accuracies[best]

    duals, biases = _solve(gram, every, c)
    sums = [duals @ (features[:, at] - mean[at]) for at in _blocks(0, len(mean))]
    weights = (np.hstack([duals[:, :0], *sums]) * scales**2).astype(np.float32)
    # New rows lie farther out than the few that set the mean.
    reach = REACH * (1 + 10 / len(targets)) * float(gram.diagonal().max())
    biases, centre = biases - weights @ mean, mean.astype(np.float32)
    return Classifier(classes.tolist(), weights, biases, sharpness, c, centre, scales, reach, accuracy)


def mean_class_accuracy(truth: np.ndarray, guess: np.ndarray) -> float:
    """In percent, over the classes in `truth`."""
    return float(100 * np.mean([np.mean(guess[truth == name] == name) for name in np.unique(truth)]))


def _folds(targets: np.ndarray, seed: int) -> np.ndarray:
    """Deal each class out in turn, so that every fold leaves some of it to learn from."""
    order = np.lexsort((np.random.default_rng(seed).random(len(targets)), targets))
    return np.argsort(order) % FOLDS


def _blocks(start: int, stop: int) -> list[slice]:
    return [slice(first, min(first + COLUMNS_AT_ONCE, stop)) for first in range(start, stop, COLUMNS_AT_ONCE)]


def column_scales(features: np.ndarray, groups: Sequence[Group]) -> np.ndarray:
    """The factor of each column that gives the groups their shares of a total variance of 1."""
    extra = features.shape[1] - sum(group.size for group in groups)
    if extra < 0:
        raise ValueError(f"the groups have more than the {features.shape[1]} columns of the features")
    groups = [group for group in (*groups, Group("extra", extra)) if group.size]
    total = sum(group.weight for group in groups)
    scales, start = np.zeros(features.shape[1], np.float32), 0
    for group in groups:
        variance = sum(features[:, at].var(axis=0, dtype=np.float64).sum() for at in _blocks(start, start + group.size))
        if variance > 1e-20:
            scales[start : start + group.size] = np.sqrt(group.weight / total / variance)
        start += group.size
    return scales


def _held_out_margins(gram: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """By C, row and class."""
    margins = np.empty((len(C_VALUES), len(targets), targets.max() + 1))
    for fold in range(FOLDS):
        held, used = folds == fold, folds != fold
        inner, outer = gram[np.ix_(used, used)], gram[np.ix_(held, used)]
        for k, c in enumerate(C_VALUES):
            duals, biases = _solve(inner, targets[used], c)
            margins[k, held] = outer @ duals.T + biases
    return margins


def _solve(gram: np.ndarray, targets: np.ndarray, c: float) -> tuple[np.ndarray, np.ndarray]:
    """Each class's weight of each row, and its bias, for the squared hinge loss with classes weighted equally.

    That loss is a hard margin on a Gram matrix with 1 / 2C on its diagonal. One matrix then serves all classes,
    folds and values of C, where `LinearSVC` would pass over all the columns again for each.
    """
    sizes = np.bincount(targets)
    diagonal = gram.diagonal().copy()
    np.fill_diagonal(gram, diagonal + sizes[targets] / sizes.mean() / (2 * c))
    duals, biases = np.zeros((len(sizes), len(targets))), np.zeros(len(sizes))
    with config_context(assume_finite=True):
        for name in range(len(sizes)):
            svm = SVC(kernel="precomputed", C=HARD_MARGIN, tol=1e-2).fit(gram, targets == name)
            duals[name, svm.support_], biases[name] = svm.dual_coef_[0], svm.intercept_[0]
    np.fill_diagonal(gram, diagonal)
    return duals, biases
