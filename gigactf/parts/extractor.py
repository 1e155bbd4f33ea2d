"""The hierarchy of parts as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gigactf.parts.settings import Settings
from gigactf.parts.svm import column_scales
from gigactf.parts.tiles import Tile
from gigactf.parts.vectors import TileFeatures


class PartsExtractor(TransformerMixin, BaseEstimator):
    """Turn images into histograms of learned parts.

    `X` is a list of grey or colour images of any sizes, or an array of them. With `y`, the layers above L2 are
    learned class by class. `parts_only=False` adds colour and texture histograms. `Settings` has the other
    parameters. The output suits a linear SVM with C near 1. After `fit`, `features_` is the `TileFeatures`.
    """

    def __init__(
        self,
        *,
        directions: int = Settings.directions,
        thresholds: tuple[float, float] = Settings.thresholds,
        undersampling: float = Settings.undersampling,
        tolerance: int = Settings.tolerance,
        views: tuple[tuple[int, float], ...] = Settings.views,
        max_images: int = Settings.max_images,
        parts: tuple[int, ...] = Settings.parts,
        subparts: tuple[int, ...] = Settings.subparts,
        radii: tuple[int, ...] = Settings.radii,
        parts_only: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.directions = directions
        self.thresholds = thresholds
        self.undersampling = undersampling
        self.tolerance = tolerance
        self.views = views
        self.max_images = max_images
        self.parts = parts
        self.subparts = subparts
        self.radii = radii
        self.parts_only = parts_only
        self.random_state = random_state

    def fit(self, X: Iterable[Tile], y: ArrayLike | None = None) -> PartsExtractor:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Iterable[Tile], y: ArrayLike | None = None) -> np.ndarray:
        tiles, parameters = list(X), self.get_params()
        seed = check_random_state(parameters.pop("random_state")).randint(2**31 - 1)
        self.features_ = TileFeatures.fit(tiles, y, parameters.pop("parts_only"), Settings(**parameters), seed)
        matrix = self.features_.matrix(tiles)
        self.scales_ = column_scales(matrix, self.features_.groups)
        return matrix * self.scales_

    def transform(self, X: Iterable[Tile]) -> np.ndarray:
        check_is_fitted(self)
        return self.features_.matrix(list(X)) * self.scales_

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"{group.name}_{k}" for group in self.features_.groups for k in range(group.size)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
