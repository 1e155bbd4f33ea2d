import numpy as np
import pytest
from sklearn.svm import LinearSVC

from gigactf.errors import LabelError, ModelError
from gigactf.parts import Classifier, Group
from gigactf.parts.svm import column_scales, fit_classifier, mean_class_accuracy


def blobs(count, seed=0, spread=1.0):
    labels = np.arange(count) % 3
    return (np.random.default_rng(seed).normal(5, spread, (count, 40)) + 3 * np.eye(3, 40)[labels]).astype("f4"), labels


def test_weights_are_those_of_a_linear_svm():
    features, labels = blobs(90)
    classifier, scales = fit_classifier(features, labels), column_scales(features, [])
    centred = (features - features.mean(0)) * scales
    reference = LinearSVC(C=classifier.c, intercept_scaling=100, dual=False, tol=1e-8).fit(centred, labels)
    margins = features @ classifier.weights.T + classifier.biases
    np.testing.assert_allclose(margins, reference.decision_function(centred), atol=0.03)


def test_scores_estimate_accuracy_and_ignore_the_batch():
    classifier, (features, labels) = fit_classifier(*blobs(150)), blobs(300, seed=1)
    best, scores = classifier.predict(features)
    assert np.mean(best == labels) > 0.85
    assert scores.mean() == pytest.approx(np.mean(best == labels), abs=0.08)
    assert scores.tolist() == [classifier.predict(row[None])[1][0] for row in features]


def test_extra_columns_count_whatever_their_units():
    (features, labels), noise = blobs(90, spread=0.3), np.random.default_rng(2).normal(0, 1e3, (90, 50))
    assert fit_classifier(np.hstack([noise, 1e-3 * features]), labels, [Group("noise", 50)]).validation_accuracy > 90


def test_variants_of_a_row_do_not_leak_into_validation():
    noise = np.random.default_rng(0).normal(size=(60, 300))
    assert fit_classifier(np.vstack([noise, noise]), np.arange(60) % 2).validation_accuracy < 75


def test_a_class_of_one_example_is_learned_without_validation():
    classifier = fit_classifier(np.eye(3), ["b", "a", "b"])
    assert classifier.validation_accuracy is None
    assert [classifier.classes[k] for k in classifier.predict(np.eye(3))[0]] == ["b", "a", "b"]


def test_accuracy_weighs_classes_equally():
    assert mean_class_accuracy(np.array([0, 0, 0, 1]), np.zeros(4)) == 50


def test_misfits_are_refused():
    with pytest.raises(LabelError, match="two classes"):
        fit_classifier(np.eye(3), [1, 1, 1])
    with pytest.raises(LabelError, match="3 rows"):
        fit_classifier(np.eye(3), [1, 2])
    classifier = fit_classifier(*blobs(12))
    with pytest.raises(ModelError, match="40 features"):
        classifier.predict(np.zeros((1, 3)))
    with pytest.raises(ModelError, match="damaged"):
        Classifier.from_dict(classifier.to_dict() | {"classes": [1]})
