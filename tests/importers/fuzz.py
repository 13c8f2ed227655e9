"""Fuzz the readers with atheris: ``python -m tests.importers.fuzz -max_total_time=1200``."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["adamant_ml"]):
    import adamant_ml._importers  # noqa: F401

from tests.importers.samples import SAMPLES, answers_or_is_refused

KINDS = list(SAMPLES)

with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as folder:
    for number, text in enumerate(SAMPLES.values()):
        (Path(corpus) / str(number)).write_bytes(bytes([number]) + text.encode())

    def read(content):
        """The first byte picks the reader."""
        answers_or_is_refused(KINDS[sum(content[:1]) % len(KINDS)], content[1:], Path(folder))

    atheris.Setup([*sys.argv, "-malloc_limit_mb=512", "-timeout=60", corpus], read)
    atheris.Fuzz()
