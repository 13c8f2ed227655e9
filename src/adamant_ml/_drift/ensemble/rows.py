"""Many rows and their labels, from an array, a frame, columns or a list to the core's numbers."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adamant_ml._drift.ensemble.vocabulary import CellError, Vocabulary
from adamant_ml._errors import InputError

NOWHERE = np.empty((0, 0))
CHECKED_CELLS = 1 << 18
Row = dict[Hashable, Any]


class Chunk(NamedTuple):
    """A run of rows, as a pool takes them."""

    coded: NDArray[np.float64]
    labels: NDArray[np.int32] | None
    named: list[Row] | None
    """The rows as they came, where a worker needs those."""


def as_row(row: Any) -> Row | list[Any]:
    """A dict, or a list where the values have no names."""
    if isinstance(row, dict | list):
        return row
    if hasattr(row, "items"):
        return dict(row.items())
    if isinstance(row, tuple) or np.ndim(row) == 1:
        return row.tolist() if isinstance(row, np.ndarray) else list(row)
    raise InputError(f"a row is a dict of features, or a list, tuple or 1-D array, not {reprlib.repr(row)}")


def as_labels(labels: Any) -> list[Hashable]:
    if hasattr(labels, "__array__"):
        array = np.asarray(labels)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise InputError(f"y must hold one label for each row, not have shape {array.shape}")
        return list(array.ravel()) if array.dtype.kind in "mM" else array.ravel().tolist()
    if isinstance(labels, str | bytes | Mapping) or not isinstance(labels, Iterable):
        raise InputError(f"y must hold one label for each row, not be {reprlib.repr(labels)}")
    return list(labels)


class Rows:
    """Rows that have all been checked, and whose features the vocabulary knows."""

    def __init__(self, source: Any, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        names, self._values = _gather(source)
        widths = _widths(self._values)
        is_nameless = names is None and bool(widths) and not vocabulary.names
        if len(widths) > 1:
            raise InputError(f"rows without names must be of one length, not {sorted(widths)}")
        self._names = names or (vocabulary.names_for(*widths) if widths else ())
        if len(set(self._names)) < len(self._names):
            twice = next(name for name in self._names if self._names.count(name) > 1)
            raise InputError(f"two columns have the same name, {twice!r}")
        try:
            self._check()
        except CellError as error:
            raise InputError(f"row {error.row}: {error}") from None
        vocabulary.is_nameless |= is_nameless

    def __len__(self) -> int:
        return len(self._values)

    def _check(self) -> None:
        values, vocabulary = self._values, self._vocabulary
        if isinstance(values, list):
            self._vocabulary.read(values, self._names, NOWHERE)
            return
        for name in self._names:
            if name not in vocabulary.numbers:
                vocabulary.admit(name, None)
        step = CHECKED_CELLS // max(len(self._names), 1) + 1
        for start in range(0, len(values) if values.dtype.kind == "f" else 0, step):
            if (infinite := np.isinf(values[start : start + step])).any():
                row, at = np.argwhere(infinite)[0]
                vocabulary.admit(self._names[at], np.inf, start + row)

    def coded(self, span: slice, room: int) -> NDArray[np.float64]:
        values = self._values[span]
        coded = np.empty((len(values), room))
        if isinstance(values, list):
            self._vocabulary.read(values, self._names, coded)
            return coded
        columns = [self._vocabulary.numbers[name] for name in self._names]
        if columns == list(range(len(columns))):
            coded[:, : len(columns)], coded[:, len(columns) :] = values, np.nan
        else:
            coded.fill(np.nan)
            coded[:, columns] = values
        return coded

    def named(self, span: slice) -> list[Row]:
        values = self._values[span]
        rows = values if isinstance(values, list) else values.tolist()
        return [row if isinstance(row, dict) else dict(zip(self._names, row, strict=True)) for row in rows]


def _widths(values: NDArray[Any] | list[Any]) -> set[int]:
    if isinstance(values, list):
        return {len(row) for row in values if not isinstance(row, dict)}
    return {values.shape[1]}


def _gather(source: Any) -> tuple[tuple[Hashable, ...] | None, NDArray[Any] | list[Any]]:
    """The names of the columns, if any, and a 2-D array of numbers or a list of rows."""
    if isinstance(source, Mapping):
        return tuple(source), _join([_column(name, column) for name, column in source.items()])
    if hasattr(source, "columns"):
        names = tuple(getattr(source, "column_names", source.columns))
        if len(set(names)) < len(names):
            return names, []
        return names, _join([np.asarray(source[name]) for name in names])
    if hasattr(source, "toarray"):
        source = source.toarray()
    if hasattr(source, "__array__"):
        array = np.ma.filled(source * 1.0, np.nan) if np.ma.isMaskedArray(source) else np.asarray(source)
        if array.dtype.names:
            return _gather({name: array[name] for name in array.dtype.names})
        if array.ndim != 2:
            raise InputError(f"X must have two dimensions, rows and features, not shape {array.shape}")
        return None, (array if array.dtype.kind in "biuf" else array.tolist()) if len(array) else []
    if isinstance(source, str | bytes) or not isinstance(source, Iterable):
        raise InputError(f"X must be a 2-D array, a frame or a list of rows, not {reprlib.repr(source)}")
    return None, [as_row(row) for row in source]


def _column(name: Hashable, values: Any) -> NDArray[Any]:
    column = np.asarray(values, None if hasattr(values, "dtype") else object)
    if column.ndim != 1:
        raise InputError(
            f"column {name!r} must hold one value for each row; for one row, use the _one methods"
        )
    return column


def _join(columns: list[NDArray[Any]]) -> NDArray[Any] | list[Any]:
    if len(lengths := {len(column) for column in columns}) > 1:
        raise InputError(f"the columns differ in length: {sorted(lengths)}")
    if lengths - {0} and all(column.dtype.kind in "biuf" for column in columns):
        return np.array(columns, np.float64).T
    cells = (list(column) if column.dtype.kind in "mM" else column.tolist() for column in columns)
    return list(zip(*cells, strict=True))
