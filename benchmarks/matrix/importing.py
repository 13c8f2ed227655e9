"""Importing a model, beside its own tool's loading and beside the conversion to ONNX."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from fann2 import libfann
from libsvm import svmutil
from skl2onnx import to_onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from adamant_ml import Selector
from benchmarks.matrix import Call, Case
from benchmarks.peers import fann_text, libsvm_text

SVM_SHAPES = ((300, 8), (1500, 50), (3000, 250))
"""Rows and features. The labels are random, so nearly every row is a support vector."""
NETWORK_SHAPES = ((8, 12), (200, 250), (500, 1000))
"""Features and hidden nodes."""
CLASSES = 6


def load_fann(path: Path) -> libfann.neural_net:
    net = libfann.neural_net()
    net.create_from_file(str(path))
    return net


def saved(selector: Selector, folder: Path) -> Call:
    selector.save(folder / "imported.adamant")
    return partial(Selector.load, folder / "imported.adamant")


def converted(pipeline: Pipeline, row: np.ndarray) -> object:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return to_onnx(pipeline, row.astype(np.float32))


def fitted(classifier: SVC | MLPClassifier, count: int, features: int):
    rows = np.random.default_rng(0).normal(size=(count, features))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(StandardScaler(), classifier).fit(rows, np.arange(count) % CLASSES), rows[:1]


def cases(scale: int, folder: Path) -> Iterator[Case]:
    pipeline, row = fitted(SVC(), *SVM_SHAPES[scale])
    size, path = f"{pipeline[-1].support_vectors_.size:,} numbers", folder / "svm.model"
    path.write_text(libsvm_text(pipeline[-1]))
    load = partial(svmutil.svm_load_model, str(path))
    live, onnx = load(), partial(converted, pipeline, row)
    yield Case("from_libsvm, a file", size, partial(Selector.from_libsvm, path), "svm_load_model", load)
    yield Case(
        "load an imported SVM", size, saved(Selector.from_libsvm(path), folder), "svm_load_model", load
    )
    yield Case("from_libsvm, an object", size, partial(Selector.from_libsvm, live), "its get_SV", live.get_SV)
    yield Case("from_sklearn, an SVC", size, partial(Selector.from_sklearn, pipeline), "skl2onnx", onnx)

    features, hidden = NETWORK_SHAPES[scale]
    pipeline, row = fitted(MLPClassifier((hidden,), "tanh", max_iter=2, random_state=0), 60, features)
    size, path = f"{(features + CLASSES) * hidden:,} weights", folder / "network.net"
    path.write_text(fann_text(pipeline[-1]))
    load, onnx = partial(load_fann, path), partial(converted, pipeline, row)
    yield Case("from_fann, a file", size, partial(Selector.from_fann, path), "create_from_file", load)
    yield Case(
        "load an imported network", size, saved(Selector.from_fann(path), folder), "create_from_file", load
    )
    yield Case("from_fann, an object", size, partial(Selector.from_fann, load()))
    yield Case("from_sklearn, a network", size, partial(Selector.from_sklearn, pipeline), "skl2onnx", onnx)
