import numpy as np
import pytest

from gigactf.smemm.calibration import Calibration
from gigactf.smemm.novelty import TopNovelty


@pytest.mark.parametrize("points", [1, 2, 30, 101])
def test_percents_follow_the_curve(points):
    rng = np.random.default_rng(points)
    curve = np.array([np.sort(rng.choice(101, points, replace=False)) / 100, np.sort(rng.random(points) ** 3)])
    leads = np.concatenate([rng.random(3000), curve[0], [0, 1, 1 + 1e-9]])
    expected = np.maximum(np.floor(100 * np.interp(leads, *curve) + 0.5), 1)
    np.testing.assert_array_equal(Calibration(curve).percent(leads), expected)


def test_calibration_learns_how_often_a_lead_is_right():
    rng = np.random.default_rng(0)
    leads, labelled = rng.uniform(0.4, 1, 100_000), rng.random(100_000)
    calibration = Calibration.fit(leads, labelled * (rng.random(100_000) < leads**2), labelled)
    asked = np.linspace(0.42, 0.98, 200)
    percents = calibration.percent(asked).astype(int)
    assert np.abs(percents - 100 * asked**2).max() < 4 and (np.diff(percents) >= 0).all()


def test_one_wrong_leaf_does_not_make_a_lead_worthless():
    assert 50 < Calibration.fit(np.ones(1), np.zeros(1), np.ones(1)).percent(np.ones(1))[0] < 100


@pytest.mark.parametrize("seed", range(4))
def test_a_node_is_familiar_if_a_prototype_is_near_in_colour_and_one_in_all(seed):
    rng = np.random.default_rng(seed)
    prototypes, nodes = (rng.integers(0, 256, (count, 9), np.uint8) for count in (1 + 5 * seed, 300))
    gaps, pixels = (nodes[:, None].astype(int) - prototypes) ** 2, rng.integers(0, 100, 300)
    distances = [gaps[..., :bins].sum(2).min(1) for bins in (4, 9)]
    reach = [np.sort(own)[200] for own in distances]
    detector = TopNovelty(prototypes, np.array([(4, reach[0]), (9, reach[1])]), np.array([10]))
    expected = (distances[0] <= reach[0]) & (distances[1] <= reach[1]) | (pixels < 10)
    assert (detector.is_odd(nodes, pixels) != expected).all()


def test_a_detector_knows_more_of_what_it_saw_and_nothing_else():
    rng = np.random.default_rng(0)

    def histograms(shares):
        return np.rint(255 * np.sqrt(rng.multinomial(256, shares, 500) / 256)).astype(np.uint8)

    *known, other = rng.dirichlet(np.ones(20), 4)
    detector, pixels = TopNovelty.fit(np.vstack([histograms(s) for s in known]), 256, 8), np.full(500, 256)
    assert all(detector.is_odd(histograms(shares), pixels).mean() < 0.03 for shares in known)
    assert detector.is_odd(histograms(other), pixels).all()
