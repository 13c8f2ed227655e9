"""Fixtures for all tests, and the docs' examples as tests."""

import os
import signal
from doctest import ELLIPSIS, NORMALIZE_WHITESPACE
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from sybil import Sybil
from sybil.parsers import doctest, markdown

# The tests run side by side, so each keeps to one thread.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# A shell's background job ignores Ctrl-C, and would pass that on to the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables and streams, which is not part of the project."""
    folder = Path(__file__).resolve().parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def dds_table():
    """The path of the project's own DDS measurements."""
    return Path(str(files("adamant_ml") / "data" / "dds_cyclone.csv"))


@pytest.fixture(scope="module")
def _page_folder(tmp_path_factory):
    """The examples of one page share a working folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("page"))
        yield


FLAGS = ELLIPSIS | NORMALIZE_WHITESPACE
pages = Sybil(
    [markdown.PythonCodeBlockParser(doctest_optionflags=FLAGS), markdown.SkipParser()],
    patterns=["*.md"],
    fixtures=["_page_folder"],
)
docstrings = Sybil([doctest.DocTestParser(FLAGS)], path="src", patterns=["*.py"], fixtures=["_page_folder"])
pytest_collect_file = (pages + docstrings).pytest()
