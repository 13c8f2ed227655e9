import numpy as np
import pytest

from adamant_ml import DriftEnsemble

POOLS = {
    "default": DriftEnsemble,
    "paper": DriftEnsemble.paper,
    "majority": lambda **settings: DriftEnsemble(vote="majority", period=10, max_workers=5, **settings),
}


@pytest.fixture(params=POOLS)
def make(request):
    """Makes an ensemble of each built-in kind."""
    return POOLS[request.param]


@pytest.fixture(scope="session")
def stream():
    """Makes rows whose class is the largest of the first features, under names that turn halfway."""

    def rows_and_labels(count=3000, features=5, classes=3, seed=0):
        X = np.random.default_rng(seed).normal(size=(count, features))
        return X, (X[:, :classes].argmax(axis=1) + (np.arange(count) >= count // 2)) % classes

    return rows_and_labels


@pytest.fixture(scope="session")
def untidy():
    """Rows with categories, gaps and late features, and labels of which most come late."""
    random = np.random.default_rng(1)
    rows, labels = [], []
    for at in range(1500):
        host, loss = f"host{random.integers(2 + at // 100)}", random.random()
        row = {"host": host, "loss": loss, "rate": None if at % 7 == 0 else 1e9 + random.normal()}
        rows.append(row | {f"late{at // 300}": random.random()})
        labels.append((host, loss > 0.5) if at > 500 else ("any", loss > 0.5))
    return rows, labels


@pytest.fixture(scope="session")
def one_by_one():
    def replay(ensemble, rows, labels, batch=1):
        predictions = []
        for start in range(0, len(rows), batch):
            predictions += [ensemble.predict_one(row) for row in rows[start : start + batch]]
            for row, label in zip(rows[start : start + batch], labels[start : start + batch], strict=True):
                ensemble.learn_one(row, label)
        return predictions

    return replay
