"""Many environments at once: from an array, a frame, columns or a list to one coded array."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from adamant_ml._errors import InputError
from adamant_ml._model.parts import Array
from adamant_ml._model.refusals import SHORT, check_names
from adamant_ml._schema import Feature, Option

if TYPE_CHECKING:
    from adamant_ml._model.model import Model


def option_array(options: tuple[Option, ...]) -> Array:
    """Numbers and booleans keep a numeric type. Others are objects, which cost one pointer a row."""
    kinds = {type(option) for option in options}
    if len(kinds) == 1 and kinds <= {int, float, bool}:
        return np.array(options)
    return np.fromiter(options, object, len(options))


def code_each(model: "Model", rows: Any) -> Array:
    """Read row by row, as `select` does."""
    try:
        coded = model._code_rows(rows)
    except InputError:
        for number, row in enumerate(rows):
            try:
                model._code_rows([row])
            except InputError as error:
                raise InputError(f"row {number}: {error}") from None
        raise
    return np.frombuffer(coded).reshape(len(rows), len(model.features))


def code_column(model: "Model", number: int, feature: Feature, column: Any) -> Array:
    values = np.asarray(column, None if hasattr(column, "dtype") else object)
    if values.ndim != 1:
        raise InputError(f"the column {feature.name!r} must hold one value for each row")
    if feature.kind != "category" and values.dtype.kind in "fiub":
        return values
    return np.frombuffer(model._code_column(number, values.tolist()))


def code_columns(model: "Model", columns: list[Any]) -> Array:
    features = model.schema.features
    coded = [
        code_column(model, *numbered, column)
        for numbered, column in zip(enumerate(features), columns, strict=True)
    ]
    if len({len(column) for column in coded}) > 1:
        raise InputError(f"the columns differ in length: {SHORT.repr([len(column) for column in coded])}")
    return np.ascontiguousarray(np.array(coded, np.float64).T)


def code_rows(model: "Model", rows: Any) -> Array:
    """A C-contiguous float64 array [rows, features]."""
    width = len(model.features)
    if isinstance(rows, Mapping) or hasattr(rows, "columns"):
        names = list(rows if isinstance(rows, Mapping) else getattr(rows, "column_names", rows.columns))
        if isinstance(rows, Mapping) or model.has_named_features or set(model.features) <= set(names):
            check_names(model.schema, names, "the table")
            return code_columns(model, [rows[name] for name in model.features])
    if not hasattr(rows, "__array__"):
        if isinstance(rows, str | bytes) or not hasattr(rows, "__iter__"):
            raise InputError(
                f"select_many takes a 2-D array, a frame or a list of rows, not {SHORT.repr(rows)}"
            )
        return code_each(model, list(rows))
    array = np.asarray(rows)
    if array.dtype.names:
        return code_rows(model, {name: array[name] for name in array.dtype.names})
    if array.ndim != 2 or array.shape[1] != width:
        raise InputError(f"select_many takes rows of {width} features, not shape {array.shape}")
    if array.dtype.kind in "fiub" and not any(feature.categories for feature in model.schema.features):
        return np.ascontiguousarray(array, np.float64)
    return code_columns(model, list(array.T))
