"""Exporting, beside the generators of emlearn and m2cgen, and compiling what was exported."""

import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import adamant_ml as am
from benchmarks.c_query.contenders import COMPILER, emlearn_source
from benchmarks.matrix import Case


def cases(scale, folder):
    from m2cgen import export_to_c

    features, hidden, rows = [(8, 12, 60), (100, 100, 300), (320, 330, 3000)][scale]
    x, y = make_classification(rows, features, n_informative=6, n_classes=3, random_state=scale)
    mlp = MLPClassifier((hidden, hidden), "tanh", random_state=0).partial_fit(x, y, classes=np.unique(y))
    svc = SVC().fit(x[:, :8], y)
    network, machine, fresh = am.Selector.from_sklearn(mlp), am.Selector.from_sklearn(svc), count()
    weights = f"{sum(layer.size for layer in mlp.coefs_):,} weights"

    def export(selector):
        return selector.export_c(folder / str(next(fresh)), "link")

    yield Case(
        "export a network",
        weights,
        lambda: export(network),
        "emlearn",
        lambda: (folder / "emlearn.c").write_text(emlearn_source(mlp)),
    )
    yield Case(
        "export an SVM",
        f"{len(svc.support_):,} support vectors",
        lambda: export(machine),
        "m2cgen",
        # On the largest, m2cgen passes Python's limit on recursion.
        (lambda: (folder / "m2cgen.c").write_text(export_to_c(svc))) if scale < 2 else None,
    )
    network.save(folder / "network.adamant")
    command = [Path(sys.executable).with_name("adamant-ml"), "export", folder / "network.adamant", "--out"]
    yield Case(
        "adamant-ml export",
        weights,
        lambda: subprocess.run([*command, folder / str(next(fresh))], check=True, capture_output=True),
    )
    compiling = [COMPILER, "-O2", "-c", export(network).with_suffix(".c"), "-o", folder / "link.o"]
    yield Case("compile an exported network's data", weights, lambda: subprocess.run(compiling, check=True))
