"""The shape of the quad-tree, and what each height looks at."""

from dataclasses import dataclass

from gigactf.features.codebook import MAX_CELL
from gigactf.features.pyramid import PATCH
from gigactf.grid import ceil_div

SECTION_LEAVES = 256
MAX_SECTION = 4096
REACH = 16  # leaves


@dataclass(frozen=True)
class Tree:
    """Height 0 is the leaf, and a node at height h is `leaf << h` pixels of the model's grid wide."""

    leaf: int
    reductions: tuple[int, ...]  # of the image that each height reads, leaf first
    windows: tuple[int, ...]  # the widths, in nodes, of the centred squares whose histograms describe a node

    def __post_init__(self) -> None:
        fits = self.leaf > 0 and self.leaf.bit_count() == 1 and self.side(self.top) <= self.section
        fits &= all(r in (1, 4, 16) and r <= self.side(height) for height, r in enumerate(self.reductions))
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
        """The side of the squares that no window crosses, so that each is labelled from its own pixels alone."""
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
