import numpy as np
import pytest

from gigactf.errors import ImageError
from gigactf.parts.edges import NO_EDGE, find_edges, responses
from tests.parts import naive


@pytest.mark.parametrize("directions", [4, 6])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 2), (33, 70)])
def test_edges_match_the_reference(shape, directions):
    grey = np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)
    np.testing.assert_array_equal(responses(grey), naive.responses(grey))
    for strong, weak in [(0, 0), (200_000, 60_000), (120_000, 120_000)]:
        np.testing.assert_array_equal(
            find_edges(grey, directions, strong, weak), naive.edges(grey, directions, strong, weak)
        )


def test_a_step_gives_a_line_one_pixel_wide():
    grey = np.zeros((10, 12), np.uint8)
    grey[:, 6:] = 200
    for image, direction in [(grey, 0), (200 - grey, 0), (grey.T, 3)]:
        edges = find_edges(image, 6, 0, 0)
        assert edges[edges != NO_EDGE].tolist() == [direction] * 10


def test_a_blank_image_has_no_edges_at_any_threshold():
    assert (find_edges(np.full((20, 20), 173, np.uint8), 6, 0, 0) == NO_EDGE).all()


@pytest.mark.parametrize("image", [np.zeros((4, 4)), np.zeros((4, 4, 3), np.uint8), np.zeros((0, 4), np.uint8)])
def test_other_arrays_are_refused(image):
    with pytest.raises(ImageError, match="uint8"):
        find_edges(image, 6, 1, 1)
