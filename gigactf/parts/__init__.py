"""Tile classification with a learned hierarchy of edge parts (Nečas and Bařina): arrays in, arrays out.

`svm` and `extractor` import scikit-learn, so they are left out here.
"""

from gigactf.parts.batches import Deferred
from gigactf.parts.classifier import Classifier
from gigactf.parts.hierarchy import Hierarchy
from gigactf.parts.histograms import Group, part_histograms
from gigactf.parts.learning import learn_hierarchy
from gigactf.parts.model import TileModel
from gigactf.parts.pictures import found_parts, parts_sheet
from gigactf.parts.settings import Settings
from gigactf.parts.vectors import TileFeatures

__all__ = [
    "Classifier",
    "Deferred",
    "Group",
    "Hierarchy",
    "Settings",
    "TileFeatures",
    "TileModel",
    "found_parts",
    "learn_hierarchy",
    "part_histograms",
    "parts_sheet",
]
