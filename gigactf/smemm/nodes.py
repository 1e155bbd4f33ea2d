"""Lists of nodes, as int64 rows of (row, column): their children, their neighbours, and their places in each other."""

import numpy as np

from gigactf.compiled import brief_kernel, kernel
from gigactf.grid import Window


def nodes_in(window: Window) -> np.ndarray:
    return np.ascontiguousarray(np.mgrid[window.slices].reshape(2, -1).T)


@brief_kernel
def children(nodes: np.ndarray) -> np.ndarray:
    """All four of each node in turn, row by row, so that child i belongs to node i // 4."""
    found = np.empty((4 * len(nodes), 2), np.int64)
    for i in range(len(found)):
        found[i, 0], found[i, 1] = 2 * nodes[i >> 2, 0] + (i >> 1 & 1), 2 * nodes[i >> 2, 1] + (i & 1)
    return found


@kernel
def children_within(nodes: np.ndarray, y0: int, x0: int, y1: int, x1: int) -> tuple[np.ndarray, np.ndarray]:
    """Those in a window, and the position of each one's parent."""
    found, parents = np.empty((4 * len(nodes), 2), np.int64), np.empty(4 * len(nodes), np.int64)
    count = 0
    for parent in range(len(nodes)):
        for y in range(max(2 * nodes[parent, 0], y0), min(2 * nodes[parent, 0] + 2, y1)):
            for x in range(max(2 * nodes[parent, 1], x0), min(2 * nodes[parent, 1] + 2, x1)):
                found[count, 0], found[count, 1], parents[count] = y, x, parent
                count += 1
    return found[:count], parents[:count]


@brief_kernel
def _positions_by_place(nodes: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """A grid, with a border of one, of the positions of the listed nodes; -1 elsewhere."""
    rows = columns = 0
    for node in range(len(nodes)):
        rows, columns = max(rows, nodes[node, 0]), max(columns, nodes[node, 1])
    grid = np.full((rows + 3, columns + 3), -1, np.int32)
    for node in range(len(nodes)):
        if listed[node]:
            grid[nodes[node, 0] + 1, nodes[node, 1] + 1] = node
    return grid


@kernel
def neighbours(nodes: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """For each node, the positions of the 3 x 3 around it, row by row; -1 for one that is absent or not visible."""
    grid, table = _positions_by_place(nodes, visible), np.empty((len(nodes), 9), np.int64)
    for node in range(len(nodes)):
        y, x = np.uint64(nodes[node, 0]), np.uint64(nodes[node, 1])
        for down in range(3):
            for across in range(3):
                table[node, 3 * down + across] = grid[y + np.uint64(down), x + np.uint64(across)]
        table[node, 4] = node
    return table


@brief_kernel
def ancestors(nodes: np.ndarray, undecided: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct nodes `levels` above nodes in tree order, and whether each has an undecided one below it."""
    found, any_undecided, count = np.empty_like(nodes), np.zeros(len(nodes), np.bool_), 0
    for node in range(len(nodes)):
        y, x = nodes[node, 0] >> levels, nodes[node, 1] >> levels
        if not count or y != found[count - 1, 0] or x != found[count - 1, 1]:
            found[count, 0], found[count, 1] = y, x
            count += 1
        any_undecided[count - 1] |= undecided[node]
    return found[:count], any_undecided[:count]


@brief_kernel
def positions(nodes: np.ndarray, roots: np.ndarray, levels: int) -> np.ndarray:
    """Where the nodes stand in the list that applying `children` to `roots` that many times gives."""
    grid, found = _positions_by_place(roots, np.ones(len(roots), np.bool_)), np.empty(len(nodes), np.int64)
    for node in range(len(nodes)):
        y, x = nodes[node, 0], nodes[node, 1]
        position = grid[(y >> levels) + 1, (x >> levels) + 1]
        for level in range(levels - 1, -1, -1):
            position = 4 * position + 2 * (y >> level & 1) + (x >> level & 1)
        found[node] = position
    return found
