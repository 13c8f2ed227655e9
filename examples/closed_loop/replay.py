"""Replay a real change: a DDS link's loss rises from 0% to 5%, and no feature says so.

python examples/closed_loop/replay.py build/demo
"""

import csv
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np

import adamant_ml as am

TABLE = files("adamant_ml") / "data" / "dds_cyclone.csv"
FEATURES = ["rate_hz", "payload_b", "receivers", "cap_kbit"]
CHANGE, STEPS, WINDOW = 1000, 4000, 100


def measured_at(loss_pct: int) -> am.Measurements:
    with TABLE.open() as file:
        return am.Measurements(
            [run for run in csv.DictReader(file) if run["loss_pct"] == str(loss_pct)], FEATURES
        )


def replay() -> tuple[dict[str, np.ndarray], dict[int, am.Event]]:
    """Each policy's cost at each step, and the drifts and swaps by their step."""
    before, after = measured_at(0), measured_at(5)
    selector = am.Selector.fit(before, known="index", fallback="ls-svm")
    random, events, steps = np.random.default_rng(0), {}, []

    def note(event: am.Event) -> None:
        if event.kind == "swap" or event.new is am.Level.DRIFT:
            events[len(steps)] = event

    live = am.AdaptiveSelector(selector, explore=True, refit="inline", on_event=note)
    for step, row in enumerate(random.integers(len(before), size=STEPS)):
        costs = dict(zip(selector.options, (before if step < CHANGE else after).costs[row], strict=True))
        environment = before.environment(row)
        decision = live.decide(environment)
        live.observe(decision, costs[decision.option] * random.lognormal(0, 0.05))
        steps.append((costs[selector.select(environment)], costs[decision.option], min(costs.values())))
    return dict(
        zip(("static selector", "adaptive selector", "oracle"), np.transpose(steps), strict=True)
    ), events


def plot(costs: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    styles = (
        {"color": "#d55e00"},
        {"color": "#0072b2", "linewidth": 2.5},
        {"color": "black", "linestyle": ":"},
    )
    for (name, cost), style in zip(costs.items(), styles, strict=True):
        smooth = np.exp(np.convolve(np.log(cost), np.ones(WINDOW) / WINDOW, "valid"))
        axes.plot(np.arange(WINDOW, STEPS + 1), smooth, label=name, **style)
    axes.axvline(CHANGE, color="grey", linewidth=1)
    axes.set(xlabel="decision", ylabel=f"cost, geometric mean of the last {WINDOW}", ylim=(0, None))
    axes.set_title(f"Loss rises from 0% to 5% at decision {CHANGE:,}, and no feature says so")
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=150)


def main(folder: Path) -> None:
    costs, events = replay()
    print(f"   Loss rises from 0% to 5% at decision {CHANGE:,}, and no feature says so")
    for step, event in events.items():
        print(f"   {step:,}: {event}")
    for name in "static selector", "adaptive selector":
        excess = np.expm1(np.log(costs[name] / costs["oracle"])[CHANGE:].mean())
        print(f"   From then on the {name} costs {excess:.1%} more than the oracle")
    folder.mkdir(parents=True, exist_ok=True)
    plot(costs, folder / "closed_loop.png")
    print(f"   The plot is in {folder / 'closed_loop.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo"))
