import numpy as np
import pytest

from gigactf.features import Codebook, Raster
from gigactf.features.levels import to_bytes
from gigactf.sources import Pixels
from tests import naive


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_cell_counts_equal_a_direct_count(seed, paper):
    rng = np.random.default_rng(seed)
    bands, cell = (3, 1, 3, 4, 2, 3, 7, 16)[seed], 1 << int(rng.integers(6))
    data = rng.integers(0, rng.integers(20, 257), (*rng.integers(1, 90, 2), bands)).astype(np.uint8)
    cover = rng.integers(0, 3, data.shape[:2]).astype(np.uint8) if seed % 2 else np.full(data.shape[:2], 2, np.uint8)
    codebook = Codebook.fit([data], paper)
    counts = codebook.cell_counts(Raster(data, cover if seed % 2 else None), cell)
    bins = naive.codes(data, codebook)
    for y, x in np.ndindex(counts.shape[:2]):
        square = np.s_[y * cell : (y + 1) * cell, x * cell : (x + 1) * cell]
        expected = np.bincount(bins[square][cover[square] > 0].ravel(), minlength=codebook.bins)
        assert counts[y, x].tolist() == [*expected, np.count_nonzero(cover[square] < 2)]


def test_histograms_do_not_change_under_turns_and_flips():
    data = np.random.default_rng(0).integers(0, 256, (50, 70, 3)).astype(np.uint8)
    codebook = Codebook.fit([data])
    for turned in (np.rot90(data), data[::-1], data.transpose(1, 0, 2)):
        assert (codebook.histogram(Pixels(turned)) == codebook.histogram(Pixels(data))).all()


def test_the_papers_bins_are_equally_full_and_equal_thresholds_merge():
    data = np.random.default_rng(0).normal(128, 40, (300, 300, 1)).clip(0, 255).astype(np.uint8)
    counts = Codebook.fit([data], paper=True).histogram(Pixels(data))
    assert len(counts) == 30
    assert counts.max() < 1.6 * counts.min()
    assert Codebook.fit([data // 128], paper=True).bins <= 3


@pytest.mark.parametrize(("dtype", "low", "high"), [("uint16", 100, 4000), ("int16", -900, 900), ("float32", 0, 0.01)])
def test_any_type_is_stretched_over_the_bytes(dtype, low, high):
    data = np.linspace(low, high, 10_000).astype(dtype).reshape(100, 100, 1)
    valid = np.arange(10_000).reshape(100, 100) > 5
    data[~valid] = 30_000
    stretched = to_bytes(Pixels(data, valid), Codebook.fit([Pixels(data, valid)]).tone).data[valid]
    assert np.abs(stretched.ravel() - np.linspace(0, 255, len(stretched))).max() < 2
