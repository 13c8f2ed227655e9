"""The drift ensemble beside adaptive random forests, and on the paper's own case."""

import gzip
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from river import datasets, forest
from river.datasets import synth

from adamant_ml import DriftEnsemble
from adamant_ml.river import DriftClassifier
from benchmarks.harness import arguments, print_table

Stream = tuple[NDArray, NDArray]

ROWS = 20_000
FOREST = {"elec2": 88.6, "weather": 78.2, "covtype": 82.3, "gas": 95.6, "keystroke": 93.8, "sea": 88.3}
"""Recorded accuracy in percent: the better of river's and MOA's adaptive random forest of ten trees."""
THETAS = np.repeat([3, 3, 5, 7, 9, 9], 100)
"""The paper's case. The first 100 rows are for training."""
DRIFTS = (200, 300, 400)


def read_stream(data: Path, name: str, rows: int | None = None) -> Stream:
    with gzip.open(data / "streams" / f"{name}.csv.gz", "rt") as lines:
        table = np.loadtxt(lines, delimiter=",", skiprows=1, max_rows=rows)
    return np.ascontiguousarray(table[:, :-1]), table[:, -1].astype(int)


def collect(*concepts: Iterable, rows: int = 10_000) -> Stream:
    """An equal share of rows from each concept in turn."""
    examples = [example for concept in concepts for example in islice(concept, rows // len(concepts))]
    return np.array([list(x.values()) for x, _ in examples], float), np.array([y for _, y in examples])


def river_streams(seed: int) -> Iterator[tuple[str, Stream]]:
    """The tables and generators that come with river."""
    for table in datasets.Bananas(), datasets.ImageSegments(), datasets.Phishing(), datasets.Shuttle():
        yield type(table).__name__, collect(table)
    yield "Agrawal", collect(*(synth.Agrawal(kind, seed + kind, perturbation=0.05) for kind in (1, 3, 5, 7)))
    yield "Hyperplane", collect(synth.Hyperplane(seed, 10, 5, mag_change=0.002))
    yield "LED", collect(*(synth.LEDDrift(seed + moved, 0.1, True, moved) for moved in (0, 3, 7)))
    yield "Mixed", collect(*(synth.Mixed(kind % 2, seed + kind) for kind in range(4)))
    yield "RBF", collect(synth.RandomRBFDrift(seed, seed, 5, 10, 50, 0.001, 50))
    yield "RandomTree", collect(*(synth.RandomTree(seed + kind, seed, n_classes=3) for kind in range(2)))
    yield "Sine", collect(*(synth.Sine(kind, seed + kind, has_noise=True) for kind in range(4)))
    yield "STAGGER", collect(*(synth.STAGGER(kind % 3, seed + kind) for kind in range(6)))
    yield "Waveform", collect(synth.Waveform(seed, has_noise=True))


def row_by_row(model, stream: Stream) -> tuple[float, float]:
    """The accuracy in percent and the rows a second, through river's verbs."""
    X, y = stream
    names, right, spent = [f"f{at}" for at in range(X.shape[1])], 0, 0.0
    for first in range(0, len(y), 1000):
        rows = [dict(zip(names, row, strict=True)) for row in X[first : first + 1000].tolist()]
        labels, start = y[first : first + 1000].tolist(), time.process_time()
        for row, label in zip(rows, labels, strict=True):
            right += model.predict_one(row) == label
            model.learn_one(row, label)
        spent += time.process_time() - start
    return 100 * right / len(y), len(y) / spent


def accuracy(ensemble: DriftEnsemble, stream: Stream, batch: int = 1) -> float:
    return 100 * float(np.mean(ensemble.replay(*stream, batch) == stream[1]))


def no_change(stream: Stream) -> float:
    return 100 * np.sum(stream[1][1:] == stream[1][:-1]) / len(stream[1])


def compare(streams: Iterable[tuple[str, Stream]], seed: int) -> None:
    margins = []

    def cells(name: str, stream: Stream) -> list[str]:
        theirs, their_rate = row_by_row(forest.ARFClassifier(10, seed=seed), stream)
        ours, our_rate = row_by_row(DriftClassifier(), stream)
        theirs = max(theirs, FOREST.get(name, 0))
        margins.append(ours - theirs)
        others = (
            accuracy(DriftEnsemble(), stream, 10),
            no_change(stream),
            accuracy(DriftEnsemble.paper(), stream),
        )
        figures = ours, theirs, ours - theirs, *others, accuracy(DriftEnsemble(vote="majority"), stream)
        return [name, *(f"{figure:.1f}" for figure in figures), f"{our_rate / their_rate:.0f}x"]

    header = ["Stream", "Default", "Forest", "Margin", "Batches of 10", "No change", "Paper", "DWM", "Speed"]
    print_table(header, (cells(*named) for named in streams))
    print(f"\nMean margin {np.mean(margins):.1f} (target: 2), least {min(margins):.1f} (target: -0.5)")


class PaperRun(NamedTuple):
    accuracy: float
    unadapted: float
    """The accuracy of a worker that learns only the first 100 rows."""
    detected: list[bool]
    """Whether any worker reported each drift within 100 rows."""
    false_alarm: bool
    """Whether any reported one in the 100 rows before the first."""


def paper_case(seed: int) -> PaperRun:
    X = np.random.default_rng(seed).uniform(0, 10, (len(THETAS), 3))
    y = X[:, 0] + X[:, 1] <= THETAS
    ensemble = DriftEnsemble.paper().partial_fit(X[:100], y[:100])
    fixed = DriftEnsemble(["bayes"], vote="heaviest", retrain=False).partial_fit(X[:100], y[:100])
    right, alarmed = [], {}
    for start in range(100, len(y), 100):
        span, before = slice(start, start + 100), sum(worker.drifts for worker in ensemble.workers)
        right.append(ensemble.replay(X[span], y[span], batch=10) == y[span])
        alarmed[start] = sum(worker.drifts for worker in ensemble.workers) > before
    unadapted = np.mean(fixed.predict(X[100:]) == y[100:])
    return PaperRun(np.mean(right), unadapted, [alarmed[start] for start in DRIFTS], alarmed[100])


def report_paper_case(seed: int) -> None:
    ours, unadapted, detected, false_alarm = map(
        np.array, zip(*map(paper_case, range(seed, seed + 300)), strict=True)
    )
    gain = f"{100 * (ours.mean() - unadapted.mean()):.1f} points, over {unadapted.mean():.3f}"
    print_table(
        ["The paper's SEA case, 300 seeds", "Measured", "Target or paper"],
        [
            ["Mean accuracy", f"{ours.mean():.3f}", "at least 0.87"],
            ["Gain over a worker that never adapts", gain, "paper: 14%"],
            ["Drifts detected within 100 rows", f"{detected.mean():.0%}", "paper: 100%"],
            ["Runs with all three detected", f"{detected.all(axis=1).mean():.0%}", ""],
            ["Runs with an alarm in the 100 calm rows", f"{false_alarm.mean():.0%}", ""],
        ],
    )


def report_long_stream(stream: Stream, seed: int, forest_rows: int | None) -> None:
    X, y = stream
    theirs, their_rate = row_by_row(forest.ARFClassifier(10, seed=seed), (X[:forest_rows], y[:forest_rows]))
    seconds, scores, processor = {1: np.inf, 2: np.inf}, {}, np.inf
    for threads in [1, 2] * 3:
        start, processor_start = time.perf_counter(), time.process_time()
        predictions = DriftEnsemble().replay(X, y, threads=threads)
        seconds[threads] = min(seconds[threads], time.perf_counter() - start)
        if threads == 1:  # in the processor's time, as the forest is
            processor = min(processor, time.process_time() - processor_start)
        scores[threads] = 100 * np.mean(predictions == y)
    results = {
        f"river's forest, {len(y[:forest_rows]):,} rows": (theirs, their_rate),
        "`predict_one` and `learn_one`": row_by_row(DriftEnsemble(), stream),
        "`replay`, one core": (scores[1], len(y) / processor),
        "`replay`, two cores": (scores[2], len(y) / seconds[2]),
    }
    print_table(
        ["All of covtype", "Accuracy (target: 96)", "Rows a second", "Ratio (target: 20x)"],
        (
            [name, f"{score:.1f}", f"{rate:,.0f}", f"{rate / their_rate:.0f}x"]
            for name, (score, rate) in results.items()
        ),
    )
    saved = 1 - seconds[2] / seconds[1]
    print(
        f"\nNo change: {no_change(stream):.1f}. Two cores take {saved:.0%} less time (paper: 45% on three)."
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--forest-rows", type=int, help="time the forest on only so many rows of covtype")
    options = parser.parse_args()
    report_paper_case(options.seed)
    if options.data:
        compare(((name, read_stream(options.data, name, ROWS)) for name in FOREST), options.seed)
        report_long_stream(read_stream(options.data, "covtype"), options.seed, options.forest_rows)
    compare(river_streams(options.seed), options.seed)


if __name__ == "__main__":
    main()
