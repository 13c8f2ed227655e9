"""Tables of measurements, and their reading from frames and files."""

from adamant_ml._measurements.measurements import Measurements

__all__ = ["Measurements"]
