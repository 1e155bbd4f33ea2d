"""Features and classifier together: tiles in, classes out."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gigactf.parts.batches import Deferred, Map
from gigactf.parts.classifier import Classifier
from gigactf.parts.learning import sample
from gigactf.parts.settings import Settings
from gigactf.parts.stored import nest, unnest
from gigactf.parts.tiles import Tile
from gigactf.parts.vectors import TileFeatures

MAX_ROWS = 6000  # the SVM's features and Gram matrices then take about 1 GB


@dataclass(frozen=True, eq=False)
class TileModel:
    features: TileFeatures
    classifier: Classifier

    @classmethod
    def fit(
        cls,
        tiles: Iterable[Tile],
        labels: ArrayLike,
        parts_only: bool = False,
        settings: Settings | None = None,
        seed: int = 0,
        map: Map = map,
        max_rows: int = MAX_ROWS,
    ) -> TileModel:
        """The SVM sees at most `max_rows` tiles, and their mirror images too if those fit. See `learn_hierarchy`."""
        from gigactf.parts.svm import fit_classifier  # labelling is spared the import of scikit-learn

        tiles = Deferred.of(tiles)
        chosen = np.concatenate(sample(len(tiles), labels, max_rows, seed))
        if len(chosen) < len(tiles):
            warnings.warn(f"training on {len(chosen)} of the {len(tiles)} tiles, to bound memory", stacklevel=2)
        examples, names = tiles.take(chosen), np.asarray(labels)[chosen]
        features = TileFeatures.fit(examples, names, parts_only, settings, seed, map)
        matrix = features.matrix(examples, map, mirrored=2 * len(examples) <= max_rows)
        return cls(features, fit_classifier(matrix, names, features.groups, seed))

    def predict(self, tiles: Iterable[Tile]) -> tuple[np.ndarray, np.ndarray]:
        """For each tile, the index of its class in `classifier.classes`, and its score."""
        return self.classifier.predict(self.features.matrix(tiles))

    def to_dict(self) -> dict[str, Any]:
        """A flat dict in which each value is an array of numbers or a JSON value."""
        return nest("features", self.features.to_dict()) | nest("classifier", self.classifier.to_dict())

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> TileModel:
        features = TileFeatures.from_dict(unnest("features", stored))
        return cls(features, Classifier.from_dict(unnest("classifier", stored)))
