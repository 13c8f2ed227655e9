"""Time one query of an exported folder in C, beside FANN, libsvm, emlearn and m2cgen on the same weights.

Needs libfann-dev and libsvm-dev. Objects are kept in build/c_query, and CC names the compiler.
"""

import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np

import adamant_ml as am
from benchmarks import peers
from benchmarks.c_query import contenders
from benchmarks.c_query.contenders import NATIVE, PLAIN, ROWS, Contender
from benchmarks.harness import arguments, best_times, duration, print_table

TARGETS = {
    (4, "small"): 2,
    (12, "small"): 4,
    (64, "medium"): 10,
    ("linear", "small"): 40,
    ("poly", "small"): 20,
    ("rbf", "small"): 20,
    ("rbf", "medium"): 20,
}
"""Times faster than FANN, by hidden nodes, or than libsvm, by kernel."""
GENERATED_TARGET = 2
SLOWEST_TARGET = 1.2
INPUT_CLASSES = {
    "zero": 0.0,
    "denormal": 1e-310,
    "float denormal": 1e-41,
    "tiny": 1e-20,
    "far": 30.0,
    "huge": 1e300,
}


def times(ratio, target):
    return f"{ratio:.1f}x ({target}x{'' if ratio >= target else ', missed'})"


def slowest_class(own, seconds):
    """Each class is the ordinary rows times a factor."""
    classes = {"ordinary": 1.0} | INPUT_CLASSES
    taken = best_times(
        {name: Contender(own.library, own.rows * factor) for name, factor in classes.items()},
        seconds,
    )
    slowest = max(INPUT_CLASSES, key=taken.get)
    ratio = taken[slowest] / taken["ordinary"]
    return f"{ratio:.2f}x, {slowest}{'' if ratio <= SLOWEST_TARGET else ', missed'}"


def imported_row(kind, size, folder, seconds):
    peer = (peers.network if isinstance(kind, int) else peers.svm)(kind, size, folder)
    selector, rows = peer.selector(), peer.rows[:ROWS]
    racing = {
        "native": contenders.exported(selector, rows, NATIVE),
        "plain": contenders.exported(selector, rows, PLAIN),
        "avx2": contenders.exported(selector, rows, PLAIN, ["-DINSTRUCTIONS=ADAMANT_AVX2"]),
        "baseline": contenders.exported(selector, rows, PLAIN, ["-DINSTRUCTIONS=ADAMANT_BASELINE"]),
        "library": getattr(contenders, peer.tool)(peer.path, rows, len(selector.options)),
    }
    if peer.tool == "fann":
        racing["generated"] = contenders.emlearn(peer.estimator, rows)
    elif size == "small":  # m2cgen writes a term for each number of each support vector
        racing["generated"] = contenders.m2cgen(peer.estimator, rows)
    for name, contender in racing.items():
        np.testing.assert_array_equal(
            contender.answers(), peer.estimator.predict(rows), f"{peer.name}: {name}"
        )
    taken = best_times(racing, seconds)
    rivals = [
        f"{duration(taken[name])}, {times(taken[name] / taken['native'], target)}" if name in taken else ""
        for name, target in (("library", TARGETS[kind, size]), ("generated", GENERATED_TARGET))
    ]
    own = [duration(taken[name]) for name in ("native", "plain", "avx2", "baseline")]
    return peer.name, *own, *rivals, slowest_class(racing["native"], seconds)


def fitted_rows(seconds):
    runs = am.Measurements.read_csv(str(files("adamant_ml") / "data" / "dds_cyclone.csv"))
    known = runs.environments
    unknown = known * np.random.default_rng(0).uniform(0.9, 1.1, known.shape)
    for settings in ({}, {"known": "index", "fallback": "ann"}):
        selector = am.Selector.fit(runs, **settings)
        racing = {
            "known": contenders.exported(selector, known, NATIVE),
            "unknown": contenders.exported(selector, unknown, NATIVE),
            "swap": contenders.exported(selector, unknown, NATIVE, ["-DTHROUGH_SWAP"]),
        }
        taken = best_times(racing, seconds)
        name = ", ".join(f"{key}={value}" for key, value in settings.items()) or "defaults"
        yield name, *map(duration, taken.values()), slowest_class(racing["unknown"], seconds)


def main():
    parser = arguments(__doc__)
    parser.add_argument(
        "--only", nargs="+", metavar="MODEL", help="of 4, 12, 64, linear, poly, rbf and fitted"
    )
    parser.add_argument("--seconds", type=float, default=1.5, help="of interleaved rounds for each figure")
    given = parser.parse_args()
    chosen = [model for model in TARGETS if not given.only or str(model[0]) in given.only]
    slowest = f"Slowest input class ({SLOWEST_TARGET}x)"
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            [
                "Model",
                "-O2 -march=native",
                "-O2",
                "-O2, AVX2 at most",
                "-O2, baseline",
                "FANN or libsvm (target)",
                "emlearn or m2cgen (target)",
                slowest,
            ],
            (imported_row(*model, Path(folder), given.seconds) for model in chosen),
        )
    if not given.only or "fitted" in given.only:
        header = ["Fitted on the DDS table", "Known", "Unknown", "Unknown, through a swap", slowest]
        print_table(header, fitted_rows(given.seconds))


main()
