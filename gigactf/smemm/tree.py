"""The shape of the quad-tree, and what each height looks at."""

from __future__ import annotations

from dataclasses import dataclass

from gigactf.features.codebook import MAX_CELL
from gigactf.features.codes import RADII
from gigactf.features.pyramid import PATCH, STEP
from gigactf.grid import ceil_div

SECTION_LEAVES = 256
MAX_SECTION = 4096
REACH = 16  # leaves
CONTEXT_LEAF = 16  # the largest; a larger leaf is this one at a coarser scale
LABELS_PER_LEAF = 4
CONTEXT_REACH = 96  # leaves: through all its stages and gates, the context scorer sees no further
OVERVIEW, COARSE, TOP = 1, 3, 4  # heights of the context tree


@dataclass(frozen=True)
class Tree:
    """Height 0 is the leaf, and a node at height h is `leaf << h` pixels of the model's grid wide."""

    leaf: int
    reductions: tuple[int, ...]  # of the image that each height reads, leaf first
    windows: tuple[int, ...]  # the widths, in nodes, of the centred squares whose histograms describe a node

    def __post_init__(self) -> None:
        fits = self.leaf > 0 and self.leaf.bit_count() == 1 and self.side(self.top) <= self.section
        fits &= all(r in (1, 2, 4, 8, 16) and r <= self.side(height) for height, r in enumerate(self.reductions))
        if (
            not fits
            or list(self.reductions) != sorted(self.reductions)
            or not 0 < min(self.windows) <= max(self.windows) < 16
        ):
            raise ValueError(f"{self} is not a tree that can be walked")

    @property
    def top(self) -> int:
        return len(self.reductions) - 1

    @property
    def section(self) -> int:
        """The side of the squares that are labelled one at a time, each from its own pixels and its halo's."""
        return min(SECTION_LEAVES * self.leaf, MAX_SECTION)

    def side(self, height: int) -> int:
        return self.leaf << height

    def cell(self, reduction: int) -> int:
        """The side of the cells, in pixels of that reduction, from which all its windows are put together."""
        node = self.side(self.reductions.index(reduction)) // reduction
        return min(max(node // 2 if 2 in self.windows else node, 1), MAX_CELL)

    def patch(self, reduction: int) -> int:
        """The side of an index chunk, in pixels of that reduction."""
        return min(PATCH, self.section // reduction)

    def chunk(self, reduction: int) -> int:
        """The same in cells."""
        return self.patch(reduction) // self.cell(reduction)

    def cells(self, height: int) -> int:
        """How many cells wide a node is."""
        reduction = self.reductions[height]
        return self.side(height) // (reduction * self.cell(reduction))

    def margins(self, height: int) -> list[int]:
        """How many cells each window reaches beyond the node. Training crops could not fill wider ones."""
        size = self.cells(height)
        return [min(size * (width - 1) // 2, max(size * REACH >> height, size)) for width in self.windows]

    def depth(self, shape: tuple[int, int]) -> int:
        """T: the levels from a root that covers an image of this shape down to the leaves."""
        return (ceil_div(max(shape), self.leaf) - 1).bit_length() + 1

    @property
    def label_side(self) -> int:
        """The side of a label, in pixels of the model's grid."""
        return self.leaf

    @property
    def labels_per_leaf(self) -> int:
        return self.leaf // self.label_side

    def halo(self, height: int) -> int:
        """How many leaves beyond its section the descent goes at this height."""
        return 0

    def rim(self, reduction: int) -> int:
        """How many cells around a window its texture codes see. With none, each chunk is coded alone."""
        return 0


class ContextTree(Tree):
    """The tree of the context scorer, which sees single cells: leaves, and the nodes of OVERVIEW and COARSE.

    Those two heights read the reductions at which they are 8 pixels wide, where the leaf is large enough for that.
    """

    @classmethod
    def of(cls, leaf: int) -> ContextTree:
        if leaf > CONTEXT_LEAF:
            raise ValueError(f"a leaf of {leaf} px has to be worked at a coarser scale")
        label = max(leaf // LABELS_PER_LEAF, 1)
        return cls(leaf, (1, label, label, STEP * label, STEP * label), (1,))

    @property
    def label_side(self) -> int:
        return self.reductions[OVERVIEW]

    @property
    def observed(self) -> tuple[int, ...]:
        """The heights whose nodes are cells, finest first. The histogram of a few pixels says less than they do."""
        if self.leaf < LABELS_PER_LEAF:
            return (COARSE,)
        return (0, OVERVIEW, COARSE) if self.label_side > 1 else (OVERVIEW, COARSE)

    def cell(self, reduction: int) -> int:
        """A reduction that no height observes is counted only by `gigactf index`."""
        cells = (self.side(h) // reduction for h in self.observed if self.reductions[h] == reduction)
        return next(cells, 2 * LABELS_PER_LEAF)

    def halo(self, height: int) -> int:
        # With the rim, that is one top node: a single row of tiles, where a file has no overviews.
        return 1 << COARSE if height else 2

    def rim(self, reduction: int) -> int:
        # Full resolution is read only here and there, so its chunks must not need their neighbours.
        return 0 if reduction < self.label_side else ceil_div(max(RADII), self.cell(reduction))
