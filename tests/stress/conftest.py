import subprocess
import sys
import textwrap

import pytest

import adamant_ml as am


@pytest.fixture(scope="session")
def selector(dds_table):
    return am.Selector.fit(am.Measurements.read_csv(dds_table), known="index", fallback="ls-svm")


@pytest.fixture
def start(selector, tmp_path):
    """Start a script beside link.adamant, which it finds loaded as `selector`."""
    selector.save(tmp_path / "link.adamant")
    children = []

    def start(script):
        source = "import adamant_ml as am\nselector = am.Selector.load('link.adamant')\n" + textwrap.dedent(
            script
        )
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        children.append(subprocess.Popen([sys.executable, "-uc", source], cwd=tmp_path, text=True, **pipes))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()


@pytest.fixture
def run(start):
    """The same, to its end: its output."""

    def run(script):
        child = start(script)
        output, _ = child.communicate(timeout=300)
        assert child.returncode == 0, output
        return output.strip()

    return run
