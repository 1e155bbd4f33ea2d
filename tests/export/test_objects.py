import numpy as np
import pytest
from scipy import ndimage

from gigactf.export.grids import LabelGrid
from gigactf.export.objects import Objects
from gigactf.grid import Window
from tests.export.results import make_result, speckled


@pytest.mark.parametrize(("shape", "noise"), [((50, 70), 0.1), ((33, 41), 1), ((40, 1), 0.5), ((1, 30), 0.5)])
def test_objects_and_their_borders(tmp_path, shape, noise):
    labels = speckled(shape, noise=noise)
    objects = Objects(LabelGrid.of(make_result(tmp_path / "r", labels)))
    numbers = objects.numbers()(Window.of(shape))
    np.testing.assert_array_equal(objects.ids[numbers], labels)
    for id in (1, 2, 3):
        slow, count = ndimage.label(labels == id)
        assert len(set(zip(slow[slow > 0], numbers[slow > 0], strict=True))) == count == np.sum(objects.ids == id)

    lengths = np.zeros((len(objects.ids),) * 2)
    for first, second in ((numbers[1:], numbers[:-1]), (numbers[:, 1:], numbers[:, :-1])):
        for a, b in zip(first.ravel(), second.ravel(), strict=True):
            lengths[min(a, b), max(a, b)] += a != b and min(a, b) > 0
    np.testing.assert_array_equal(objects.borders().toarray(), lengths)
