import numpy as np
import pytest

from gigactf.grid import Window
from gigactf.smemm.descent import enlarge
from gigactf.smemm.nodes import ancestors, children, children_within, neighbours, nodes_in, positions


def some_nodes(rng):
    """Distinct ones, in no order."""
    every = nodes_in(Window(0, 0, *rng.integers(1, 12, 2).tolist()))
    return rng.permutation(every)[: len(every) // 2 + 1]


@pytest.mark.parametrize("seed", range(5))
def test_children_come_in_tree_order(seed):
    nodes, window = some_nodes(np.random.default_rng(seed)), Window(1, 3, 14, 9)
    expected = [[2 * y + down, 2 * x + across] for y, x in nodes.tolist() for down in (0, 1) for across in (0, 1)]
    assert children(nodes).tolist() == expected
    inside = [i for i, child in enumerate(expected) if child in nodes_in(window).tolist()]
    found, parents = children_within(nodes, *window)
    assert (found.tolist(), parents.tolist()) == ([expected[i] for i in inside], [i // 4 for i in inside])


@pytest.mark.parametrize("seed", range(5))
def test_a_node_sees_itself_and_its_visible_neighbours(seed):
    rng = np.random.default_rng(seed)
    nodes = some_nodes(rng)
    visible = rng.random(len(nodes)) < 0.7
    seen = {(y, x): i for i, (y, x) in enumerate(nodes.tolist()) if visible[i]}
    for i, ((y, x), found) in enumerate(zip(nodes.tolist(), neighbours(nodes, visible).tolist(), strict=True)):
        assert found == [(seen | {(y, x): i}).get((y + v, x + u), -1) for v in (-1, 0, 1) for u in (-1, 0, 1)]


@pytest.mark.parametrize("levels", [1, 2, 3])
def test_nodes_are_found_under_their_ancestors(levels):
    rng = np.random.default_rng(levels)
    every = roots = some_nodes(rng)
    for _ in range(levels):
        every = children(every)
    rows = np.flatnonzero(rng.random(len(every)) < 2 / 4**levels)
    assert positions(every[rows], roots, levels).tolist() == rows.tolist()
    undecided, owners = rng.random(len(rows)) < 0.4, rows // 4**levels
    found, any_undecided = ancestors(every[rows], undecided, levels)
    assert found.tolist() == roots[np.unique(owners)].tolist()
    assert any_undecided.tolist() == [undecided[owners == owner].any() for owner in np.unique(owners)]


def test_no_nodes_have_no_relations():
    none, flags = np.empty((0, 2), np.int64), np.empty(0, bool)
    found = children(none), neighbours(none, flags), positions(none, none, 1), *ancestors(none, flags, 1)
    assert [len(array) for array in found] == [0] * 5


@pytest.mark.parametrize("factor", [1, 2, 4])
@pytest.mark.parametrize("shape", [(1, 1), (3, 67), (40, 5)])
def test_enlarging_repeats_each_value(factor, shape):
    plane = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    np.testing.assert_array_equal(enlarge(plane, factor), plane.repeat(factor, 0).repeat(factor, 1))
