import numpy as np
import pytest

from gigactf.features import Codebook, Raster
from gigactf.grid import Window
from gigactf.index.integral import Integrals
from gigactf.smemm.tree import Tree
from tests import naive
from tests.scenes import scene


@pytest.mark.parametrize("tree", [Tree(8, (1,) * 7, (1, 3, 7)), Tree(16, (1,) * 6, (2,)), Tree(2, (1,) * 4, (2,))])
@pytest.mark.parametrize("plain", [False, True])
def test_node_features_equal_a_direct_count(tree, plain):
    """In a plain image one bin has all 65,536 pixels of a chunk, which is one too many for its 16-bit sums."""
    image = scene((500, 512) if tree.leaf == 2 else (700, 601))[0]
    codebook = Codebook.fit([image], paper=tree.windows == (2,))
    image = image * np.uint8(not plain)
    bins = naive.codes_by_chunk(image, codebook)

    def counts(_, row, column):
        return codebook.cell_counts(Raster(image[Window.tile(row, column, 256, 256).slices]), tree.cell(1))

    integrals, rng = Integrals(tree, codebook.groups, image.shape[:2], counts), np.random.default_rng(0)
    for height in range(tree.top, -1, -1):
        side = tree.side(height)
        last = np.array(Window.of(image.shape).reduced(side).shape) - 1
        nodes = np.vstack([rng.integers(0, last + 1, (4, 2)), last, last * 0])
        features, pixels = integrals.observe(height, nodes)
        for (y, x), found, (covered, _) in zip(nodes * side, features, pixels, strict=True):
            assert covered == bins[y : y + side, x : x + side, 0].size
            expected = []
            for width in tree.windows:
                reach = min(side * (width - 1) // 2, max(16 * tree.leaf, side))
                window = bins[max(y - reach, 0) : y + side + reach, max(x - reach, 0) : x + side + reach]
                expected += [np.bincount(window.ravel(), minlength=codebook.bins) / window[..., 0].size]
            assert np.abs(found - 255 * np.sqrt(np.concatenate(expected))).max() < 0.51
