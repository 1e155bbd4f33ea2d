"""How deep a model looks: the shape of its tree, the price of work in training, and the gates."""

from collections.abc import Sequence

import numpy as np

from gigactf.errors import GigactfError
from gigactf.smemm.objective import end_gates
from gigactf.smemm.tree import Tree
from gigactf.smemm.validation import Trial
from gigactf.training.options import Options

WINDOWS = (1, 3, 7)
TOP, PAPER_TOP = 4, 6
FROM_OVERVIEWS = ((16, 4, 256), (4, 2, 32))  # a reduction, and the least height and node side that read it
NODE_COST, PIXEL_COST = 600, 6  # rough nanoseconds; only their ratio matters
PRICE = {"fast": 0.004, "balanced": 0.001, "thorough": 0.0002}  # loss for a nanosecond a pixel
TOLERANCE = {"fast": 0.02, "balanced": 0.002, "thorough": 0.0005}  # the validation accuracy that gates may cost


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
    reductions = [
        next((r for r, least, side in FROM_OVERVIEWS if height >= least and leaf << height >= side), 1)
        for height in range(top + 1)
    ]
    return Tree(leaf, tuple(reductions), WINDOWS if options.overlap else (1,))


def prices(tree: Tree, effort: str) -> np.ndarray:
    """The cost term's weight at each height: its nodes, and its pixels if no height above has read them."""
    costs = [
        NODE_COST / tree.side(height) ** 2
        + PIXEL_COST / reduction**2 * (reduction not in tree.reductions[height + 1 :])
        for height, reduction in enumerate(tree.reductions)
    ]
    return PRICE[effort] * np.array(costs)


def gates_for(area: float, heights: int) -> np.ndarray:
    """A node is split only if its doubt covers this many leaves."""
    return np.maximum(area / 4.0 ** np.arange(heights), end_gates(heights))


def choose_gates(trials: Sequence[Trial], effort: str) -> np.ndarray:
    """The widest gates that cost no more accuracy on held-out leaves than the effort allows."""
    heights = len(trials[0].network.gate)
    choices = [gates_for(area, heights) for area in 2.0 ** np.arange(-6, 5, 0.5)]
    right = np.array([sum(trial.right(trial.run(gates).labels).sum() for trial in trials) for gates in choices])
    slack = TOLERANCE[effort] * sum(trial.forest.targets.sum() for trial in trials)
    return choices[np.flatnonzero(right >= right[0] - slack)[-1]]
