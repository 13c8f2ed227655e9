"""The package as users get it: built apart from the checkout, in a clean environment."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[1]
FIRST_USE = """
from importlib.resources import files
import adamant_ml as am

runs = am.Measurements.read_csv(files("adamant_ml") / "data" / "dds_cyclone.csv")
am.Selector.fit(runs).save("link.adamant")
selector = am.Selector.load("link.adamant")
print(selector.decide(runs.environments[0]).source.name, selector.export_c("c", name="link").name)
for use in (
    "from adamant_ml.dds import AdaptiveWriter",
    "selector.report.plot()",
    "import adamant_ml.river",
    "import adamant_ml.spark",
    "from adamant_ml.testing import environments; environments(selector)",
):
    try:
        exec(use)
    except am.AdamantError as error:
        print(error)
"""


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def interpreter(version):
    """An installed Python of that version; pyenv's shims exist for versions that they do not run."""
    found = [shutil.which(f"python{version}"), *Path(sys.base_prefix).parent.glob(f"{version}.*/bin/python")]
    for python in filter(None, found):
        if subprocess.run([python, "-V"], capture_output=True, check=False).returncode == 0:
            return python
    pytest.skip(f"needs Python {version}")


@pytest.mark.parametrize("source", ["sdist", "git"])
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_install_fit_and_select(version, source, tmp_path):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    run(*uv, "venv", "--python", interpreter(version), cwd=tmp_path)
    if source == "sdist":
        run(*uv, "build", "--python", ".venv", "--out-dir", "dist", ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("dist/*.whl")
        carried = {"py.typed", "_core.pyi", "_native/include/adamant.h", "data/dds_cyclone.csv"}
        assert {f"adamant_ml/{name}" for name in carried} <= set(zipfile.ZipFile(package).namelist())
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    run(*uv, "pip", "install", "--python", ".venv", package, cwd=tmp_path)

    first, *missing = run(tmp_path / ".venv/bin/python", "-c", FIRST_USE, cwd=tmp_path).splitlines()
    assert first == "KNOWN link.h"
    assert [line.rpartition(": ")[2] for line in missing] == [
        f'pip install "adamant-ml[{extra}]"' for extra in ("dds", "plot", "river", "spark", "testing")
    ]
    assert "select" in run(tmp_path / ".venv/bin/adamant-ml", "--help", cwd=tmp_path)
