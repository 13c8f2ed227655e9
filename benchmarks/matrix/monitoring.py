"""The drift monitor through Python and the command line, beside river's fastest detectors."""

import pickle
import subprocess
import sys
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from river import drift

from adamant_ml import DriftMonitor
from benchmarks.matrix import Case

COUNTS = (1_000, 100_000, 1_000_000)
COMMAND = "from adamant_ml.cli import main; main()"
SCRIPT = """
import sys
from river import drift
detector = drift.ADWIN()
for sample, line in enumerate(sys.stdin):
    detector.update(float({cell}))
    if detector.drift_detected:
        print(sample)
"""
"""What a user of river would write in place of the command."""


def loop(statement: str, kind: type, samples: list) -> timeit.Timer:
    names = {"kind": kind, "samples": samples}
    return timeit.Timer(f"detector = kind()\nfor sample in samples: detector.{statement}", globals=names)


def piped(log: Path, code: str, *words: str) -> None:
    subprocess.run(
        [sys.executable, "-c", code, *words], input=log.read_bytes(), capture_output=True, check=True
    )


def cases(scale: int, folder: Path) -> Iterator[Case]:
    count, random = COUNTS[scale], np.random.default_rng(0)
    size, changed = f"{count:,} samples", np.arange(count) > count // 2
    errors = random.random(count) < np.where(changed, 0.2, 0.05)
    costs = random.lognormal(np.where(changed, 0.5, 0), 0.2)
    outcomes, ratios = errors.tolist(), costs.tolist()
    eddm, adwin = (
        loop("update(sample)", drift.binary.EDDM, outcomes),
        loop("update(sample)", drift.ADWIN, ratios),
    )
    yield Case("update", size, loop("update(sample)", DriftMonitor, outcomes), "river's EDDM", eddm)
    ddm = loop("update(sample)", partial(DriftMonitor, "ddm"), outcomes)
    yield Case(
        'update, rule="ddm"', size, ddm, "river's DDM", loop("update(sample)", drift.binary.DDM, outcomes)
    )
    yield Case(
        "update_many, an array", size, lambda: DriftMonitor().update_many(errors), "river's EDDM", eddm
    )
    yield Case(
        "update_many, a list", size, lambda: DriftMonitor().update_many(outcomes), "river's EDDM", eddm
    )
    yield Case(
        "update_cost", size, loop("update_cost(sample, 1.0)", DriftMonitor, ratios), "river's ADWIN", adwin
    )

    ours, theirs = DriftMonitor(), drift.ADWIN()
    ours.update_many(errors)
    for error in outcomes:
        theirs.update(error)
    clones = [partial(lambda detector: pickle.loads(pickle.dumps(detector)), one) for one in (ours, theirs)]
    yield Case("pickle and restore a monitor", size, clones[0], "river's ADWIN", clones[1])

    for name, text, cell, words in (
        ("outcomes", "".join(f"{error:d}\n" for error in outcomes), "line", ""),
        (
            "costs",
            "".join(f"{cost:.4f},1\n" for cost in ratios),
            'line.split(",")[0]',
            "--observed 1 --expected 2",
        ),
    ):
        (log := folder / name).write_text(text)
        command = partial(piped, log, COMMAND, "monitor", *words.split())
        script = partial(piped, log, SCRIPT.format(cell=cell))
        yield Case(f"adamant-ml monitor, {name} in a pipe", size, command, "a script on river", script)
