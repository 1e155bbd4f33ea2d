"""How deep a model looks: the shape of its tree, and the price that training puts on work.

Time matters in proportion to an image's size, so both follow the largest training image.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gigactf.errors import GigactfError
from gigactf.smemm.tree import Tree
from gigactf.training.options import Options

WINDOWS, LARGE_WINDOWS = (1, 3, 7), (1, 3)  # at coarse heights the widest only hides small regions
TOP, PAPER_TOP = 4, 6
LARGE, GIGAPIXEL = 1 << 27, 1 << 30
FULL_RESOLUTION = 8  # how many times as much a node costs at the first height that decodes it
FIRST_STEP = 0.5  # and below the top, where a small region is easiest to miss
HARMLESS = 0.05  # a price so low that it need not be validated


class Effort(NamedTuple):
    least: float  # the loss for one node a leaf, on small images
    most: float  # and on those of a gigapixel or more
    tolerance: float  # the validation accuracy that the price may cost


EFFORTS = {"fast": Effort(0.25, 5.0, 0.12), "balanced": Effort(0.02, 1.6, 0.05), "thorough": Effort(0.002, 0.01, 0.0)}


def shape_tree(options: Options, leaf: int, shapes: Sequence[tuple[int, int]]) -> Tree:
    """The top is as high as the largest training image supports, and low enough to notice small regions."""
    flat = Tree(leaf, (1,), (1,))
    limit = (flat.section // leaf).bit_length() - 1
    supported = min(max(flat.depth(shape) for shape in shapes) - 1, PAPER_TOP if options.paper else TOP, limit)
    top = supported if options.top is None else options.top
    if top > limit:
        raise GigactfError(f"with {leaf} px leaves the top height is at most {limit}, not {top}")
    if options.paper:
        return Tree(leaf, (1,) * (top + 1), (2,) if options.overlap else (1,))
    # `finest` is the last height that reads full resolution.
    finest, windows = (0, LARGE_WINDOWS) if _largest(shapes) >= LARGE else (1, WINDOWS)

    def reduction(height: int) -> int:
        return 1 if height <= finest or leaf << height < 32 else 4 if height < 4 or leaf << height < 256 else 16

    return Tree(leaf, tuple(map(reduction, range(top + 1))), windows if options.overlap else (1,))


def costs(tree: Tree) -> np.ndarray:
    """The work of each height, in nodes a leaf."""
    work = 4.0 ** -np.arange(tree.top + 1)
    work[tree.reductions.count(1) - 1] *= FULL_RESOLUTION
    work[tree.top - 1] *= FIRST_STEP
    return work


def prices(effort: str, shapes: Sequence[tuple[int, int]]) -> list[float]:
    """The weights of the cost term to try, in rising order."""
    least, most, _ = EFFORTS[effort]
    highest = max(most * min(_largest(shapes) / GIGAPIXEL, 1), least)
    return [highest] if highest <= HARMLESS else [highest / 64, highest / 4, highest / 2, highest]


def _largest(shapes: Sequence[tuple[int, int]]) -> int:
    return max(height * width for height, width in shapes)
