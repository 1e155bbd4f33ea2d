"""What the context scorer is shown of a section, against a count over the whole image."""

import numpy as np
import pytest

from gigactf import open_image
from gigactf.features import Codebook, Pyramid, Raster
from gigactf.grid import Window
from gigactf.index.cells import Cells, Layout, squares
from gigactf.index.chunks import ChunkReader
from gigactf.index.sections import view_section
from gigactf.smemm.nodes import nodes_in
from gigactf.smemm.tree import TOP, ContextTree
from tests import naive
from tests.scenes import masked, scene


@pytest.mark.parametrize("side", [1, 2, 4, 8])
@pytest.mark.parametrize(("bands", "dtype"), [(1, np.uint8), (3, np.uint8), (4, np.uint8), (13, np.uint16)])
def test_squares_hold_their_values_row_by_row(side, bands, dtype):
    rng = np.random.default_rng(0)
    grid, nodes = rng.integers(0, 256, (3 * side, 5 * side, bands), dtype), rng.integers(0, (3, 5), (20, 2))
    expected = [grid[Window.tile(y, x, side, side).slices].ravel() for y, x in nodes]
    np.testing.assert_array_equal(squares(grid, nodes, side), expected)


@pytest.mark.parametrize(("leaf", "dtype"), [(1, np.uint8), (2, np.uint8), (4, np.uint16), (16, np.uint8)])
def test_mean_values_are_those_of_each_leaf_and_say_which_leaves_are_whole(leaf, dtype):
    rng, cells = np.random.default_rng(0), Cells(ContextTree.of(leaf), Layout(1, 1, 5, dtype), (1, 2))
    side, window = min(leaf, 4), Window(0, 0, len(cells.image) - 1, cells.image.shape[1] - 3)
    data = rng.integers(0, np.iinfo(dtype).max, (*window.shape, 5), dtype)
    cover = rng.choice(np.uint8([0, 1, 2]), window.shape, p=[0.02, 0.02, 0.96])
    cells.put_pixels(window, Raster(data, cover))
    leaves = nodes_in(Window(0, 0, 8, 16))
    for (y, x), means, whole in zip(leaves, *cells.mean_values(leaves), strict=True):
        square = Window.tile(y, x, side, side).slices
        assert whole == ((cover[square] == 2).sum() == side**2)
        assert not whole or (means == np.floor(data[square].mean((0, 1)) + 0.5)).all()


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
