import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from gigactf.errors import GigactfError, LabelError, ModelError
from gigactf.parts import Hierarchy, Settings, found_parts, learn_hierarchy, part_histograms, parts_sheet
from gigactf.parts.histograms import part_groups
from gigactf.parts.learning import sample
from tests.parts import naive
from tests.parts.samples import SMALL, assert_same, drawings

TRAINING = drawings(8, size=(200, 200))


@pytest.fixture(scope="module")
def hierarchy():
    return learn_hierarchy(*TRAINING, SMALL)


def test_every_layer_is_learned_within_its_limits(hierarchy):
    for layer, parts, subparts in zip(hierarchy.layers, SMALL.parts, SMALL.subparts, strict=True):
        compositions = layer.compositions()
        assert 0 < len(set(compositions)) == len(compositions) <= parts
        assert all(2 <= len(composition) <= subparts for composition in compositions)


def test_every_pooled_part_occurs_in_the_training_images(hierarchy):
    counts = [[found.counts() for found in hierarchy.detect(grey)] for grey in TRAINING[0]]
    assert all(sum(layer).all() for layer in zip(*counts, strict=True))


def test_histograms_match_the_reference(hierarchy):
    grey = np.hstack(drawings(1, seed=5, size=(96, 48))[0])
    masks = naive.edges(grey, 6, *np.multiply(SMALL.thresholds, hierarchy.energy_scale)) == np.arange(6)[:, None, None]
    masks = naive.detect(masks, hierarchy.layers[0].compositions(), 1)
    regions = [masks[:, y : y + 48, x : x + 72].sum((1, 2)) for y in (0, 24, 48) for x in (0, 36, 72)]
    densities = [np.transpose(regions).ravel() / grey.size]
    for layer in hierarchy.layers[1:]:
        masks = naive.detect(naive.undersample(masks, 3), layer.compositions(), 1)
        densities.append(masks.mean((1, 2)))
    assert all(density.any() for density in densities)
    expected = np.sqrt(np.concatenate(densities))
    np.testing.assert_allclose(part_histograms(hierarchy, grey)[: len(expected)], expected, rtol=1e-6)


def test_parts_move_with_the_image(hierarchy):
    patch = np.hstack(drawings(1)[0])
    here, there = (np.pad(patch, pads, constant_values=60) for pads in ([(9, 27), (9, 36)], [(27, 9), (36, 9)]))
    for first, second, cell in zip(hierarchy.detect(here), hierarchy.detect(there), (1, 1, 3, 9), strict=True):
        assert first.counts().any()
        np.testing.assert_array_equal(np.roll(first.unpack(), (18 // cell, 27 // cell), (1, 2)), second.unpack())


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (64, 64)])
def test_blank_images_of_any_size_have_no_parts(hierarchy, shape):
    vector = part_histograms(hierarchy, np.full(shape, 200, np.uint8))
    assert vector.tolist() == [0] * sum(group.size for group in part_groups(hierarchy))


def test_learning_depends_on_the_seed_and_not_on_the_map():
    def elsewhere(function, tasks):
        def run(message):
            function, task = pickle.loads(message)
            return pickle.loads(pickle.dumps(function(task)))

        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(run, [pickle.dumps((function, task)) for task in tasks[::-1]]))[::-1]

    arguments = *drawings(60, size=(32, 32)), replace(SMALL, max_images=150)
    here = learn_hierarchy(*arguments, seed=1).to_dict()
    assert_same(here, learn_hierarchy(*arguments, seed=1, map=elsewhere).to_dict())
    assert not np.array_equal(here["L3"], learn_hierarchy(*arguments, seed=2).to_dict()["L3"])


def test_sampling_cuts_the_largest_classes():
    assert [len(members) for members in sample(63, [0] * 3 + [1] * 40 + [2] * 20, 23, 0)] == [3, 10, 10]


@pytest.mark.parametrize(("count", "labels"), [(0, None), (3, [1, 2])])
def test_each_image_needs_a_label(count, labels):
    with pytest.raises(LabelError):
        learn_hierarchy(drawings(1)[0][:count], labels)


@pytest.mark.parametrize(
    "damage",
    [
        {"L3": np.full((1, 2, 3), (999, 0, 0))},
        {"L2": np.full((40, 2, 3), (0, 99, 0))},
        {"L4": np.zeros(3)},
        {"settings": {"unknown": 1}},
        {"energy_scale": None},
    ],
)
def test_a_damaged_hierarchy_is_refused(hierarchy, damage):
    with pytest.raises(ModelError, match="damaged"):
        Hierarchy.from_dict(hierarchy.to_dict() | damage)


@pytest.mark.parametrize(
    "setting", [{"thresholds": (0.1, 0.2)}, {"undersampling": 0.5}, {"parts": (9,)}, {"views": ()}, {"directions": 1}]
)
def test_impossible_settings_are_named(setting):
    with pytest.raises(GigactfError, match=next(iter(setting))):
        Settings(**setting)


def test_pictures_show_what_there_is(hierarchy):
    def is_coloured(picture):
        return np.ptp(np.asarray(picture), axis=2).any()

    assert is_coloured(parts_sheet(hierarchy))
    assert parts_sheet(hierarchy, per_layer=4).height < parts_sheet(hierarchy).height
    assert is_coloured(found_parts(hierarchy, drawings(1)[0][0]))
    assert not is_coloured(found_parts(hierarchy, np.zeros((5, 9), np.uint8)))
