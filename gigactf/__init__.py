"""Label gigapixel slides and mosaics, coarse to fine. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gigactf.errors import ClusterError, GigactfError, ImageError, LabelError, ModelError, StoreError
from gigactf.version import __version__

if TYPE_CHECKING:
    from gigactf.api.model import Model, load_model
    from gigactf.api.opening import open_image, open_result
    from gigactf.api.training import train
    from gigactf.index.histogram import IntegralHistogram
    from gigactf.parts.extractor import PartsExtractor

_HOMES = {
    "IntegralHistogram": "index.histogram",
    "Model": "api.model",
    "PartsExtractor": "parts.extractor",
    "load_model": "api.model",
    "open_image": "api.opening",
    "open_result": "api.opening",
    "train": "api.training",
}

__all__ = [
    "ClusterError",
    "GigactfError",
    "ImageError",
    "IntegralHistogram",
    "LabelError",
    "Model",
    "ModelError",
    "PartsExtractor",
    "StoreError",
    "__version__",
    "load_model",
    "open_image",
    "open_result",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gigactf' has no attribute {name!r}")
    return getattr(import_module(f"gigactf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
