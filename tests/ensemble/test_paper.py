"""The paper's driver and Dynamic Weighted Majority, each against its rule written out."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import drift
from sklearn.naive_bayes import GaussianNB

from adamant_ml import AdamantError, DriftEnsemble, Level
from benchmarks.ensemble import paper_case


class Reader:
    """A worker that answers with one of the row's values."""

    def __init__(self, name):
        self.name = name

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.name]


def guesses(count, accuracies):
    random = np.random.default_rng(0)
    y = random.integers(2, size=count)
    return y[:, None] ^ (random.random((count, len(accuracies))) > accuracies), y


def primed(workers, **settings):
    """Knows both labels, and has all its weights equal."""
    ensemble = DriftEnsemble([Reader(at) for at in range(workers)], retrain=False, **settings)
    return ensemble.partial_fit([[0] * workers, [0] * workers], [0, 1])


def test_the_papers_case_is_reproduced():
    runs = [paper_case(seed) for seed in range(300)]
    assert np.mean([run.accuracy for run in runs]) >= 0.87
    assert np.mean([run.accuracy - run.unadapted for run in runs]) > 0.1


@pytest.mark.parametrize("batch", [1, 10])
def test_the_heaviest_worker_answers(batch):
    X, y = guesses(200, [0.7, 0.72, 0.74])
    ensemble, weights, expected = primed(3, vote="heaviest", alpha=0.02, beta=0.17), np.ones(3), []
    for start in range(0, 200, batch):
        span = slice(start, start + batch)
        expected += [row[weights > 0.99999 * weights.max()].tolist() for row in X[span]]
        weights *= np.where(X[span] == y[span, None], 1.02, 0.83).prod(axis=0)
    assert all(answer in tied for answer, tied in zip(ensemble.replay(X, y, batch), expected, strict=True))
    assert [worker.weight for worker in ensemble.workers] == pytest.approx(weights / weights.sum(), rel=1e-4)


def test_a_late_label_is_scored_against_what_was_said_then():
    class Counter(Reader):
        """Right until it has learned three rows."""

        rows = 0

        def learn_one(self, x, y):
            self.rows += 1

        def predict_one(self, x):
            return int(self.rows < 3)

    def share(predicts_first):
        ensemble = DriftEnsemble([Counter(0), Reader(0)], vote="heaviest").partial_fit(
            [[1, 0], [1, 1]], [1, 1]
        )
        rows = [[1, at] for at in range(2, 12)]
        if predicts_first:
            ensemble.predict(rows)
        return ensemble.partial_fit(rows[::-1], [1] * 10).workers[0].weight

    assert share(predicts_first=True) == pytest.approx(0.5)
    assert share(predicts_first=False) < 0.5


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=60))
def test_labels_in_any_order_find_the_latest_prediction_of_their_row(calls):
    class Asked(Reader):
        times = 0

        def predict_one(self, x):
            Asked.times += 1
            return 0

    ensemble, waiting = DriftEnsemble([Asked(0)], max_delay=4).partial_fit([[9]], [0]), []
    for predicts, value in calls:
        before = Asked.times
        if predicts:
            ensemble.predict_one([value])
            waiting = [*waiting, value][-4:]
            continue
        ensemble = copy.copy(ensemble) if value == 0 else ensemble
        ensemble.learn_one([value], 0)
        assert (Asked.times == before) == (value in waiting)
        if value in waiting:
            waiting[-1 - waiting[::-1].index(value)] = None
        while waiting and waiting[-1] is None:
            waiting.pop()


def test_a_worker_has_the_alarms_of_rivers_ddm(stream):
    X, y = stream()
    ensemble, oracle = DriftEnsemble.paper(windows=[300], strategies=[(1, 4)]), drift.binary.DDM()
    for row, label in zip(X, y, strict=True):
        answer = ensemble.predict_one(row)
        ensemble.learn_one(row, label)
        if answer is not None:
            oracle.update(answer != label)
        assert (ensemble.workers[0].level is Level.DRIFT) == oracle.drift_detected
    assert ensemble.workers[0].drifts


def test_a_worker_is_naive_bayes_on_its_window(stream):
    X, y = stream(1000)
    ensemble = DriftEnsemble.paper(windows=[200], strategies=[(1, 4)]).partial_fit(X, y)
    oracle = GaussianNB().fit(X[-200:], y[-200:])
    assert np.abs(ensemble.predict_proba(X) - oracle.predict_proba(X)).mean() < 0.02


def feed(ensemble, x, label, until):
    for _ in range(200):
        ensemble.learn_one([x], label)
        if ensemble.workers[0].level is until:
            return
    pytest.fail(f"never reached {until.name}")


@pytest.mark.parametrize(("strategy", "expected"), [(3, "old"), (4, "new")])
def test_a_drift_without_warning_is_ignored_or_trusted(strategy, expected):
    ensemble = DriftEnsemble.paper(windows=[500], strategies=[(1, strategy)])
    ensemble.partial_fit([[0]] + [[9]] * 200, ["old"] + ["old"] * 200)
    ensemble.learn_one([9], "new")
    assert ensemble.workers[0].level is Level.DRIFT
    ensemble.partial_fit([[9]] * 15, ["new"] * 15)
    assert (ensemble.predict_proba_one([9])["new"] > 0.4) == (expected == "new")


@pytest.mark.parametrize(("strategy", "is_kept"), [(1, False), (2, True)])
def test_the_rows_of_a_passed_warning_are_discarded_or_kept(strategy, is_kept):
    ensemble = DriftEnsemble.paper(windows=[1000], strategies=[(strategy, 4)])
    ensemble.partial_fit([[0]] * 300, ["usual", "usual", "usual", "usual", "noise"] * 60)
    feed(ensemble, 0, "noise", until=Level.WARNING)
    ensemble.learn_one([0], "set aside")
    feed(ensemble, 0, "usual", until=Level.NORMAL)
    feed(ensemble, 0, "noise", until=Level.DRIFT)
    assert ensemble.predict_one([0]) == "noise"
    assert (ensemble.predict_proba_one([0])["set aside"] > 1e-3) == is_kept


def test_dynamic_weighted_majority_follows_its_rule():
    X, y = guesses(400, [0.9, 0.6, 0.7])
    ensemble = primed(3, vote="majority", period=3, theta=0.1, max_workers=6)
    weights = np.array([1.0, 1, 1, 0, 0, 0])
    sizes = set()
    for count, (row, label) in enumerate(zip(X, y, strict=True), start=3):
        answers = np.tile(row, 2)
        answer = int(weights @ answers > weights @ (1 - answers))
        assert ensemble.predict_one(row) == answer
        ensemble.learn_one(row, label)
        if count % 3 == 0:
            weights[answers != label] *= 0.5
            weights /= weights.max()
            weights[weights < 0.1] = 0
            if answer != label:
                weights[weights.argmin()] = 1
        assert [worker.weight for worker in ensemble.workers] == pytest.approx(
            weights[weights > 0] / weights.sum()
        )
        sizes.add(len(ensemble.workers))
    assert min(sizes) < 3 < max(sizes)


@pytest.mark.parametrize(
    "settings",
    [
        {"windows": 50},
        {"windows": [50], "strategies": [(1, 4)] * 2},
        {"strategies": [1, 2, 3]},
        {"strategies": [(1, 2)] * 3},
    ],
)
def test_bad_strategies_are_named(settings):
    with pytest.raises(AdamantError, match="pair of strategies"):
        DriftEnsemble.paper(**settings)
