"""The timing matrix: every public feature on small, large and ten times larger inputs.

Each module here defines ``cases(scale, folder)``, which yields a `Case` for each feature. ``scale`` is 0, 1
or 2, for small, large and ten times large, and ``folder`` is an empty one for files. Inputs are generated
from a seed, and nothing is tuned to them. A module keeps all three scales within about a minute.
"""

import timeit
from collections.abc import Callable
from typing import NamedTuple

Call = Callable[[], object] | timeit.Timer


class Case(NamedTuple):
    feature: str
    """The same words at every scale, such as "select from a dict"."""
    size: str
    """The input at this scale, such as "5,000 rows"."""
    ours: Call
    peer_name: str = ""
    peer: Call | None = None
    """Does the same job on the same input as ``ours``."""
