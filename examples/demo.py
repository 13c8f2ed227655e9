"""From real DDS measurements to an answer. `make demo` runs this, and the files go to build/demo."""

import sys
import time
from importlib.resources import files
from pathlib import Path

from closed_loop import replay

import adamant_ml as am

TABLE = Path(str(files("adamant_ml") / "data" / "dds_cyclone.csv"))


def fit_save_and_load(runs: am.Measurements, path: Path) -> am.Selector:
    print(f"1. Fitting on {TABLE.name}, where a cost is mean latency in ms x (percent lost + 1)")
    print(
        f"   {len(runs)} environments, {len(runs.options)} transports, {runs.counts.sum():,} runs", flush=True
    )
    start = time.perf_counter()
    am.Selector.fit(runs).save(path)
    print(f"   Saved {path} after {time.perf_counter() - start:.1f} s, and loaded it again")
    return am.Selector.load(path)


def ask(selector: am.Selector, environment: dict[str, float]) -> None:
    decision = selector.decide(environment)
    print("  ", " ".join(f"{name}={value:g}" for name, value in environment.items()))
    print(f"   -> {decision.option} ({decision.source.name}), expected cost {decision.expected_cost:.1f}")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    runs = am.Measurements.read_csv(TABLE)
    selector = fit_save_and_load(runs, folder / "link.adamant")

    print("\n2. A known environment, and an unknown one")
    link = {"loss_pct": 5, "rate_hz": 25, "payload_b": 200, "receivers": 1, "cap_kbit": 50_000}
    ask(selector, link)
    ask(selector, link | {"loss_pct": 4.2, "rate_hz": 40})

    print("\n3. Every known environment, asked of the loaded model")
    print("   From Python:", am.AccuLate.measure(selector, runs))
    print("   Inside C:   ", am.AccuLate.measure(selector, runs, timed="core"))

    print("\n4. Unknown environments, from the report\n")
    print(selector.report.to_text("verdict", "candidates"))
    selector.report.save(folder / "link.html", title=TABLE.name)
    print(f"\nThe whole report is in {folder / 'link.html'}")

    print("\n5. A change while running, which the adaptive selector has to notice")
    replay.main(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo"))
