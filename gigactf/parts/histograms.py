"""Histograms of the parts in an image: L2 in 3 x 3 overlapping regions, the higher layers over all of it."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gigactf.features.raster import Raster, shrink
from gigactf.parts.hierarchy import Hierarchy
from gigactf.parts.planes import Layout, Planes, common

REGIONS = 9


class Group(NamedTuple):
    """Neighbouring feature columns that the classifier scales as one."""

    name: str
    size: int
    weight: float = 1.0  # its variance after scaling, against that of other groups


@lru_cache(maxsize=64)
def spans(length: int) -> np.ndarray:
    """Which of `length` cells lie in the first, the middle and the last half."""
    centres = (np.arange(length) + 0.5) / length
    return np.abs(centres - np.array([[0.25], [0.5], [0.75]])) <= 0.25


@lru_cache(maxsize=32)
def _regions(layout: Layout) -> Planes:
    masks = spans(layout.height)[:, None, :, None] & spans(layout.width)[None, :, None, :]
    return Planes.pack(masks.reshape(REGIONS, layout.height, layout.width), layout.margin)


def part_groups(hierarchy: Hierarchy) -> list[Group]:
    """The columns of `part_histograms`, by view and layer. Views after the first count half."""
    return [
        Group(f"view{view}_L{level + 2}", len(layer) * (1 if level else REGIONS), 0.5 if view else 1.0)
        for view in range(len(hierarchy.settings.views))
        for level, layer in enumerate(hierarchy.layers)
    ]


def part_histograms(hierarchy: Hierarchy, grey: np.ndarray) -> np.ndarray:
    """Square roots of the instances of each part for each cell of its grid, so that the image's size cancels out."""
    counts, cells = [], []
    for reduction, contrast in hierarchy.settings.views:
        view = shrink(Raster(grey[..., None]), reduction).data[..., 0]
        _, second, *higher = hierarchy.detect(view, contrast)
        counts += [common(second, _regions(second.layout)).ravel(), *(found.counts() for found in higher)]
        cells += [found.layout.height * found.layout.width for found in (second, *higher)]
    return np.sqrt(np.concatenate(counts) / np.repeat(cells, [len(each) for each in counts]), dtype=np.float32)
