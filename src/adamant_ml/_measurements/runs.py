"""From a table's columns to environments and cells."""

from collections.abc import Sequence

import numpy as np

from adamant_ml._errors import InputError
from adamant_ml._measurements.coding import code_feature, code_options
from adamant_ml._measurements.grouping import Cells, Floats, average_runs, count_votes, group_environments
from adamant_ml._measurements.table import Labels, Table
from adamant_ml._schema import Schema

Names = str | Sequence[str]


def tabulate(
    table: Table, features: Names | None, option: Names, cost: str | None, maximize: bool
) -> tuple[Schema, Floats, Cells]:
    options = [table.find(name) for name in ([option] if isinstance(option, str) else option)]
    cost = cost and table.find(cost)
    names = (
        [n for n in table.columns if n not in (*options, cost)]
        if features is None
        else [table.find(n) for n in features]
    )
    if cost:
        column = table.columns[cost]
        costs = (
            column.spread((np.nan if v is None else float(v) for v in column.values), float)
            if isinstance(column, Labels)
            else column.astype(float)
        )
        table, costs = table.take(~np.isnan(costs)), costs[~np.isnan(costs)]
    if not len(table):
        raise InputError("the table has no runs")
    coded, readings = zip(*(code_feature(table, name) for name in names), strict=True)
    environments, rows = group_environments(readings)
    labels, codes = code_options(table, options)
    shape, cells = (len(environments), len(labels)), rows * len(labels) + codes
    return (
        Schema(coded, labels),
        environments,
        average_runs(shape, cells, -costs if maximize else costs) if cost else count_votes(shape, cells),
    )
