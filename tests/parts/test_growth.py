from itertools import product

import numpy as np

from gigactf.parts import Settings
from gigactf.parts.growth import Growth, distinct, is_maximum, overlaps
from gigactf.parts.layer import Layer, edge_outlines, shape_of
from gigactf.parts.planes import Planes

SETTINGS = Settings()
GROWTH = Growth(SETTINGS, 0, edge_outlines(6))
PLANTED = ((0, 0, 0), (2, 4, 0), (5, 0, 5), (3, 4, 4))


def scattered(rng, places, clutter):
    masks = rng.random((6, 60, 60)) < clutter
    for (y, x), (part, dy, dx) in product(places, PLANTED):
        masks[part, y + dy, x + dx] = True
    return Planes.pack(masks, SETTINGS.margin)


def test_a_planted_arrangement_is_learned_and_found_again_when_shifted():
    rng = np.random.default_rng(0)
    learned = GROWTH.learn([scattered(rng, rng.integers(0, 54, (4, 2)), 0.002) for _ in range(20)], 10)
    assert shape_of(learned[0]) == shape_of(PLANTED)
    assert sum(shape_of(parts) <= shape_of(PLANTED) for parts in learned if len(parts) == 4) == 1
    centre = next([dy, dx] for part, dy, dx in PLANTED if part == learned[0][0][0])
    for place in [(0, 0), (13, 41), (55, 54)]:
        found = Layer.of(learned[:1]).detect(scattered(rng, [place], 0), SETTINGS.tolerance)
        assert np.argwhere(found.unpack()[0]).tolist() == [np.add(place, centre).tolist()]


def test_independent_edges_hold_next_to_nothing_significant():
    rng = np.random.default_rng(0)
    assert len(GROWTH.learn([scattered(rng, [], 0.03) for _ in range(20)], 200)) < 20


def test_edges_that_touch_are_not_composed():
    masks = np.zeros((6, 60, 60), bool)
    masks[0, ::15, ::15] = masks[1, 1::15, 2::15] = True
    assert GROWTH.learn([Planes.pack(masks, SETTINGS.margin)] * 5, 10) == []


def test_overlaps_match_the_reference():
    rng = np.random.default_rng(0)
    shapes, steps = [rng.integers(-5, 6, (size, 3)) for size in (1, 4, 9)], np.array([-12, -3, 0, 5])
    shares = overlaps(shapes, shapes, steps, 2)
    for i, row, column, j in np.ndindex(shares.shape):
        moved = shapes[j][:, 1:] + steps[[row, column]]
        is_near = [np.abs(shapes[i][:, 1:] - edge).max(axis=1).min() <= 2 for edge in moved]
        assert np.isclose(shares[i, row, column, j], np.mean(is_near))


def test_maxima_match_the_reference():
    maps = np.random.default_rng(0).integers(0, 9, (2, 5, 5, 3))
    for (i, y, x, j), found in np.ndenumerate(is_maximum(maps)):
        assert found == (maps[i, y, x, j] == maps[i, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2, j].max())


def test_the_best_of_a_cluster_survives_merging():
    covers = np.zeros((4, 30), int)
    covers[0, :10] = covers[1, 1:11] = covers[2, 7:20] = 1
    assert distinct(covers @ covers.T, [3, 1, 0, 2]) == [1, 2]
