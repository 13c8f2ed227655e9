"""From a file or a frame to mean costs by environment and option, beside pandas doing the same."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import adamant_ml as am
from benchmarks.matrix import Case

SHAPES = ((60, 6, 3), (5_000, 10, 2), (50_000, 10, 2))
"""Environments, options and repeats at each scale."""
FEATURES = ["host", "loss_pct", "rate_hz", "payload_b", "receivers", "rtt_ms"]


def generated_runs(environments: int, options: int, repeats: int) -> pd.DataFrame:
    """Seeded runs in which each option is cheapest near a loss and a rate of its own."""
    random = np.random.default_rng(environments)
    frame = pd.DataFrame(
        {
            "host": random.choice(["rpi4", "xeon", "jetson"], environments),
            "loss_pct": random.uniform(0, 20, environments).round(2),
            "rate_hz": random.integers(1, 1000, environments),
            "payload_b": 2 ** random.integers(5, 17, environments),
            "receivers": random.integers(1, 30, environments),
            "rtt_ms": random.lognormal(2, 1, environments).round(3),
        }
    )
    frame = frame.loc[frame.index.repeat(options * repeats)].reset_index(drop=True)
    option = np.tile(np.arange(options).repeat(repeats), environments)
    homes = random.uniform(0, 1, (options, 2))[option]
    distance = np.hypot(frame.loss_pct / 20 - homes[:, 0], frame.rate_hz / 1000 - homes[:, 1])
    cost = (1 + 10 * distance) * random.lognormal(0, 0.05, len(frame))
    return frame.assign(option=[f"profile_{number}" for number in option], cost=cost.round(5))


def with_pandas(read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    return read().groupby([*FEATURES, "option"], dropna=False).cost.agg(["mean", "count", "sem"]).unstack()


def cases(scale: int, folder: Path) -> Iterator[Case]:
    frame = generated_runs(*SHAPES[scale])
    size = f"{len(frame):,} runs"

    def case(feature: str, ours: Callable[[], am.Measurements], read: Callable[[], pd.DataFrame]) -> Case:
        np.testing.assert_allclose(ours().costs, with_pandas(read)["mean"])
        return Case(feature, size, ours, "pandas", partial(with_pandas, read))

    def from_text(feature: str, name: str, rows: pd.DataFrame, **dialect: str) -> Case:
        rows.to_csv(path := folder / name, index=False, **dialect)
        return case(feature, partial(am.Measurements.read_csv, path), partial(pd.read_csv, path, **dialect))

    yield from_text("read a CSV file", "plain.csv", frame)
    yield from_text("read shuffled rows", "shuffled.csv", frame.sample(frac=1, random_state=0))
    yield from_text("read gzip", "packed.csv.gz", frame)
    european = frame.replace({"host": {"xeon": "zürich"}})
    yield from_text("read decimal commas", "excel.csv", european, sep=";", decimal=",", encoding="utf-8-sig")
    frame.to_parquet(path := folder / "runs.parquet")
    yield case("read Parquet", partial(am.Measurements.read_csv, path), partial(pd.read_parquet, path))
    yield case("Measurements from a frame", partial(am.Measurements, frame), lambda: frame)
    runs = am.Measurements(frame)
    means, path = pd.DataFrame(runs.to_dict()), folder / "means.csv"
    yield Case("write_csv", size, partial(runs.write_csv, path), "pandas", partial(means.to_csv, path))
