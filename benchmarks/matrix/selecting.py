"""Queries of a fitted selector, and its file, beside a forest on the same table in ONNX Runtime."""

import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from adamant_ml import Measurements, Selector
from benchmarks.choosing import generated
from benchmarks.matrix import Case
from benchmarks.query import ONNX, onnx_graph, onnx_session

ENVIRONMENTS = (60, 1_000, 10_000)
ROWS = (100, 10_000, 100_000)
OPTIONS, FEATURES, HOSTS = 8, 6, ("x86", "arm", "riscv")


def with_hosts(runs: Measurements) -> Measurements:
    """The same table, with a category in place of its last feature."""
    table = pd.DataFrame(np.repeat(runs.environments, OPTIONS, axis=0), columns=runs.features)
    table[runs.features[-1]] = np.repeat(np.resize(HOSTS, len(runs)), OPTIONS)
    return Measurements(table.assign(option=np.resize(runs.options, len(table)), cost=runs.costs.ravel()))


def cases(scale: int, folder: Path) -> Iterator[Case]:
    runs = generated(ENVIRONMENTS[scale], OPTIONS, FEATURES, seed=2)
    selector, size = Selector.fit(runs, fallback="ls-svm"), f"{len(runs):,} environments"
    forest = RandomForestClassifier(random_state=0).fit(runs.environments, runs.costs.argmin(axis=1))
    graph = onnx_graph(forest, runs.environments)
    unknown = runs.environments[0] * 1.01
    names = {
        "selector": selector,
        "hosted": Selector.fit(with_hosts(runs), known="index", fallback="ls-svm"),
        "session": onnx_session(graph),
        "array": np.array,
        "known": runs.environments[0].tolist(),
        "listed": unknown.tolist(),
        "named": dict(zip(runs.features, unknown.tolist(), strict=True)),
        "row": unknown,
        "with_host": [*unknown.tolist()[:-1], HOSTS[1]],
        "allowed": list(runs.options[:3]),
    }
    timer = partial(timeit.Timer, globals=names)
    peer = timer("session.run(['label'], {'X': array([listed], 'f4')})")
    for feature, statement in {
        "select, known": "selector.select(known)",
        "select from a list": "selector.select(listed)",
        "select from a dict": "selector.select(named)",
        "select from an array": "selector.select(row)",
        "select with a category": "hosted.select(with_host)",
        "select among allowed": "selector.select(listed, allowed)",
        "decide": "selector.decide(listed)",
    }.items():
        yield Case(feature, size, timer(statement), f"forest in {ONNX}", peer)

    rows = np.resize(runs.environments, (ROWS[scale], FEATURES))
    rows *= np.random.default_rng(0).uniform(0.9, 1.1, rows.shape)
    frame = pd.DataFrame(rows, columns=runs.features)
    hosts = frame.assign(**{runs.features[-1]: np.resize(HOSTS, len(rows))})
    names |= {"rows": rows, "narrow": rows.astype("f4"), "frame": frame, "hosts": hosts}
    for feature, statement, given in [
        ("select_many from an array", "selector.select_many(rows)", "narrow"),
        ("select_many from a frame", "selector.select_many(frame)", "frame.to_numpy('f4')"),
        ("select_many with a category", "hosted.select_many(hosts)", "frame.to_numpy('f4')"),
    ]:
        peer = timer(f"session.run(['label'], {{'X': {given}}})")
        yield Case(feature, f"{len(rows):,} rows", timer(statement), f"forest in {ONNX}", peer)

    ours, theirs = folder / "link.adamant", folder / "forest.onnx"
    theirs.write_bytes(graph)
    save = partial(joblib.dump, forest, folder / "forest.joblib")
    yield Case("save", size, partial(selector.save, ours), "forest in joblib", save)
    load = partial(onnxruntime.InferenceSession, theirs)
    yield Case("load", size, partial(Selector.load, ours), f"forest in {ONNX}", load)
