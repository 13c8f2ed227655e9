"""Workers from river and scikit-learn, and the ensemble inside river."""

import copy
import datetime
import pickle

import numpy as np
import pytest
from river import (
    checks,
    datasets,
    drift,
    dummy,
    evaluate,
    linear_model,
    metrics,
    naive_bayes,
    preprocessing,
    tree,
)
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from adamant_ml import AdamantError, DriftEnsemble
from adamant_ml.river import DriftClassifier, DriftDetector


def test_a_lone_river_worker_answers_as_it_does_alone(stream, one_by_one):
    X, y = stream(600)
    rows, given = [dict(enumerate(row)) for row in X], tree.HoeffdingTreeClassifier(grace_period=50)
    ensemble = DriftEnsemble([given], vote="heaviest", retrain=False)
    assert ensemble.replay(X, y)[20:].tolist() == one_by_one(given, rows, y)[20:]


@pytest.mark.parametrize(
    "worker",
    [
        naive_bayes.GaussianNB(),
        preprocessing.StandardScaler() | linear_model.SoftmaxRegression(),
        preprocessing.StandardScaler() | linear_model.LogisticRegression(),
        GaussianNB(),
        SGDClassifier(random_state=0),
    ],
    ids=["river", "pipeline", "binary", "probabilities", "labels only"],
)
def test_a_worker_is_retrained_after_a_drift_on_unscaled_rows_with_gaps(stream, worker):
    X, y = stream(500)
    X = X * [1e6, 1, 1e-3, 1, 1] + 50
    X[::11, 4] = np.nan
    ensemble = DriftEnsemble([worker])
    assert (ensemble.replay(X, np.array(["z", "y", "x"])[y]) == np.array(["z", "y", "x"])[y])[
        -120:
    ].mean() > 0.75


def test_outside_and_built_in_workers_share_the_vote(untidy, one_by_one, tmp_path):
    rows, labels = (part[420:620] for part in untidy)
    ensemble = DriftEnsemble(
        ["default", GaussianNB(), tree.HoeffdingTreeClassifier(nominal_attributes=["host"])]
    )
    fresh = copy.copy(ensemble)
    predictions = ensemble.replay(rows[:100], labels[:100], 5).tolist()
    assert [worker.name for worker in ensemble.workers[-2:]] == ["GaussianNB", "HoeffdingTreeClassifier"]
    with pytest.raises(AdamantError, match="GaussianNB; use pickle"):
        ensemble.save(tmp_path / "state")
    predictions += pickle.loads(pickle.dumps(ensemble)).replay(rows[100:], labels[100:], 5).tolist()
    assert predictions == one_by_one(fresh, rows, labels, 5)


@pytest.mark.parametrize("vote", ["stacked", "heaviest", "majority"])
def test_with_no_opinion_yet_the_only_label_is_certain(vote):
    ensemble = DriftEnsemble([GaussianNB()], vote=vote).partial_fit([[1], [2]], ["a", "a"])
    assert ensemble.predict_proba_one([1]) == {"a": 1}


def test_an_estimator_of_counts_gets_them_unscaled():
    random = np.random.default_rng(0)
    y = random.integers(2, size=150)
    assert (
        DriftEnsemble([MultinomialNB()]).replay(random.poisson(1 + 6 * np.eye(2)[y]), y) == y
    ).mean() > 0.9


@pytest.mark.parametrize("worker", [naive_bayes.GaussianNB(), GaussianNB()])
def test_the_majority_vote_starts_copies_of_an_outside_worker(stream, worker):
    X, y = stream(400)
    ensemble = DriftEnsemble([worker], vote="majority", period=10, max_workers=3)
    assert (ensemble.replay(X, y) == y)[-80:].mean() > 0.7
    assert len(ensemble.workers) > 1


def test_a_river_worker_gets_values_that_built_in_workers_do_not_read():
    weekday = preprocessing.OneHotEncoder() | linear_model.LogisticRegression()
    rows = [{"day": datetime.date(2020, 1, 1 + at % 2)} for at in range(200)]
    labels = [at % 2 == 0 for at in range(200)]
    assert DriftEnsemble([weekday]).replay(rows, labels)[-50:].tolist() == labels[-50:]


@pytest.mark.parametrize(
    "worker", [RandomForestClassifier(), SGDRegressor(), linear_model.LinearRegression(), GaussianNB, 3]
)
def test_what_is_no_online_classifier_is_refused(worker):
    with pytest.raises(AdamantError, match="a worker is a river classifier"):
        DriftEnsemble([worker])


def test_progressive_validation_scores_what_replay_predicts():
    rows, labels = zip(*datasets.Phishing(), strict=True)
    score = evaluate.progressive_val_score(datasets.Phishing(), DriftClassifier(), metrics.Accuracy())
    assert score.get() == pytest.approx((DriftEnsemble().replay(rows, labels) == labels)[1:].mean())


def test_it_runs_in_a_pipeline_with_late_labels_and_probabilities():
    model = preprocessing.StandardScaler() | DriftClassifier(DriftEnsemble.paper())
    assert evaluate.progressive_val_score(datasets.Phishing(), model, metrics.ROCAUC(), delay=20).get() > 0.85


def test_a_clone_starts_afresh():
    model = DriftClassifier(DriftEnsemble.paper())
    model.learn_one({"a": 1}, True)
    assert (model.ensemble.samples, model.clone().ensemble.samples) == (1, 0)


@pytest.mark.slow
def test_rivers_own_checks_pass():
    checks.check_estimator(DriftClassifier())


def test_the_detector_stands_in_for_rivers(stream, one_by_one):
    X, y = stream(1000)
    rows = [dict(enumerate(row)) for row in X]
    ours, theirs = (
        one_by_one(drift.DriftRetrainingClassifier(naive_bayes.GaussianNB(), detector), rows, y)
        for detector in (DriftDetector("ddm"), drift.binary.DDM())
    )
    assert ours == theirs


def test_a_row_that_a_worker_cannot_predict_names_it_and_is_not_learned():
    ensemble = DriftEnsemble(["bayes", linear_model.LogisticRegression()]).partial_fit({"a": [0, 1]}, [0, 1])
    with pytest.raises(AdamantError, match="worker LogisticRegression cannot predict"):
        ensemble.learn_one({"a": "text"}, 1)
    assert ensemble.samples == 2


def test_the_other_workers_learn_a_row_that_one_cannot():
    learned = []

    class Recorder(dummy.NoChangeClassifier):
        def learn_one(self, x, y):
            learned.append((x, y))

    ensemble = DriftEnsemble([linear_model.LogisticRegression(), Recorder()])
    with pytest.raises(AdamantError, match="worker LogisticRegression cannot learn"):
        ensemble.learn_one({"a": "text"}, 1)
    assert learned == [({"a": "text"}, 1)]


def test_a_negative_reading_does_not_stop_a_worker_that_counts():
    ensemble = DriftEnsemble([MultinomialNB()]).partial_fit([[-1, 5], [5, 0], [0, 4], [4, -1]], list("abab"))
    assert ensemble.predict([[-2, 6], [6, -2]]).tolist() == ["a", "b"]
