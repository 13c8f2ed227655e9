"""Make the default selector: measure what its table lacks, then fit it. Delete the table to measure anew."""

from itertools import product
from pathlib import Path

import adamant_ml as am
from adamant_ml.dds import Link, Traffic, profile_emulated

FOLDER = Path(__file__).resolve().parents[2] / "src" / "adamant_ml" / "dds"
STREAMS = [(20, 256), (100, 256), (20, 10_000), (5, 64_000)]


def grid(losses_pct, rtts_ms, streams, loads_pct, receivers=1):
    for loss_pct, rtt_ms, (rate_hz, payload_bytes), load_pct in product(
        losses_pct, rtts_ms, streams, loads_pct
    ):
        traffic = Traffic(rate_hz=rate_hz, payload_bytes=payload_bytes, receivers=receivers)
        yield Link(loss_pct=loss_pct, rtt_ms=rtt_ms, capacity_kbit=100 * traffic.kbit / load_pct), traffic


GRID = [
    *grid([0, 1, 5, 10, 20], [10], [*STREAMS, (50, 3_000)], [2, 20, 45, 70]),
    *grid([0, 2, 10], [1, 80], STREAMS, [2, 30, 70]),
    *grid([0, 2, 10], [10], [(50, 256), (10, 10_000)], [2, 70], receivers=3),
]
NOISIEST = [*grid([1, 5, 10, 20], [10], [*STREAMS, (50, 3_000)], [70])]

if __name__ == "__main__":
    profile_emulated(FOLDER / "default.csv", GRID, seconds=10, jobs=14)
    profile_emulated(FOLDER / "default.csv", NOISIEST, seconds=10, jobs=14, repeats=3)
    runs = am.Measurements.read_csv(FOLDER / "default.csv")
    am.Selector.fit(runs, known="index", fallback="ls-svm", safe="prompt").save(FOLDER / "default.adamant")
