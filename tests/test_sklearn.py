"""`SelectorClassifier` keeps scikit-learn's conventions, and a selector's guarantees."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import adamant_ml as am
from adamant_ml.sklearn import SelectorClassifier

QUICK = {"known": "index", "fallback": "ls-svm"}


@parametrize_with_checks([SelectorClassifier(**QUICK)])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks([SelectorClassifier()])
def test_the_estimator_checks_with_the_defaults(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("SelectorClassifier", SelectorClassifier(**QUICK))


def test_random_labels_are_recalled_with_their_type():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 3)), random.choice(np.array([30, -1, 7], np.int16), 60)
    X[::7, 1] = np.nan
    np.testing.assert_array_equal(SelectorClassifier(**QUICK).fit(X, y).predict(X), y, strict=True)


def test_equal_rows_get_their_commonest_label():
    classifier = SelectorClassifier(**QUICK).fit([[0], [0], [0], [1]], ["a", "b", "b", "a"])
    assert classifier.predict([[0], [1]]).tolist() == ["b", "a"]


def test_the_selector_has_the_frames_names_and_the_settings():
    frame = pd.DataFrame({"loss": [0, 1, 8, 9], "rate": [5, 5, 5, 6]})
    classifier = SelectorClassifier(**QUICK, tolerance={"loss": 0.3}, safe="udp")
    selector = classifier.fit(frame, ["udp", "tcp", "tcp", "tcp"]).selector_
    assert selector.safe_option == "udp"
    assert selector.decide({"rate": 5, "loss": 0.2})[:2] == ("udp", am.Source.KNOWN)
    with pytest.raises(ValueError, match="'loss' is missing"):
        classifier.predict(frame.assign(loss=np.nan))


def test_a_grid_search_finds_a_good_classifier():
    search = GridSearchCV(SelectorClassifier(known="index"), {"fallback": ["ls-svm", "svm-linear"]}, cv=3)
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.9


def test_rows_fitted_as_float32_are_known_in_either_precision():
    rows, labels = np.array([[0.1], [0.2], [0.3], [0.4]]), [0, 1, 0, 1]
    classifier = SelectorClassifier(known="index", fallback="ls-svm").fit(rows.astype(np.float32), labels)
    assert classifier.predict(rows).tolist() == classifier.predict(rows.astype(np.float32)).tolist() == labels
