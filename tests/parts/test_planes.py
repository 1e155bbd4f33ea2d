import numpy as np
import pytest

from gigactf.parts import planes
from gigactf.parts.layer import Layer
from gigactf.parts.planes import Planes
from tests.parts import naive

RADIUS, KINDS = 4, 5


@pytest.fixture(params=[(1, 1), (2, 64), (40, 3), (9, 58), (14, 131)], ids=str)
def masks(request):
    rng = np.random.default_rng(request.param)
    masks = rng.random((KINDS, *request.param)) < np.linspace(0, 0.4, KINDS)[:, None, None]
    masks[-1, 0, 0] = masks[-1, -1, -1] = True
    return masks


@pytest.fixture
def compositions():
    rng = np.random.default_rng(1)

    def subpart(reach):
        return int(rng.integers(KINDS)), *rng.integers(-reach, reach + 1, 2).tolist()

    return [(subpart(0), *(subpart(RADIUS) for _ in range(size % 6))) for size in range(24)]


def assert_holds(found, expected):
    """Counts would also see a stray bit in the margin."""
    np.testing.assert_array_equal(found.unpack(), expected)
    np.testing.assert_array_equal(found.counts(), expected.sum((1, 2)))


@pytest.mark.parametrize("tolerance", [0, 1, 2])
def test_detection_and_the_rules_of_learning(masks, compositions, tolerance):
    below, layer = Planes.pack(masks, RADIUS + tolerance), Layer.of(compositions)
    found, expected = layer.detect(below, tolerance), naive.detect(masks, compositions, tolerance)
    assert_holds(found, expected)
    kept = planes.unshared(found, below, layer.subparts, tolerance)
    assert_holds(kept, naive.unshared(expected, masks, compositions, tolerance))
    np.testing.assert_array_equal(planes.cover(found, layer.subparts).unpack(), naive.cover(expected, compositions))


@pytest.mark.parametrize("factor", [1, 1.3, 2, 2.5, 3, 7, 100])
def test_undersampling(masks, factor):
    assert_holds(planes.undersample(Planes.pack(masks, 1), factor), naive.undersample(masks, factor))


def test_codes_become_planes(masks):
    codes = masks.argmax(axis=0).astype(np.int8) - 1
    assert_holds(Planes.of_codes(codes, KINDS, 3), codes == np.arange(KINDS)[:, None, None])


def test_common_cells(masks):
    packed = Planes.pack(masks, 2)
    np.testing.assert_array_equal(planes.common(packed, packed), (masks[:, None] & masks).sum((2, 3)))


def test_spatial_maps(masks):
    maps = np.zeros((KINDS, 2 * RADIUS + 1, 2 * RADIUS + 1, KINDS), np.int32)
    planes.vote(Planes.pack(masks[::-1], RADIUS), Planes.pack(masks, RADIUS), masks.size, maps)
    np.testing.assert_array_equal(maps, naive.spatial_maps(masks[::-1], masks, RADIUS))


def test_a_sample_votes_for_all_instances(masks):
    maps, packed = np.zeros((KINDS, 3, 3, KINDS), np.int32), Planes.pack(masks, 1)
    planes.vote(packed, packed, 7, maps)
    np.testing.assert_array_equal(maps[:, 1, 1].diagonal(), masks.sum((1, 2)))


def test_links_list_the_parts_of_each_centre(compositions):
    starts, parts = Layer.of(compositions).links
    for centre in range(len(starts) - 1):
        expected = [k for k, composition in enumerate(compositions) if composition[0][0] == centre]
        assert parts[starts[centre] : starts[centre + 1]].tolist() == expected
