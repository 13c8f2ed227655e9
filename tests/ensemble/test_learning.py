"""What the default pool learns, and that every way of feeding it gives the same."""

import threading

import numpy as np
import pytest

from adamant_ml import AdamantError, DriftEnsemble, Level
from benchmarks.ensemble import FOREST, read_stream


def test_it_recovers_from_a_drift(make, stream):
    X, y = stream(4000)
    right = make().replay(X, y) == y
    assert right[1500:2000].mean() > 0.85
    assert right[2000:2010].mean() < 0.6
    assert right[2500:].mean() > 0.85


def test_it_learns_what_no_line_divides():
    X = np.random.default_rng(0).random((4000, 4))
    y = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)
    assert (DriftEnsemble().replay(X, y) == y)[2000:].mean() > 0.97


def test_it_does_not_see_a_label_before_predicting_it(make):
    random = np.random.default_rng(0)
    X, y = random.random((6000, 3)), random.integers(2, size=6000)
    assert 0.47 < (make().replay(X, y) == y).mean() < 0.53


def test_it_beats_the_forest_on_public_streams(shared_data):
    margins = []
    for name, forest in FOREST.items():
        X, y = read_stream(shared_data, name, 20_000)
        margins.append(100 * (DriftEnsemble().replay(X, y) == y).mean() - forest)
    assert min(margins) > -0.5
    assert np.mean(margins) > 2


@pytest.mark.parametrize("batch", [1, 7])
def test_rows_one_by_one_give_what_replay_does(make, untidy, one_by_one, batch):
    assert one_by_one(make(), *untidy, batch) == make().replay(*untidy, batch).tolist()


def test_batches_by_hand_give_what_replay_does(make, stream):
    X, y = stream()
    ensemble, predictions = make(), []
    for start in range(0, len(y), 50):
        predictions += ensemble.predict(X[start : start + 50]).tolist()
        ensemble.partial_fit(X[start : start + 50], y[start : start + 50])
    assert predictions == make().replay(X, y, 50).tolist()


def test_learning_needs_no_prediction_first(make, stream):
    X, y = stream()
    replayed = make()
    replayed.replay(X, y)
    assert np.array_equal(make().partial_fit(X, y).predict_proba(X), replayed.predict_proba(X))


@pytest.mark.parametrize(("threads", "batch"), [(2, 1), (3, 10), (50, 1)])
def test_threads_give_the_same_and_leave_the_same(make, stream, threads, batch):
    X, y = stream(9000, features=60)
    alone, spread = make(), make()
    assert np.array_equal(alone.replay(X, y, batch), spread.replay(X, y, batch, threads))
    assert alone.workers == spread.workers
    assert np.array_equal(alone.replay(X[:500], y[:500]), spread.replay(X[:500], y[:500]))


def test_threads_refuse_a_batch_whose_predictions_are_not_kept(stream):
    with pytest.raises(AdamantError, match="max_delay"):
        DriftEnsemble(max_delay=5).replay(*stream(), batch=6, threads=2)


def test_threads_may_share_an_ensemble(untidy):
    ensemble = DriftEnsemble()

    def feed():
        for row, label in zip(*untidy, strict=True):
            ensemble.predict_one(row)
            ensemble.learn_one(row, label)

    threads = [threading.Thread(target=feed) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert ensemble.samples == 3 * len(untidy[0])


def test_labels_later_than_max_delay_are_still_learned(stream):
    X, y = stream()
    assert (DriftEnsemble(max_delay=2).replay(X, y, batch=50) == y)[-500:].mean() > 0.9


def test_before_any_label_there_is_no_prediction(make):
    ensemble = make()
    assert ensemble.predict_one({"a": 1}) is None
    assert ensemble.predict_proba_one({"a": 1}) == {}
    assert ensemble.predict([{"a": 1}]).tolist() == [None]
    assert ensemble.replay([[1], [2], [3]], ["x"] * 3, batch=2).tolist() == [None, None, "x"]


def test_probabilities_agree_with_predictions(make, stream):
    X, y = stream()
    ensemble = make().partial_fit(X, np.array(["c", "a", "b"])[y])
    probabilities = ensemble.predict_proba(X)
    assert ensemble.classes_.tolist() == ["a", "b", "c"]
    assert probabilities.sum(axis=1) == pytest.approx(1)
    chosen = np.searchsorted(ensemble.classes_, ensemble.predict(X))
    assert np.array_equal(probabilities[np.arange(len(X)), chosen], probabilities.max(axis=1))
    assert ensemble.predict_proba_one(X[0]) == pytest.approx(dict(zip("abc", probabilities[0], strict=True)))


def test_workers_show_their_weights_and_levels(stream):
    X, y = stream()
    ensemble = DriftEnsemble().partial_fit(X[:1500], y[:1500])
    weights = {worker.name: worker.weight for worker in ensemble.workers}
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["softmax regression"] > 10 * weights["last label"]
    levels = set()
    for row, label in zip(X[1500:1560], y[1500:1560], strict=True):
        ensemble.learn_one(row, label)
        levels |= {worker.level for worker in ensemble.workers}
    assert levels == set(Level)
    assert sum(worker.drifts > 0 for worker in ensemble.workers) > 5


def test_memory_is_bounded_on_an_endless_stream_of_new_categories(make, tmp_path):
    ensemble, sizes = make(), []
    for lap in range(3):
        steps = range(lap * 9000, (lap + 1) * 9000)
        rows = [{"id": f"user{step}", "load": step % 10} for step in steps]
        ensemble.replay(rows, [step % 10 > 4 for step in steps])
        ensemble.predict(rows[:2000])
        ensemble.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert sizes[2] < 1.02 * sizes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vote": "loudest"}, "vote must be"),
        ({"workers": []}, "from 1 to 256 workers"),
        ({"workers": "bayes"}, "must be a list"),
        ({"workers": ["forest"]}, "'trees', not 'forest'"),
        ({"workers": ["linear"], "vote": "majority"}, "singly"),
        ({"vote": "heaviest", "beta": 1}, "beta must be"),
        ({"vote": "heaviest", "alpha": float("nan")}, "alpha must be"),
        ({"period": 0}, "period must be"),
        ({"max_delay": 10**9}, "max_delay must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(AdamantError, match=message):
        DriftEnsemble(**settings)
