"""Constant-time selection of options for an environment, with drift monitoring.

Each name is imported when it is first used, so that a program pays only for the parts that it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adamant_ml._acculate import AccuLate as AccuLate
    from adamant_ml._adaptive import AdaptiveSelector as AdaptiveSelector
    from adamant_ml._adaptive import Event as Event
    from adamant_ml._drift import DriftEnsemble as DriftEnsemble
    from adamant_ml._drift import DriftMonitor as DriftMonitor
    from adamant_ml._drift import Level as Level
    from adamant_ml._errors import AdamantError as AdamantError
    from adamant_ml._measurements import Measurements as Measurements
    from adamant_ml._model import Decision as Decision
    from adamant_ml._model import Source as Source
    from adamant_ml._selector import Selector as Selector

_HOMES = {
    "AccuLate": "_acculate",
    "AdamantError": "_errors",
    "AdaptiveSelector": "_adaptive",
    "Decision": "_model",
    "DriftEnsemble": "_drift",
    "DriftMonitor": "_drift",
    "Event": "_adaptive",
    "Level": "_drift",
    "Measurements": "_measurements",
    "Selector": "_selector",
    "Source": "_model",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
