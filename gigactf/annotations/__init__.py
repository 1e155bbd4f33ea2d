"""Labels in: masks and drawn shapes, paired with their images under one list of classes."""

from gigactf.annotations.base import CENSUS_SIDE, Annotation, Dataset, Example
from gigactf.annotations.dataset import open_dataset

__all__ = ["CENSUS_SIDE", "Annotation", "Dataset", "Example", "open_dataset"]
