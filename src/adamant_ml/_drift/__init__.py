"""Noticing that a stream has changed, and learning from one that keeps changing."""

from typing import TYPE_CHECKING

from adamant_ml._drift.monitor import DriftMonitor, Level

__all__ = ["DriftEnsemble", "DriftMonitor", "Level"]

if TYPE_CHECKING:
    from adamant_ml._drift.ensemble import DriftEnsemble
else:

    def __getattr__(name: str) -> object:
        """Import the ensemble when it is first named, so that a program that only watches needs no NumPy."""
        if name != "DriftEnsemble":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from adamant_ml._drift.ensemble import DriftEnsemble

        return DriftEnsemble
