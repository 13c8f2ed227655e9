from functools import cache

import pytest

from tests.native.models import fitted
from tests.native.toolchain import Build


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds the fitted selector's export with a compiler and its flags, once for each."""
    return cache(lambda *command: Build(fitted(), tmp_path_factory.mktemp("build"), *command))
