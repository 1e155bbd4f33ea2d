from dataclasses import asdict

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from gigactf.parts import Settings
from gigactf.parts.extractor import PartsExtractor
from tests.parts.samples import SMALL, drawings


def test_grid_search_over_images_of_mixed_size_and_mode():
    (tiles, labels), (larger, more) = drawings(4), drawings(4, seed=1, size=(70, 90))
    pipeline = make_pipeline(PartsExtractor(parts=SMALL.parts), LinearSVC())
    grid = {"partsextractor__undersampling": [2.5, 3], "partsextractor__parts_only": [True, False]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
    search.fit(tiles + [np.dstack([tile] * 3) for tile in larger], labels + more)
    assert search.score(*drawings(3, seed=2)) == 1


def test_a_stacked_array_without_labels():
    stack = np.stack(drawings(4, size=(200, 200))[0])
    extractor = PartsExtractor(parts=SMALL.parts)
    with pytest.raises(NotFittedError):
        extractor.transform(stack)
    matrix = extractor.fit_transform(stack)
    assert all(len(layer) for layer in extractor.features_.hierarchy.layers)
    assert matrix.shape == (12, len(set(extractor.get_feature_names_out())))
    np.testing.assert_array_equal(matrix, extractor.fit(list(stack)).transform(np.stack([stack] * 3, axis=-1)))


def test_every_setting_is_a_parameter():
    assert asdict(Settings()).items() <= PartsExtractor().get_params().items()
