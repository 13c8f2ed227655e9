"""Rows and labels as users have them."""

import dataclasses
import datetime
import enum
from collections import namedtuple
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from adamant_ml import AdamantError, DriftEnsemble

NAMES = ["e", "d", "c", "b", "a"]
Colour = enum.Enum("Colour", "RED GREEN BLUE")


def as_dicts(X):
    return [dict(zip(NAMES, row, strict=True)) for row in X.tolist()]


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sparse.csr_matrix,
        as_dicts,
        lambda X: iter(as_dicts(X)),
        lambda X: X.astype(object),
        lambda X: X.astype(str),
        lambda X: dict(zip(NAMES, X.T.tolist(), strict=True)),
        lambda X: pd.DataFrame(X, columns=NAMES, index=range(len(X), 0, -1)),
        lambda X: pl.DataFrame(X, schema=NAMES),
        lambda X: pl.LazyFrame(X, schema=NAMES),
        lambda X: pa.table(list(X.T), names=NAMES),
    ],
)
def test_every_form_of_table_gives_the_same(stream, form):
    X, y = stream(400)
    assert np.array_equal(DriftEnsemble().replay(form(X), pd.Series(y)), DriftEnsemble().replay(X, y))


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, lambda rows: pd.DataFrame(rows).convert_dtypes()]
)
def test_frames_with_text_and_gaps_give_what_dicts_do(untidy, form):
    rows = [
        {"host": None if at % 9 == 8 else row["host"], "rate": row["rate"]}
        for at, row in enumerate(untidy[0])
    ]
    assert (
        DriftEnsemble().replay(form(rows), untidy[1]).tolist()
        == DriftEnsemble().replay(rows, untidy[1]).tolist()
    )


def test_features_are_matched_by_name(stream):
    X, y = stream()
    frame = pd.DataFrame(X, columns=NAMES)
    ensemble = DriftEnsemble().partial_fit(frame, y)
    assert np.array_equal(ensemble.predict(frame[sorted(NAMES)]), ensemble.predict(X))
    assert ensemble.predict_proba_one(frame[sorted(NAMES)].iloc[3]) == ensemble.predict_proba_one(tuple(X[3]))


@pytest.mark.parametrize(
    "labels",
    [["a", "b", "c"], [(1, "x"), (2, "y"), ()], list(Colour), [1, "1", 2.5], [object() for _ in range(3)]],
)
def test_labels_of_any_hashable_type_come_back(stream, labels):
    X, y = stream(300)
    numbers = DriftEnsemble().replay(X, y)[1:]
    assert DriftEnsemble().replay(X, [labels[at] for at in y])[1:].tolist() == [labels[at] for at in numbers]


