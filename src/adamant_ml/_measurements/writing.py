"""Measurements as a table again, in the long form."""

import csv
import io
import math
from typing import Any

import numpy as np

from adamant_ml._measurements.grouping import Cells, Floats
from adamant_ml._measurements.spelling import guard
from adamant_ml._schema import Schema, option_text


def to_columns(
    schema: Schema, environments: Floats, cells: Cells, sign: float | None, statistics: bool
) -> dict[str, list[Any]]:
    """A row for each measured cell, or for each best option where ``sign`` is None for want of costs."""
    shown = (
        cells.costs == np.fmin.reduce(cells.costs, axis=1, keepdims=True) if sign is None else cells.counts
    )
    rows, options = np.nonzero(shown)
    columns: dict[str, list[Any]] = {}
    for feature, readings in zip(schema.features, environments.T, strict=True):
        distinct, codes = np.unique(readings, return_inverse=True)
        values = np.fromiter(map(feature.decode, distinct.tolist()), object, len(distinct))
        columns[feature.name] = values[codes[rows]].tolist()
    added = {"option": np.fromiter(schema.options, object, len(schema.options))[options]}
    counts, failures = cells.counts[rows, options], cells.failures[rows, options]
    if sign is not None:
        added["cost"] = np.where(failures == counts, np.inf, sign * cells.costs[rows, options] + 0.0)
    if statistics:
        added |= {
            "runs": counts,
            "failures": failures,
            "standard_error": cells.standard_errors[rows, options],
        }
    return beside(columns, {name: values.tolist() for name, values in added.items()})


def beside(features: dict[str, list[Any]], added: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Both sets of columns. An added name that a feature has already gets an underscore after it."""
    columns = dict(features)
    for name, values in added.items():
        while name in columns:
            name += "_"
        columns[name] = values
    return columns


def to_csv(columns: dict[str, list[Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(guard, columns))
    spelled = (map({value: _cell(value) for value in set(column)}.get, column) for column in columns.values())
    writer.writerows(zip(*spelled, strict=True))
    # Excel reads UTF-8 only after a byte-order mark.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else "FAIL" if math.isinf(value) else repr(value).removesuffix(".0")
    if isinstance(value, str | tuple):
        return guard(option_text(value))
    return "" if value is None else str(value)
