"""Queries from Python, beside fann2, libsvm and ONNX Runtime on the same weights, and the start-up time."""

import subprocess
import sys
import tempfile
import timeit
import warnings
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import skl2onnx

import adamant_ml as am
from benchmarks import peers
from benchmarks.harness import arguments, best_times, duration, print_table

OURS = "adamant-ml"
ONNX = "ONNX Runtime"
OUTPUTS_ONLY = "fann2's outputs alone"
BATCH = {"small": 20_000, "medium": 5_000}
TARGETS = {"fann2": 7, OUTPUTS_ONLY: 7, "libsvm": 25, ONNX: 30}
BATCH_TARGET = 4


class Call(NamedTuple):
    """A statement on ``x``, kept as text so that no wrapper's cost is timed with it."""

    statement: str
    names: dict[str, Any]

    def timer(self, x: Any) -> timeit.Timer:
        local = "; ".join(f"{name} = given[{name!r}]" for name in ("x", *self.names))
        return timeit.Timer(self.statement, local, globals={"given": self.names | {"x": x}})

    def __call__(self, x: Any) -> Any:
        return eval(self.statement, self.names | {"x": x})


def onnx_graph(estimator: Any, rows: np.ndarray) -> bytes:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return skl2onnx.to_onnx(
            estimator, rows[:1].astype("f4"), options={"zipmap": False}
        ).SerializeToString()


def onnx_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)


def own_tool(peer: peers.Peer) -> dict[str, Call]:
    """The tool that wrote the file. fann2 is timed with and without picking its highest output."""
    if peer.tool == "fann":
        from fann2 import libfann

        net = libfann.neural_net()
        net.create_from_file(str(peer.path))
        return {
            "fann2": Call("(outputs := net.run(x)).index(max(outputs))", {"net": net}),
            OUTPUTS_ONLY: Call("net.run(x)", {"net": net}),
        }
    from libsvm import svm, svmutil

    model = svmutil.svm_load_model(str(peer.path))
    names = {"predict": svm.libsvm.svm_predict, "nodes": svm.gen_svm_nodearray, "model": model}
    return {"libsvm": Call("predict(model, nodes(x)[0])", names)}


def single_calls(peer: peers.Peer) -> dict[str, Call]:
    """From a list of readings to an answer."""
    names = {"session": onnx_session(onnx_graph(peer.estimator, peer.rows)), "array": np.array}
    return {
        OURS: Call("selector.select(x)", {"selector": peer.selector()}),
        **own_tool(peer),
        ONNX: Call("session.run(['label'], {'X': array([x], 'f4')})[0][0]", names),
    }


def batch_calls(peer: peers.Peer) -> tuple[dict[str, Call], dict[str, np.ndarray]]:
    """From an array to answers, and the array in the type that each runs fastest on."""
    rows = np.resize(peer.rows, (BATCH[peer.name.split()[-1]], peer.rows.shape[1]))
    session = onnx_session(onnx_graph(peer.estimator, rows))
    calls = {
        OURS: Call("selector.select_many(x)", {"selector": peer.selector()}),
        ONNX: Call("session.run(['label'], {'X': x})[0]", {"session": session}),
    }
    return calls, {OURS: rows, ONNX: rows.astype("f4")}


def agreement(calls: dict[str, Call], rows: np.ndarray) -> float:
    """The share of rows on which all answer alike."""
    answers = [
        {int(call(row)) for name, call in calls.items() if name != OUTPUTS_ONLY}
        for row in rows[:400].tolist()
    ]
    return float(np.mean([len(distinct) == 1 for distinct in answers]))


def ratio(times: dict[str, float], name: str, target: float) -> str:
    return f"{name} {duration(times[name])}: {times[name] / times[OURS]:.1f}x (target {target})"


def single_rows(models: list[peers.Peer]) -> Iterator[list[str]]:
    for peer in models:
        calls = single_calls(peer)
        times = best_times({name: call.timer(peer.rows[0].tolist()) for name, call in calls.items()})
        *own, onnx = (ratio(times, name, TARGETS[name]) for name in calls if name != OURS)
        yield [peer.name, duration(times[OURS]), "; ".join(own), onnx, f"{agreement(calls, peer.rows):.1%}"]


def batch_rows(models: list[peers.Peer]) -> Iterator[list[str]]:
    for peer in models:
        calls, rows = batch_calls(peer)
        times = best_times({name: call.timer(rows[name]) for name, call in calls.items()}, seconds=2)
        times = {name: time / len(rows[OURS]) for name, time in times.items()}
        same = np.mean(calls[OURS](rows[OURS]) == calls[ONNX](rows[ONNX]))
        yield [peer.name, duration(times[OURS]), ratio(times, ONNX, BATCH_TARGET), f"{same:.1%}"]


def start_up_row(folder: Path) -> list[str]:
    runs = am.Measurements.read_csv(files("adamant_ml") / "data" / "dds_cyclone.csv")
    am.Selector.fit(runs).save(folder / "link.adamant")
    known = runs.environments[0].tolist()
    scripts = {
        OURS: f"import adamant_ml as am; am.Selector.load('link.adamant').select({known})",
        "numpy": "import numpy",
    }
    calls = {
        name: lambda script=script: subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
        for name, script in scripts.items()
    }
    times = best_times(calls, seconds=4)
    return [*map(duration, times.values()), f"{times[OURS] / times['numpy']:.2f} (target: at most 1.5)"]


def main() -> None:
    arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        models = peers.peers(Path(name))
        print_table(["`select` on a list", OURS, "Own tool", ONNX, "Same answer"], single_rows(models))
        print_table(["`select_many`, a row", OURS, ONNX, "Same answer"], batch_rows(models))
        print_table(["Import, load and select", "`import numpy`", "Ratio"], [start_up_row(Path(name))])


if __name__ == "__main__":
    main()
