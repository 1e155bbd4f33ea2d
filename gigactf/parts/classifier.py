"""A fitted linear classifier, as plain arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from gigactf.errors import ModelError
from gigactf.parts.stored import reading


def softmax(values: np.ndarray) -> np.ndarray:
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Classifier:
    classes: list[Any]  # the sorted labels
    weights: np.ndarray  # classes x columns
    biases: np.ndarray
    sharpness: float  # the factor on margins that made scores fit the validation data best
    c: float
    centre: np.ndarray  # the mean of the training rows
    scales: np.ndarray  # of the columns, in distances from it
    reach: float  # the squared distance beyond which a row is unfamiliar
    validation_accuracy: float | None  # mean per class, in percent; None when a class has one example

    def predict(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the index of its class in `classes`, and a score that estimates how likely that is right.

        A row that is unlike anything in training scores 0: margins grow away from the data, and would claim certainty.
        """
        if features.ndim != 2 or features.shape[1] != self.weights.shape[1]:
            raise ModelError(f"the classifier takes rows of {self.weights.shape[1]} features, not {features.shape}")
        best, scores = np.empty(len(features), np.int64), np.empty(len(features), np.float32)
        for k, row in enumerate(features):
            # A matrix product would round differently with the size of the batch.
            margins = (self.weights * row).sum(axis=1, dtype=np.float64) + self.biases
            is_familiar = np.square((row - self.centre) * self.scales).sum() <= self.reach
            best[k], scores[k] = margins.argmax(), softmax(self.sharpness * margins).max() * is_familiar
        return best, scores

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Classifier:
        with reading("classifier"):
            classifier = cls(**stored)
            rows, columns = classifier.weights.shape
            shapes = classifier.biases.shape, classifier.centre.shape, classifier.scales.shape
            if rows != len(classifier.classes) or shapes != ((rows,), (columns,), (columns,)):
                raise ValueError("its weights do not match its classes")
            return classifier
