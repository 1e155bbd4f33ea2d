"""Label gigapixel slides and mosaics, coarse to fine. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gigactf.errors import ClusterError, GigactfError, ImageError, LabelError, ModelError, StoreError
from gigactf.version import __version__

if TYPE_CHECKING:
    from gigactf.api.annotating import annotate, open_project
    from gigactf.api.exporting import assess, change, export_result, measure
    from gigactf.api.model import Model, load_model
    from gigactf.api.opening import open_image, open_result
    from gigactf.api.tiles import TileClassifier, load_tile_model, train_tiles
    from gigactf.api.tissue import find_tissue, load_tissue_model
    from gigactf.api.training import train
    from gigactf.api.viewing import view
    from gigactf.export.cohorts import CohortError
    from gigactf.index.histogram import IntegralHistogram
    from gigactf.parts.extractor import PartsExtractor

_HOMES = {
    "CohortError": "export.cohorts",
    "IntegralHistogram": "index.histogram",
    "Model": "api.model",
    "PartsExtractor": "parts.extractor",
    "TileClassifier": "api.tiles",
    "annotate": "api.annotating",
    "assess": "api.exporting",
    "change": "api.exporting",
    "export_result": "api.exporting",
    "find_tissue": "api.tissue",
    "load_model": "api.model",
    "load_tile_model": "api.tiles",
    "load_tissue_model": "api.tissue",
    "measure": "api.exporting",
    "open_image": "api.opening",
    "open_project": "api.annotating",
    "open_result": "api.opening",
    "train": "api.training",
    "train_tiles": "api.tiles",
    "view": "api.viewing",
}

__all__ = [
    "ClusterError",
    "CohortError",
    "GigactfError",
    "ImageError",
    "IntegralHistogram",
    "LabelError",
    "Model",
    "ModelError",
    "PartsExtractor",
    "StoreError",
    "TileClassifier",
    "__version__",
    "annotate",
    "assess",
    "change",
    "export_result",
    "find_tissue",
    "load_model",
    "load_tile_model",
    "load_tissue_model",
    "measure",
    "open_image",
    "open_project",
    "open_result",
    "train",
    "train_tiles",
    "view",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gigactf' has no attribute {name!r}")
    return getattr(import_module(f"gigactf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
