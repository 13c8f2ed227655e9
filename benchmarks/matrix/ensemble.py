"""The drift ensemble beside river's models, each for the job that it is known for."""

import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from river import drift, forest, naive_bayes
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from adamant_ml import DriftEnsemble
from benchmarks.matrix import Case

SHAPES = [(300, 5, 2), (500, 30, 5), (500, 300, 5)]
"""Rows, features and classes, where river has to keep up."""
LENGTHS = [1_000, 20_000, 200_000]


def generated(rows: int, features: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(rows, features, n_informative=features // 2, n_classes=classes, random_state=3)


def row_by_row(make, rows: list[dict], labels: list):
    model = make()
    for row, label in zip(rows, labels, strict=True):
        model.predict_one(row)
        model.learn_one(row, label)
    return model


def cases(scale: int, folder: Path) -> Iterator[Case]:
    X, y = generated(*SHAPES[scale])
    size, labels = f"{len(y)} rows of {X.shape[1]}", y.tolist()
    frame = pd.DataFrame(X).add_prefix("f")
    rows = frame.to_dict("records")
    make_forest = partial(forest.ARFClassifier, 10, seed=0)

    def make_bayes():
        return drift.DriftRetrainingClassifier(naive_bayes.GaussianNB(), drift.binary.DDM())

    def fed(make):
        return partial(row_by_row, make, rows, labels)

    yield Case("ensemble, row by row", size, fed(DriftEnsemble), "river's forest", fed(make_forest))
    yield Case(
        "paper's ensemble, row by row",
        size,
        fed(DriftEnsemble.paper),
        "river's Bayes and DDM",
        fed(make_bayes),
    )
    majority = partial(DriftEnsemble, vote="majority")
    yield Case("weighted majority, row by row", size, fed(majority), "river's Bayes and DDM", fed(make_bayes))
    yield Case(
        "ensemble with a river worker",
        size,
        fed(partial(DriftEnsemble, ["default", naive_bayes.GaussianNB()])),
    )
    yield Case(
        "ensemble with a scikit-learn worker", size, lambda: DriftEnsemble([GaussianNB()]).replay(X, y)
    )

    ours, theirs = fed(DriftEnsemble)(), fed(make_forest)()
    yield Case(
        "ensemble predicts a frame",
        size,
        lambda: ours.predict(frame),
        "river's forest",
        lambda: list(map(theirs.predict_one, rows)),
    )
    yield Case(
        "ensemble through pickle",
        size,
        lambda: pickle.loads(pickle.dumps(ours)),
        "river's forest",
        lambda: pickle.loads(pickle.dumps(theirs)),
    )
    yield Case(
        "ensemble through a file",
        size,
        lambda: (ours.save(folder / "state"), DriftEnsemble.load(folder / "state")),
    )

    long_X, long_y = generated(LENGTHS[scale], 20, 4)
    size = f"{len(long_y):,} rows"
    with_text = pd.DataFrame(long_X).assign(host=[f"host{at % 30}" for at in range(len(long_y))])
    yield Case("replay an array", size, lambda: DriftEnsemble().replay(long_X, long_y))
    yield Case("replay in batches of 1,000", size, lambda: DriftEnsemble().replay(long_X, long_y, 1000))
    yield Case("replay a frame with text", size, lambda: DriftEnsemble().replay(with_text, long_y))
    yield Case("partial_fit after a prediction", size, lambda: _after_predicting(long_X, long_y))
    classes = 10 ** (scale + 1)
    yield Case(
        "replay many classes",
        f"{classes:,} classes",
        lambda: DriftEnsemble().replay(long_X[:1000], np.arange(1000) % classes),
    )


def _after_predicting(X: np.ndarray, y: np.ndarray) -> None:
    """Predictions whose labels never come must not slow learning down."""
    ensemble = DriftEnsemble()
    ensemble.predict(X[:1000] + 1)
    ensemble.partial_fit(X, y)
