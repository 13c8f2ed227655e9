"""Real changes to replay: hide one column of a table, and change its value in mid-run."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import adamant_ml as am

BEFORE, AFTER, NOISE = 5_000, 20_000, 0.05


class Change(NamedTuple):
    table: str
    column: str
    old: object
    new: object
    features: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.table}, {self.column} {self.old} to {self.new}"


TCP = "buffer_kb", "bandwidth_mbps", "rtt_ms"
CODEC = "file_bytes", "link_mbps"
ROS = "mode", "msg_bytes", "rate_hz", "subscribers"
DDS = "rate_hz", "payload_b", "receivers", "cap_kbit"
HOST_CHANGE = Change("ros2_rmw", "host", "Ubuntu", "Windows", ROS)
TARGETED = (
    Change("tcp_bbr", "kernel", "linux4.15", "linux5.13", TCP),
    Change("codec_link", "cpu_mhz", 3200, 900, CODEC),
    Change("codec_link", "cpu_mhz", 900, 3200, CODEC),
    HOST_CHANGE,
)
SHIPPED = tuple(Change("dds_cyclone", "loss_pct", old, new, DDS) for old, new in ((0, 5), (1, 15), (15, 0)))
FURTHER = (
    Change("tcp_bbr", "kernel", "linux5.13", "linux4.15", TCP),
    Change("tcp_bbr", "buffer_kb", 100, 10000, ("kernel", *TCP[1:])),
    Change("codec_link", "cpu_mhz", 1500, 2000, CODEC),
    Change("codec_link", "cpu_mhz", 3100, 1860, CODEC),
    Change("codec_link", "link_mbps", 100, 2, ("cpu_mhz", "file_bytes")),
    Change("ros2_rmw", "host", "Windows", "Ubuntu", ROS),
    Change("ros2_rmw", "host", "Ubuntu", "RPi4B", ROS),
    Change("ros2_rmw", "host", "macOS M1", "Windows", ROS),
    Change("ros2_rmw", "mode", "SingleProcess", "MultiProcess", ("host", *ROS[1:])),
    Change("mpi_allreduce", "nodes", 256, 2048, ("msg_bytes",)),
)


class World(NamedTuple):
    """The environments that were measured under both values, with each option's mean cost under each."""

    runs: am.Measurements
    environments: list[dict[str, object]]
    costs: tuple[np.ndarray, np.ndarray]

    def steps(self, seed: int) -> Iterator[tuple[int, int, float]]:
        """The phase, the environment's number and the noise of each step."""
        random = np.random.default_rng(seed)
        rows = random.integers(len(self.environments), size=BEFORE + AFTER).tolist()
        noise = random.lognormal(0, NOISE, BEFORE + AFTER).tolist()
        return zip([0] * BEFORE + [1] * AFTER, rows, noise, strict=True)

    def excess(self, seed: int, picks: list[int]) -> tuple[float, float]:
        """The mean of 100 ln(chosen cost / best cost), before and after the change."""
        phases, rows, _ = map(np.array, zip(*self.steps(seed), strict=True))
        costs = np.array(self.costs)
        excess = 100 * np.log(costs[phases, rows, picks] / costs.min(axis=2)[phases, rows])
        return float(excess[:BEFORE].mean()), float(excess[BEFORE:].mean())


def world_of(change: Change, data: Path | None) -> World:
    shipped = Path(str(files("adamant_ml") / "data"))
    folder = data / "selection" if data and change.table != "dds_cyclone" else shipped
    table, features = pd.read_csv(next(folder.glob(f"{change.table}.csv*"))), list(change.features)
    old, new = (
        table[table[change.column] == value]
        .groupby([*features, "option"], dropna=False)
        .cost.mean()
        .unstack()
        for value in (change.old, change.new)
    )
    rows, options = old.index.intersection(new.index), old.columns.intersection(new.columns)
    old, new = old.loc[rows, options], new.loc[rows, options]
    runs = am.Measurements(old.stack().dropna().rename("cost").reset_index(), features)
    # An option that was not measured costs twice its environment's worst.
    costs = [means[list(runs.options)].to_numpy() for means in (old, new)]
    first, second = (np.where(np.isnan(c), 2 * np.nanmax(c, axis=1, keepdims=True), c) for c in costs)
    return World(runs, rows.to_frame().to_dict("records"), (first, second))


def replay(live: am.AdaptiveSelector, world: World, seed: int) -> list[int]:
    """Decide and observe back to back, and return the number of each pick."""
    numbers = {option: number for number, option in enumerate(world.runs.options)}
    costs, picks = [phase.tolist() for phase in world.costs], []
    for phase, row, noise in world.steps(seed):
        decision = live.decide(world.environments[row])
        picks.append(numbers[decision.option])
        live.observe(decision, costs[phase][row][picks[-1]] * noise)
    return picks
