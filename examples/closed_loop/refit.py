"""The slow half of middleware.c: wait for its log, replay that, and write the refitted model.

python refit.py link.adamant observed.csv refit.adamant
"""

import sys
import time
from pathlib import Path

import adamant_ml as am


def main(model: Path, log: Path, refit: Path) -> None:
    selector = am.Selector.load(model)
    while not log.exists():
        time.sleep(0.05)
    with am.AdaptiveSelector(selector, refit="inline", on_event=print) as live:
        live.replay(log)
    if live.selector is selector:
        sys.exit("the log gave no better selector")
    live.selector.save(refit)  # in one step, so the reader never sees half a file


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
