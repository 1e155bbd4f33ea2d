"""From pixels to codes, and from codes to counts."""

from gigactf.features.codebook import Codebook
from gigactf.features.pyramid import Pyramid
from gigactf.features.raster import Raster

__all__ = ["Codebook", "Pyramid", "Raster"]
