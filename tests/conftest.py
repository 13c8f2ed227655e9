from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def dds_table():
    """The path of the project's own DDS measurements."""
    return Path(str(files("adamant_ml") / "data" / "dds_cyclone.csv"))
