import numpy as np
import pytest

import adamant_ml as am
from tests.model.reference import model_of, network, on_every_instruction_set

LAYOUTS = {
    "float32": lambda rows: rows.astype("f4"),
    "float16": lambda rows: rows.astype("f2"),
    "integers": lambda rows: (rows * 4).astype("i2"),
    "big-endian": lambda rows: rows.astype(">f8"),
    "columns first": np.asfortranarray,
    "float32 columns first": lambda rows: np.asfortranarray(rows, "f4"),
    "reversed": lambda rows: rows[::-2, ::-1],
    "repeated": lambda rows: np.broadcast_to(rows[0], rows.shape),
    "unaligned": lambda rows: np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(rows.shape),
}


@pytest.fixture(scope="module")
def model():
    return model_of(network(np.random.default_rng(0), 11, 12, 6, "float32"))


@pytest.fixture
def rows():
    return np.random.default_rng(1).normal(size=(2500, 11))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_an_array_in_any_layout_gives_the_single_answers(model, rows, layout):
    laid = layout(rows)
    assert model.select_many(laid).tolist() == [model.select(row) for row in laid.tolist()]


def test_huge_and_tiny_rows_among_ordinary_ones(model, rows):
    rows[::97] *= 1e200
    rows[5::89] *= 1e-310
    rows[7::211, 10] = 2.0**60 * 1.5
    for build in on_every_instruction_set(model):
        assert build.select_many(rows).tolist() == [model.select(row) for row in rows]


@pytest.mark.parametrize("reading", [np.nan, -np.inf])
@pytest.mark.parametrize("row", [0, 1030, 2499])
def test_the_first_refused_row_is_named(model, rows, row, reading):
    rows[row, 10] = rows[-1, 10] = reading
    for build in on_every_instruction_set(model):
        with pytest.raises(am.AdamantError, match=f"^row {row}: .*x10"):
            build.select_many(rows)
