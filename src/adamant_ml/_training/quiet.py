"""The process-wide settings that fitting runs under."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits


class Quiet:
    """One BLAS thread, which makes sums repeatable and small matrices faster, and no warnings that a bounded
    solver stopped at its bound. The first fit to start sets both, and the last to end puts them back.
    """

    def __init__(self) -> None:
        self._lock, self._fits, self._settings = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        from sklearn.exceptions import ConvergenceWarning

        try:
            with self._lock:
                self._fits += 1
                if self._fits == 1:
                    self._settings.enter_context(threadpool_limits(1, "blas"))
                    self._settings.enter_context(warnings.catch_warnings())
                    warnings.simplefilter("ignore", ConvergenceWarning)
                    warnings.filterwarnings("ignore", "The number of unique classes is greater")
            yield
        finally:
            with self._lock:
                self._fits -= 1
                if not self._fits:
                    self._settings.close()


quiet = Quiet()
