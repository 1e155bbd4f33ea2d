"""A small picture of an image, from pixels that labelling decodes anyway."""

import numpy as np

from gigactf.features.levels import as_bytes
from gigactf.features.pyramid import STEP, Pyramid, scaled_shape
from gigactf.features.raster import Raster, shrink
from gigactf.grid import Window
from gigactf.sources import Source

LARGEST, SMALLEST = 2048, 256
COARSEST_READ = STEP**2


def preview_factor(image: Source, scale: float, section: int) -> int:
    """How many times smaller than the model's grid the picture is: a power of two."""
    side = max(scaled_shape(image.shape, scale))
    factor = 1 << ((side - 1) // LARGEST).bit_length()
    # A finer picture than the top of the tree reads would have tiles decoded for it alone.
    while factor < COARSEST_READ and len(image.info.levels) > 1 and side // (2 * factor) >= SMALLEST:
        factor *= 2
    return min(factor, section)


def read_preview(pyramid: Pyramid, section: Window, factor: int) -> np.ndarray:
    reduction = max(r for r in (1, STEP, COARSEST_READ) if r <= factor)
    window = section.clip(Window.of(pyramid.shape)).reduced(reduction)
    raster = pyramid.read_patches(reduction, window)
    return shrink(Raster(as_bytes(raster.data), raster.cover), factor // reduction).data
