"""What every benchmark shares: interleaved timing, the data folder, and Markdown tables."""

import argparse
import math
import timeit
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

ROUND_SECONDS = 0.002


def best_times(
    calls: Mapping[str, Callable[[], object] | timeit.Timer], seconds: float = 1.0
) -> dict[str, float]:
    """Seconds a call for each, as the best of short interleaved rounds that take about ``seconds`` in all.

    Pass a ``timeit.Timer`` over a statement where a lambda's own cost would show.
    """
    timers = {
        name: call if isinstance(call, timeit.Timer) else timeit.Timer(call) for name, call in calls.items()
    }
    repeats, best, spent = dict.fromkeys(timers, 1), dict.fromkeys(timers, math.inf), 0.0
    while spent < seconds:
        for name, timer in timers.items():
            taken = timer.timeit(repeats[name])
            best[name] = min(best[name], taken / repeats[name])
            repeats[name] = math.ceil(ROUND_SECONDS / best[name])
            spent += taken
    return best


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser with ``--data``, the folder that holds ``selection/`` and ``streams/``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of public tables and streams")
    return parser


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 * size else f"{seconds / size:.0f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
