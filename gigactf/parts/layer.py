"""One layer's library of parts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gigactf.parts import planes
from gigactf.parts.planes import Planes

Subpart = tuple[int, int, int]  # a part of the layer below, and its rows and columns from the centre
Composition = tuple[Subpart, ...]  # the centre comes first
ABSENT = (-1, 0, 0)


class Layer:
    """`subparts[part, k]` is a `Subpart`, or `ABSENT` past the last one."""

    def __init__(self, subparts: np.ndarray) -> None:
        self.subparts = subparts

    @classmethod
    def of(cls, compositions: Sequence[Composition]) -> Layer:
        size = max(map(len, compositions), default=1)
        padded = [parts + (ABSENT,) * (size - len(parts)) for parts in compositions]
        return cls(np.array(padded, np.int32).reshape(len(padded), size, 3))

    def __len__(self) -> int:
        return len(self.subparts)

    def check(self, kinds: int, radius: int) -> None:
        """Kernels check no bounds, so a stored layer must fit the `kinds` of parts below it and the planes' margin."""
        if self.subparts.ndim != 3 or not self.subparts.shape[1] or self.subparts.shape[2] != 3:
            raise ValueError(f"a layer has shape {self.subparts.shape}")
        parts, offsets = self.subparts[..., 0], self.subparts[..., 1:]
        if (parts >= kinds).any() or (parts[:, 0] < 0).any() or (np.abs(offsets, dtype=np.int64) > radius).any():
            raise ValueError("a subpart is unknown or out of reach")

    def compositions(self) -> list[Composition]:
        return [tuple((part, dy, dx) for part, dy, dx in row if part >= 0) for row in self.subparts.tolist()]

    @cached_property
    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """`(starts, parts)`: part i of the layer below is the centre of `parts[starts[i]:starts[i + 1]]`."""
        centres = self.subparts[:, 0, 0]
        return np.append(0, np.bincount(centres).cumsum()), np.argsort(centres, kind="stable")

    def detect(self, below: Planes, tolerance: int) -> Planes:
        return planes.detect(below, self.subparts, self.links, tolerance)


def edge_outlines(directions: int) -> list[np.ndarray]:
    """An outline has a row of (direction, y, x), in pixels from the centre, for each edge of a part."""
    return [np.array([[direction, 0, 0]]) for direction in range(directions)]


def outline(composition: Composition, below: Sequence[np.ndarray], cell: float) -> np.ndarray:
    """The outlines of the subparts, each at its place."""
    return np.concatenate([below[part] + (0, round(dy * cell), round(dx * cell)) for part, dy, dx in composition])


def shape_of(composition: Composition) -> frozenset[Subpart]:
    """What stays the same when another of the subparts is called the centre."""
    _, y, x = min(composition)
    return frozenset((part, dy - y, dx - x) for part, dy, dx in composition)
