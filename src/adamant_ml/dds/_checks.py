"""The checks behind the settings of contracts, profiles and links."""

from numbers import Integral, Real

from adamant_ml._errors import InputError


def check_range(owner: object, name: str, low: float, high: float, *, whole: bool = False) -> None:
    """Refuse a field of ``owner`` that is not a number from ``low`` to ``high``."""
    value = getattr(owner, name)
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {low:,.10g} to {high:,.10g}, not {value!r}")


def check_name(name: object, kind: str) -> None:
    if not (isinstance(name, str) and name and name == name.strip() and name.isprintable()):
        raise InputError(f"a {kind}'s name must be printable text with no space around it, not {name!r}")