def test_classes_that_come_late_are_learned(make):
    random = np.random.default_rng(0)
    y = random.integers(np.arange(4000) // 150 + 1)
    X = random.normal(size=(30, 12))[y] + 0.1 * random.normal(size=(4000, 12))
    assert (make().replay(X, y) == y)[y > 15].mean() > 0.6
    assert (DriftEnsemble().replay(X, y) == y)[y > 15].mean() > 0.97


def test_scale_and_offset_do_not_matter(make, stream):
    X, y = stream()
    plain = (make().replay(X, y) == y).mean()
    scaled = (make().replay(X * [1e-30, 1, 1e40, 1e9, 1] + [0, 1.7e9, 0, 0, -5], y) == y).mean()
    assert scaled == pytest.approx(plain, abs=0.015)


def test_outliers_and_gaps_do_little_harm(stream):
    X, y = stream(6000)
    X[::97, 0], X[5::211, 1] = 1e300, -1e12
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    assert (DriftEnsemble().replay(X, y) == y)[-2000:].mean() > 0.86


def test_categories_are_learned_without_an_order():
    hosts = np.random.default_rng(0).integers(40, size=3000)
    predictions = DriftEnsemble().replay([{"host": f"h{host}"} for host in hosts], hosts % 2)
    assert (predictions == hosts % 2)[1000:].mean() > 0.99


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.learn_one({"new": "x", "a": np.inf}, "new"), "feature 'a' is infinite"),
        (lambda e: e.learn_one({"a": 10**400}, 0), "feature 'a' is infinite"),
        (lambda e: e.predict_one({"new": 1, "a": [1]}), "feature 'a' must be a number"),
        (lambda e: e.predict_one({"a": datetime.date.min}), "feature 'a' must be a number"),
        (lambda e: e.predict_one([1, 2]), "must have 5 values"),
        (lambda e: e.predict_one("row"), "a row is a dict"),
        (lambda e: e.predict_one(np.ones((1, 5))), "a row has one dimension"),
        (lambda e: e.learn_one({"new": 1}, None), "label is missing"),
        (lambda e: e.learn_one({"a": 1}, [1]), "must be hashable"),
        (lambda e: e.partial_fit(np.ones((2, 5)), [7, np.nan]), "row 1: the label is missing"),
        (lambda e: e.partial_fit(np.ones((2, 5)), [7]), "2 rows, but y has 1"),
        (lambda e: e.partial_fit(np.ones((2, 5)), np.ones((2, 2))), "one label for each row"),
        (lambda e: e.partial_fit(np.ones((2000, 5)), range(2000)), "limit of 1,024 classes"),
        (lambda e: e.replay(np.diag([1, 1, 1, np.inf, 1]), range(5)), "row 3: feature 'b' is infinite"),
        (lambda e: e.replay([{"new": 1}, {"a": {}}], [7, 8]), "row 1: feature 'a'"),
        (lambda e: e.replay(np.ones((2, 5)), [0, 1], batch=0), "batch must be"),
        (lambda e: e.predict(np.ones(5)), "two dimensions"),
        (lambda e: e.predict([[1] * 5, [1] * 4]), "of one length"),
        (lambda e: e.predict({"A": [1.0], "B": [2.0]}), "none of the columns"),
        (lambda e: e.predict({"a": 1.0}), "one value for each row"),
        (lambda e: e.predict({"a": [1], "b": [1, 2]}), "differ in length"),
        (lambda e: e.predict(pd.DataFrame([[1, 2]], columns=["a", "a"])), "same name"),
        (lambda e: e.predict_one(dict.fromkeys(range(5000), 1.0)), "limit of 4,096"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(stream, call, message):
    X, y = stream(100)
    ensemble = DriftEnsemble().partial_fit(as_dicts(X), y)
    before = ensemble.__getstate__()
    with pytest.raises(AdamantError, match=message) as caught:
        call(ensemble)
    assert isinstance(caught.value, ValueError)
    assert ensemble.__getstate__() == before


def test_names_are_refused_after_rows_without_them(stream):
    with pytest.raises(AdamantError, match="'a' is unknown"):
        DriftEnsemble().partial_fit(*stream(50)).predict_one({"a": 1})


def test_no_rows_give_no_predictions():
    assert len(DriftEnsemble().replay([], [])) == len(DriftEnsemble().predict(np.empty((0, 3)))) == 0


values = st.none() | st.floats(allow_infinity=False) | st.integers() | st.booleans() | st.text(max_size=2)
examples = st.tuples(st.dictionaries(st.sampled_from("abcdefghij"), values), st.integers(0, 10))


@given(st.lists(examples, min_size=1, max_size=40))
def test_any_rows_give_probabilities(examples):
    for ensemble in DriftEnsemble(), DriftEnsemble.paper(), DriftEnsemble(vote="majority", period=1):
        for row, label in examples * 2:
            ensemble.learn_one(row, label)
            probabilities = ensemble.predict_proba_one(row)
            assert sum(probabilities.values()) == pytest.approx(1)
            assert min(probabilities.values()) >= 0


@pytest.fixture
def trained():
    """Its label is whether a is over a half."""
    X = np.random.default_rng(0).random((300, 2))
    return DriftEnsemble().partial_fit({"a": X[:, 0], "b": X[:, 1]}, X[:, 0] > 0.5)


@pytest.mark.parametrize(
    "row",
    [
        namedtuple("Row", "b a")(0.1, 0.9),
        namedtuple("Row", "first second")(0.9, 0.1),
        dataclasses.make_dataclass("Row", ["b", "a"])(0.1, 0.9),
        np.array([(0.1, 0.9)], [("b", float), ("a", float)])[0],
    ],
)
def test_a_record_goes_by_the_names_of_its_fields(trained, row):
    assert trained.predict_proba_one(row) == trained.predict_proba_one({"a": 0.9, "b": 0.1})
    assert trained.predict([row]).tolist() == [True]


@pytest.mark.parametrize("value", [Decimal("1e400"), Fraction(10**400), np.longdouble("1e400"), -(10**400)])
def test_a_number_too_large_for_a_float_is_refused(trained, value):
    with pytest.raises(AdamantError, match="'a' is infinite or too large"):
        trained.learn_one({"a": value}, True)
    assert trained.samples == 300


@pytest.mark.parametrize("value", [Decimal("NaN"), np.datetime64("NaT", "s"), np.ma.masked])
def test_every_kind_of_missing_value_is_missing(trained, value):
    assert trained.predict_proba_one({"a": value, "b": 0.1}) == trained.predict_proba_one({"b": 0.1})
    with pytest.raises(AdamantError, match="label"):
        trained.learn_one({"a": 1}, value)


def test_what_lies_under_a_mask_is_never_read(trained):
    column = np.ma.array([0.9, 0.1], mask=[True, False])
    assert np.array_equal(trained.predict_proba({"a": column}), trained.predict_proba({"a": [None, 0.1]}))
    with pytest.raises(AdamantError, match="row 0: the label is missing"):
        trained.partial_fit([[0, 0], [1, 1]], column)


def test_labels_in_a_set_have_no_order_to_go_by(trained):
    with pytest.raises(AdamantError, match="one label for each row"):
        trained.partial_fit([[0, 0], [1, 1]], {True, False})


def test_a_setting_that_the_vote_would_ignore_is_refused():
    with pytest.raises(AdamantError, match="not to 'stacked'"):
        DriftEnsemble(beta=0.2)


def test_the_paper_s_windows_can_be_given_alone():
    assert len(DriftEnsemble.paper(windows=[20, 50, 100, 400]).workers) == 4
