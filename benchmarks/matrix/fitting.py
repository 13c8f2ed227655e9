"""Fitting and evaluating, beside the scikit-learn code that does each job."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import QuantileTransformer
from sklearn.svm import SVC

from adamant_ml import Measurements, Selector
from benchmarks.choosing import generated
from benchmarks.matrix import Case

ENVIRONMENTS = (60, 300, 3_000)
OPTIONS, FEATURES = 8, 6
FOLDS = KFold(5, shuffle=True, random_state=0)


def network(nodes: int, iterations: int) -> MLPClassifier:
    return MLPClassifier((nodes,), "tanh", solver="lbfgs", max_iter=iterations, random_state=0)


def searched(runs: Measurements) -> None:
    """Choose an SVM or a network by cross-validation, then grow a network until it is right in every row."""
    labels, scaling = runs.costs.argmin(axis=1), QuantileTransformer(n_quantiles=24)
    grid = [
        {"learner__kernel": ["linear", "poly", "rbf"], "learner__C": [1, 10, 100]},
        {"learner": [network(12, 100)]},
    ]
    with warnings.catch_warnings(action="ignore"):
        pipeline = Pipeline([("scaling", scaling), ("learner", SVC(coef0=1))])
        GridSearchCV(pipeline, grid, cv=FOLDS).fit(runs.environments, labels)
        inputs = 2 * scaling.fit_transform(runs.environments) - 1
        for nodes in (2, 4, 8, 16, 32, 64):
            if network(nodes, 1000).fit(inputs, labels).score(inputs, labels) == 1:
                break


def validated_forest(runs: Measurements) -> RandomForestRegressor:
    forest = RandomForestRegressor(random_state=0)
    cross_val_predict(forest, runs.environments, runs.costs, cv=FOLDS)
    return forest.fit(runs.environments, runs.costs)


def regrets(forest: RandomForestRegressor, runs: Measurements) -> np.ndarray:
    picks = forest.predict(runs.environments).argmin(axis=1)
    return runs.costs[np.arange(len(runs)), picks] - runs.costs.min(axis=1)


def cases(scale: int, folder: Path) -> Iterator[Case]:
    count = ENVIRONMENTS[scale]
    both, size = generated(2 * count, OPTIONS, FEATURES, seed=1), f"{count:,} environments"
    runs, fresh = both.subset(slice(0, None, 2)), both.subset(slice(1, None, 2))
    quick = partial(Selector.fit, runs, known="index", fallback="ls-svm")
    yield Case("fit", size, partial(Selector.fit, runs), "grid search and networks", partial(searched, runs))
    yield Case("fit ls-svm alone", size, quick, "cross-validated forest", partial(validated_forest, runs))
    forest = RandomForestRegressor(random_state=0).fit(runs.environments, runs.costs)
    yield Case("evaluate", size, partial(quick().evaluate, fresh), "forest", partial(regrets, forest, fresh))
