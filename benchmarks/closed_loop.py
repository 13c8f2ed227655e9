"""The closed loop beside Vowpal Wabbit: excess cost after a change, speed in calm, and delay in a refit."""

import itertools
import resource
import threading
import time
from collections.abc import Iterator, Sequence

import numpy as np

import adamant_ml as am
from benchmarks.changes import FURTHER, HOST_CHANGE, SHIPPED, TARGETED, Change, World, replay, world_of
from benchmarks.harness import arguments, best_times, duration, print_table
from benchmarks.wabbit import SETTINGS, Wabbit

Fitted = tuple[Change, World, am.Selector]


def against(value: float, limit: float) -> str:
    return f"{value:.2f} ({'<=' if value <= limit else 'MISSED'} {limit:.2f})"


def excess_rows(fitted: Sequence[Fitted], seed: int) -> Iterator[list[object]]:
    for change, world, selector in fitted:
        static = [selector.options.index(selector.select(environment)) for environment in world.environments]
        _, never = world.excess(seed, [static[row] for _, row, _ in world.steps(seed)])
        peer = np.min(
            [world.excess(seed, Wabbit(world, each, seed).replay(world, seed)) for each in SETTINGS], 0
        )
        with am.AdaptiveSelector(selector, explore=True) as live:
            before, exploring = world.excess(seed, replay(live, world, seed))
        with am.AdaptiveSelector(selector) as live:
            _, cautious = world.excess(seed, replay(live, world, seed))
        yield [
            change,
            f"{never:.2f}",
            "{:.2f} / {:.2f}".format(*peer),
            against(before, 0.2),
            against(exploring, min(peer[1] / 2, never)),
            against(cautious, never / 2 if change == HOST_CHANGE else never + 0.2),
        ]


def calm_row(change: Change, world: World, selector: am.Selector) -> list[object]:
    """The peer gets the better of its two kinds of exploration, and lines that are already written."""
    live, steps = am.AdaptiveSelector(selector, explore=True), []
    for _, row, noise in itertools.islice(world.steps(0), 500):
        pick = selector.options.index(selector.select(world.environments[row]))
        # The steps are repeated, so each noise comes with its inverse, or it would add up to a change.
        steps += [(row, pick, float(world.costs[0][row, pick] * factor)) for factor in (noise, 1 / noise)]
    pairs = [(world.environments[row], cost) for row, _, cost in steps]

    def ours() -> None:
        for environment, cost in pairs:
            live.observe(live.decide(environment), cost)

    peers = {setting: Wabbit(world, setting, 0).rehearsal(steps[:10]) for setting in SETTINGS[1:3]}
    times = best_times({"ours": ours, **peers}, seconds=4)
    each, peer = times.pop("ours") / len(pairs), min(times.values()) / 10
    return [
        change,
        duration(each),
        duration(peer),
        f"{peer / each:.0f}x ({'>=' if peer >= 10 * each else 'MISSED'} 10x)",
    ]


def waits() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def delays(live: am.AdaptiveSelector, world: World, done: threading.Event, most: int) -> np.ndarray:
    """For each call: the microseconds from when it was due to its answer, and whether it waited for the GIL.

    A busy machine blurs the first but not the second, which is any wait beyond the sleep itself.
    """
    found = []
    for environment in itertools.islice(itertools.cycle(world.environments), most):
        waited, due = waits(), time.perf_counter() + 0.001
        time.sleep(0.001)
        live.decide(environment)
        found.append(((time.perf_counter() - due) * 1e6, waits() - waited > 1))
        if done.is_set():
            break
    return np.array(found)


def refit_round(world: World, selector: am.Selector) -> tuple[np.ndarray, np.ndarray]:
    """Delays from the start of a refit to its swap, and as many from the same state with no refit."""
    done = threading.Event()

    def note(event: am.Event) -> None:
        if event.kind not in ("level", "switch", "refit"):
            done.set()

    with am.AdaptiveSelector(selector, explore=True, on_event=note) as live:
        still = am.AdaptiveSelector(selector, explore=True, refit="never", on_event=note)
        for phase, row, noise in world.steps(0):
            for each in still, live:
                decision = each.decide(world.environments[row])
                each.observe(
                    decision, world.costs[phase][row, selector.options.index(decision.option)] * noise
                )
            if threading.active_count() > 1:
                break
        during = delays(live, world, done, 100_000)
        if live.selector is selector:
            raise RuntimeError("no refit was swapped in")
    return during, delays(still, world, threading.Event(), len(during))


def refit_row(change: Change, world: World, selector: am.Selector, rounds: int) -> list[object]:
    found = [refit_round(world, selector) for _ in range(rounds)]
    during, without = (min(np.quantile(pair[side][:, 0], 0.99) for pair in found) for side in (0, 1))
    waited = np.concatenate([pair[0][:, 1] for pair in found])
    calls = f"{waited.sum():.0f} of {len(waited):,}"
    return [change, calls, f"{without:.0f}", f"{during:.0f}", against(during - without, 100)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--further", action="store_true", help="replay the changes that have no target instead"
    )
    parser.add_argument(
        "--only", nargs="+", choices=["excess", "calm", "refit"], default=["excess", "calm", "refit"]
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3, help="of the refit")
    options = parser.parse_args()
    changes = SHIPPED if not options.data else SHIPPED + FURTHER if options.further else TARGETED
    worlds = [(change, world_of(change, options.data)) for change in changes]
    fitted = [(change, world, am.Selector.fit(world.runs)) for change, world in worlds]
    if "excess" in options.only:
        header = (
            "Change",
            "Never adapting",
            "Vowpal Wabbit, before / after",
            "Exploring, before",
            "Exploring, after",
        )
        print_table([*header, "Not exploring, after"], excess_rows(fitted, options.seed))
    if "calm" in options.only:
        header = "In calm", "decide + observe", "Vowpal Wabbit's predict + learn", "Ratio"
        print_table(header, itertools.starmap(calm_row, fitted))
    if "refit" in options.only:
        header = (
            "During a refit",
            "Calls that waited for the GIL",
            "p99 with no refit, µs",
            "p99 during it, µs",
            "Difference",
        )
        print_table(header, (refit_row(*each, options.rounds) for each in fitted[1::2]))


if __name__ == "__main__":
    main()
