"""What the context scorer is shown of a section, against a count over the whole image."""

import numpy as np
import pytest

from gigactf import open_image
from gigactf.features import Codebook, Pyramid
from gigactf.grid import Window
from gigactf.index.cells import pool_histograms, squares
from gigactf.index.chunks import ChunkReader
from gigactf.index.sections import view_section
from gigactf.smemm.nodes import nodes_in
from gigactf.smemm.tree import TOP, ContextTree
from tests import naive
from tests.scenes import masked, scene


@pytest.mark.parametrize("side", [1, 2, 4, 8])
@pytest.mark.parametrize("bands", [1, 3, 4, 13])
def test_squares_hold_their_values_row_by_row(side, bands):
    rng = np.random.default_rng(0)
    grid, nodes = rng.integers(0, 256, (3 * side, 5 * side, bands), np.uint8), rng.integers(0, (3, 5), (20, 2))
    expected = [grid[Window.tile(y, x, side, side).slices].ravel() for y, x in nodes]
    np.testing.assert_array_equal(squares(grid, nodes, side), expected)


def test_pooled_histograms_weigh_by_covered_pixels():
    rng = np.random.default_rng(0)
    histograms, amounts = rng.integers(0, 256, (30, 4, 9), np.uint8), rng.integers(0, 3, (30, 4, 2)) * 30
    amounts[0] = 0
    expected = np.sqrt((histograms**2.0 * amounts[..., :1]).sum(1) / np.maximum(amounts[..., :1].sum(1), 1))
    assert np.abs(pool_histograms(histograms.reshape(-1, 9), amounts.reshape(-1, 2)) - expected).max() < 0.51


@pytest.fixture(scope="module")
def codebook():
    return Codebook.fit([scene((128, 128), region=40)[0]])


@pytest.mark.parametrize(
    ("leaf", "shape", "section"),
    [(1, (530, 541), (1, 1)), (2, (601, 530), (1, 0)), (8, (2301, 70), (0, 0)), (16, (70, 4403), (0, 1))],
)
def test_a_section_and_its_halo_show_the_images_own_histograms_and_pixels(codebook, leaf, shape, section):
    tree, rng = ContextTree.of(leaf), np.random.default_rng(0)
    valid = scene(shape, 9, 40)[1] > 1
    image = scene(shape, 1, 50)[0] * valid[..., None]
    pyramid = Pyramid(open_image(masked(image, valid)), codebook.tone, 1)
    view, _, walked = view_section(ChunkReader(pyramid, tree, codebook), section, Window.tile(*section, 256, 256))
    for height in tree.observed:
        reduction = tree.reductions[height]
        raster = pyramid.read(reduction, Window.of(shape).reduced(reduction))
        # Texture sees across chunks, except at a full resolution that is finer than the labels.
        bins = (naive.codes if height else naive.codes_by_chunk)(raster.data, codebook)
        nodes, cell = nodes_in(walked(height).reduced(1 << height)), tree.side(height) // reduction
        nodes = np.vstack([rng.permutation(nodes)[:300], nodes[:1], nodes[-1:]])
        places = nodes + (256 * np.array(section) - (1 << TOP) >> height)
        for node, place, found in zip(nodes, places, view.histograms(height, nodes), strict=True):
            square = Window.tile(*place, cell, cell).slices
            cover = raster.full_cover()[square]
            shares = np.bincount(bins[square][cover > 0].ravel(), minlength=codebook.bins) / max((cover > 0).sum(), 1)
            assert np.abs(found - 255 * np.sqrt(shares)).max() < 0.51
            if height:
                assert view.coverage(height, node[None]).tolist() == [[(cover > 0).sum(), (cover < 2).sum()]]
            if height == 1:
                expected = np.pad(raster.data[square], [(0, cell - side) for side in cover.shape] + [(0, 0)])
                assert (view.pixels(1, node[None]) == expected.ravel()).all()
