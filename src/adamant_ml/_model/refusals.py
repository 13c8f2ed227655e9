"""Say what is wrong with an environment or a list of options that the core would not take."""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from adamant_ml._errors import InputError
from adamant_ml._schema import Feature, Schema

SHORT = reprlib.Repr()
SHORT.maxlist = SHORT.maxtuple = 12
SHORT.maxstring = 60


def check_names(schema: Schema, given: Iterable[object], what: str) -> None:
    names = list(given)
    if absent := [name for name in schema.names if name not in names]:
        others = [name for name in names if name not in schema.names]
        hint = f"; it has {SHORT.repr(others)} instead" if others else ""
        raise InputError(f"{what} lacks the feature {SHORT.repr(absent)[1:-1]}{hint}")


def as_reading(feature: Feature, value: Any, where: str = "") -> object:
    """The value as the core's reader takes it."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values, without importing it
        return None
    if value is None or (isinstance(value, str) and feature.kind == "category"):
        return value
    try:
        math.isnan(value)  # takes what the core's reader takes, unlike float(), which parses text
        return value if value.__hash__ else float(value)
    except (TypeError, ValueError, OverflowError):
        wanted = {"category": "a category", "boolean": "True or False", "number": "a number"}[feature.kind]
        raise InputError(
            f"{where}feature {feature.name!r} must be {wanted}, not {SHORT.repr(value)}"
        ) from None


def as_row(schema: Schema, environment: Any) -> list[object]:
    """Any mapping, named tuple, series, sequence or array, as a list in the order of the features."""
    if hasattr(environment, "_asdict") and set(schema.names) & set(environment._fields):
        environment = environment._asdict()
    # A pandas series with a default index has keys, and only positions.
    if isinstance(environment, Mapping) or any(
        isinstance(key, str) for key in getattr(environment, "keys", tuple)()
    ):
        check_names(schema, environment.keys(), "the environment")
        values = [environment[name] for name in schema.names]
    elif getattr(environment, "ndim", 1) != 1:
        raise InputError(
            f"an environment has one dimension, not shape {environment.shape}; select_many takes rows"
        )
    elif isinstance(environment, str | bytes | bytearray) or not hasattr(environment, "__getitem__"):
        raise InputError(f"an environment is a dict, list, tuple or 1-D array, not {SHORT.repr(environment)}")
    else:
        values = list(environment)
    if len(values) != len(schema.features):
        raise InputError(
            f"the environment has {len(values)} values, "
            f"and the selector has {len(schema.features)} features: "
            f"{SHORT.repr(list(schema.names))}"
        )
    return [as_reading(feature, value) for feature, value in zip(schema.features, values, strict=True)]


def refuse_readings(schema: Schema, readings: Sequence[float], where: str = "") -> NoReturn:
    for feature, reading in zip(schema.features, readings, strict=True):
        if math.isinf(reading):
            raise InputError(f"{where}feature {feature.name!r} is infinite")
        if math.isnan(reading) and not feature.may_be_missing:
            raise InputError(
                f"{where}feature {feature.name!r} is missing (NaN), which it never was in training"
            )
    raise InputError(f"{where}a reading is too large to compute with")


def refuse_allowed(schema: Schema, allowed: object) -> NoReturn:
    options = SHORT.repr(list(schema.options))
    if not isinstance(allowed, list | tuple):
        raise InputError(f"allowed must be a list of options, not {SHORT.repr(allowed)}")
    if not allowed:
        raise InputError(f"allowed is empty; it needs at least one of {options}")
    unknown = [option for option in allowed if not option.__hash__ or option not in schema.options]
    raise InputError(f"allowed has {SHORT.repr(unknown)[1:-1]}, which is not among the options {options}")
