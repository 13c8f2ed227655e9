"""The rows of a text file, cut into columns.

The `csv` module takes any file, and knows the line of each fault. Arrow is ten times faster but slow to
import, so it takes the long files whose rows are all of one width, and gives the same columns.
"""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adamant_ml._errors import InputError
from adamant_ml._measurements.grouping import Floats
from adamant_ml._measurements.heading import Heading, split_lines
from adamant_ml._measurements.spelling import FAILURE_WORDS, MISSING_WORDS, is_number, tidy
from adamant_ml._measurements.table import (
    LARGEST_EXACT_INTEGER,
    Column,
    Labels,
    LineOf,
    plain_name,
    to_labels,
)

LONG_FILE_BYTES = 100_000
BLOCK_BYTES = 1 << 20
TRIAL_CELLS = 16
SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|min|max|summe|gesamt)\b", re.IGNORECASE
)


def split(content: bytes, heading: Heading, as_written: Collection[str]) -> tuple[list[Column], LineOf]:
    """The columns below the heading in UTF-8 ``content``, and what gives the line of a row.

    A column is text, or numbers if that is already certain and it is not in ``as_written``.
    """
    line_ends = re.finditer(rb"\r\n?|\n|\Z", content)
    start = [0, *(end.end() for _, end in zip(range(heading.lines), line_ends, strict=False))][-1]
    # Arrow keeps the quotes of a cell that starts with a space, and takes each space for a separator.
    if (
        len(content) > LONG_FILE_BYTES
        and heading.separator != " "
        and not _has_padded_quote(content, heading)
    ):
        import pyarrow as pa

        with suppress(pa.ArrowInvalid):
            columns = _split_with_arrow(content, start, heading, {plain_name(name) for name in as_written})
            return columns, partial(_line_of_row, content, heading)
    return _split_with_csv(content[start:].decode(), heading)


def _line_of_row(content: bytes, heading: Heading, row: int) -> int:
    """The line of one of Arrow's rows. It takes a pass over the file, so only an error asks."""
    reader = split_lines(content.decode(), heading.separator)
    lines = (reader.line_num for cells in reader if cells and reader.line_num > heading.lines)
    return int(next(islice(lines, row, None)))


def _has_padded_quote(content: bytes, heading: Heading) -> bool:
    return b'"' in content and f'{heading.separator} "'.encode() in content.replace(b"  ", b" ")


def _split_with_csv(text: str, heading: Heading) -> tuple[list[Column], LineOf]:
    reader = split_lines(text, heading.separator)
    width = len(heading.names)
    named = max((place + 1 for place, name in enumerate(heading.names) if name), default=width)
    cells: list[str] = []
    lines: list[int] = []
    try:
        for row in reader:
            if len(row) != width:
                if _is_remark(row):
                    continue
                if len(row) < named or any(map(tidy, row[width:])):
                    raise csv.Error(
                        f"it has {len(row)} cells, but the header has {width}{_advice(row, heading)}"
                    )
                row = (row + [""] * width)[:width]
            cells += row
            lines.append(reader.line_num)
    except csv.Error as error:
        raise InputError(f"line {heading.lines + reader.line_num}: {error}") from error
    if cells and "\n" in cells[-1] and text.count('"') % 2:
        raise InputError(f"line {heading.lines + [0, *lines][-2] + 1}: a quotation mark is never closed")
    columns: list[Column] = [_tidied(to_labels(cells[place::width])) for place in range(width)]
    return columns, lambda row: heading.lines + lines[row]


def _is_remark(row: list[str]) -> bool:
    """Whether a row of the wrong width is a blank, a comment, a note or a total, and so holds no run."""
    filled = [cell for cell in map(tidy, row) if cell]
    if not filled or filled[0].startswith("#") or SUMMARY.match(filled[0]):
        return True
    return len(filled) == 1 and not is_number(filled[0])


def _advice(row: list[str], heading: Heading) -> str:
    if len(row) > len(heading.names):
        return f"; put a cell that holds {heading.separator!r} in quotation marks"
    return "; if the row was cut short, complete it or remove it"


def _tidied(column: Labels) -> Labels:
    texts: list[Any] = column.values
    if re.fullmatch(r"[!-&(-~]*", "".join(texts)):  # Nothing but visible ASCII, and no apostrophe.
        return Labels([text or None for text in texts], column.codes)
    values, codes = to_labels([tidy(text) or None for text in texts])
    return Labels(values, codes[column.codes])


def _split_with_arrow(content: bytes, start: int, heading: Heading, as_written: set[str]) -> list[Column]:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    places = [str(place) for place in range(len(heading.names))]
    quoted = content.find(b'"', start) >= 0
    if quoted and content.count(b'"', start) % 2:
        raise pa.ArrowInvalid("a quotation mark may be left open")
    reader = pyarrow.csv.open_csv(
        pa.py_buffer(content)[start:],
        pyarrow.csv.ReadOptions(column_names=places, use_threads=False, block_size=BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=heading.separator, newlines_in_values=quoted),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string()), check_utf8=False),
    )
    # A feature repeats down its environment's runs, so each stretch of equal cells is kept and read once.
    blocks = [[pc.run_end_encode(cells) for cells in block.columns] for block in reader]
    if not blocks:
        raise pa.ArrowInvalid("there are no rows")
    offsets = np.cumsum([0] + [len(block[0]) for block in blocks[:-1]])
    columns: list[Column] = []
    for name, parts in zip(heading.names, zip(*blocks, strict=True), strict=True):
        texts = pa.concat_arrays([part.values for part in parts])
        ends = [[0], *(_view(part.run_ends) + offset for part, offset in zip(parts, offsets, strict=True))]
        lengths = np.diff(np.concatenate(ends))
        numbers = None if plain_name(name) in as_written else _arrow_numbers(texts, heading.decimal)
        if numbers is None:
            coded = texts.dictionary_encode()
            values, codes = _tidied(
                Labels(coded.dictionary.to_pylist(), _view(coded.indices).astype(np.intp))
            )
            columns.append(Labels(values, codes.repeat(lengths)))
        else:
            columns.append(numbers.repeat(lengths))
    return columns


def _view(array: Any) -> NDArray[Any]:
    """An Arrow array as NumPy's, without ``to_numpy``, which imports pandas."""
    return np.from_dlpack(array)


def _arrow_numbers(texts: Any, decimal: str | None) -> Floats | None:
    """The numbers, if each cell is a plain one or a word for a gap or a failure."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def read(texts: Any) -> Floats:
        with suppress(pa.ArrowInvalid):
            return _view(texts.cast(pa.float64()))
        texts = pc.ascii_trim_whitespace(texts)
        for words, number in ((MISSING_WORDS, "nan"), (FAILURE_WORDS, "inf")):
            texts = pc.replace_substring_regex(texts, f"(?i)^({'|'.join(map(re.escape, words))})$", number)
        return _view(texts.cast(pa.float64()))

    if decimal != "." and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    if decimal == ",":
        texts = pc.replace_substring(texts, ",", ".")
    try:
        read(texts[:TRIAL_CELLS])  # A cast that fails is slow to do so.
        numbers = read(texts)
    except pa.ArrowInvalid:
        return None
    finite = np.abs(numbers[np.isfinite(numbers)])
    return numbers if len(finite) and finite.max() < LARGEST_EXACT_INTEGER else None
