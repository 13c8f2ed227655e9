"""``adamant-ml select --file``: an answer for each row."""

import json
from typing import Any

import click
import numpy as np

from adamant_ml._errors import InputError
from adamant_ml._files import write_atomically
from adamant_ml._measurements import naming, numbers, read_table
from adamant_ml._measurements.files import Source as File
from adamant_ml._measurements.table import UNNAMED, Labels, Table
from adamant_ml._measurements.writing import beside, to_csv
from adamant_ml._model import Source
from adamant_ml._model.rows import code_rows
from adamant_ml._schema import Feature, Option
from adamant_ml._selector import Selector
from adamant_ml.cli._typed import find, json_number

ROWS_AT_ONCE = 16_384
"""Bounds the memory for every option's expected cost, which comes with the decisions."""


def answer_file(
    selector: Selector,
    file: File,
    constants: dict[str, Any],
    allowed: list[Option] | None,
    dialect: dict[str, str | None],
    as_json: bool,
    out: str | None,
) -> None:
    with naming(file):
        columns = _read_environments(selector, file, constants, dialect)
        coded = code_rows(selector, columns)
    options, sources, costs = [], [], []
    for start in range(0, len(coded), ROWS_AT_ONCE):
        decisions = selector.decide_coded(coded[start : start + ROWS_AT_ONCE], allowed)
        options += decisions.options.tolist()
        sources += decisions.sources.tolist()
        costs += decisions.costs[np.arange(len(decisions.costs)), decisions.options].tolist()
    source_names = {source.value: source.name for source in Source}
    answers = {
        "option": [selector.options[option] for option in options],
        "source": [source_names[source] for source in sources],
        "expected_cost": costs,
    }
    readings = {name: column.tolist() for name, column in columns.items()}
    content = _as_json(readings, answers) if as_json else to_csv(beside(readings, answers))
    if out is None:
        click.echo(content, nl=False)
    else:
        write_atomically(out, content)


def _read_environments(
    selector: Selector, file: File, constants: dict[str, Any], dialect: dict[str, str | None]
) -> dict[str, Any]:
    features = selector.schema.features
    table = read_table(file, selector.features, [f.name for f in features if f.kind == "category"], **dialect)
    if not len(table):
        raise InputError("the table has no rows")
    by_position = len(table.columns) == len(features) and (
        all(name.startswith(UNNAMED) for name in table.columns)
        or not (selector.has_named_features or any(map(table.has, selector.features)))
    )
    names = list(table.columns) if by_position else selector.features
    return {
        feature.name: np.full(len(table), constants[feature.name], object)
        if feature.name in constants
        else _read_feature(table, table.find(name), feature)
        for feature, name in zip(features, names, strict=True)
    }


def _read_feature(table: Table, name: str, feature: Feature) -> Any:
    if feature.kind == "category":
        values, codes = table.labels(name)
        known = set(feature.categories) | {None}
        places = (None if value in known else find(str(value), feature.categories) for value in values)
        values = [
            v if place is None else feature.categories[place] for v, place in zip(values, places, strict=True)
        ]
        readings, missing = Labels(values, codes).spread(values, object), table.missing(name)
    else:
        readings = numbers(table, name)
        missing = np.isnan(readings)
        if (infinite := np.isinf(readings)).any():
            raise table.fault(name, int(infinite.argmax()), "a feature cannot be infinite or FAIL")
    if missing.any() and not feature.may_be_missing:
        raise table.fault(
            name, int(missing.argmax()), "it is missing, which it never was in the measurements"
        )
    return readings


def _as_json(readings: dict[str, list[Any]], answers: dict[str, list[Any]]) -> bytes:
    environments = zip(
        *([None if v != v else v for v in column] for column in readings.values()), strict=True
    )
    rows = [
        {
            "option": option,
            "source": source,
            "expected_cost": json_number(cost),
            "environment": dict(zip(readings, environment, strict=True)),
        }
        for option, source, cost, environment in zip(*answers.values(), environments, strict=True)
    ]
    return json.dumps(rows).encode() + b"\n"
