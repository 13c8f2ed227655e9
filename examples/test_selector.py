"""Unit tests for a selector of DDS transports. Copy this file, and point its fixtures at your own table.

Run it with ``pytest examples/test_selector.py``, and add ``--benchmark-enable`` to see the timing.
"""

import csv
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

import adamant_ml as am
from adamant_ml import testing

TABLE = files("adamant_ml") / "data" / "dds_all_columns.csv"
FEATURES = ["loss_pct", "rate_hz", "payload_b", "receivers", "cap_kbit"]
RELIABLE = ["rel_fast", "rel_mid"]


@pytest.fixture(scope="module")
def campaigns():
    """The first two repeats of each run, to fit on, and the third, which stands for a later campaign."""
    with TABLE.open() as file:
        runs = list(csv.DictReader(file))
    earlier, later = [run for run in runs if run["rep"] != "2"], [run for run in runs if run["rep"] == "2"]
    return [am.Measurements(part, FEATURES, cost="relate2") for part in (earlier, later)]


@pytest.fixture(scope="module")
def selector(campaigns):
    """In a project, this is the model that you ship: ``am.Selector.load("link.adamant")``."""
    return am.Selector.fit(campaigns[0])


def test_every_measured_environment_gets_its_best_option(selector, campaigns):
    testing.assert_known_recall(selector, campaigns[0])


def test_it_still_pays_on_fresh_measurements(selector, campaigns):
    testing.assert_quality(selector, campaigns[1], min_gap_closed=0.5)


def test_the_saved_model_answers_alike(selector, tmp_path):
    selector.save(tmp_path / "link.adamant")
    testing.assert_agreement(selector, am.Selector.load(tmp_path / "link.adamant"))


def test_a_query_fits_in_the_control_loop(selector):
    testing.assert_deadline(selector, deadline_us=1000)


@given(st.data())
def test_a_reliable_topic_gets_a_reliable_transport_anywhere(selector, data):
    environment = data.draw(testing.environments(selector, out_of_range=True))
    assert selector.select(environment, allowed=RELIABLE) in RELIABLE


@given(st.data())
def test_a_measured_link_never_expects_worse_than_the_safe_option(selector, data):
    environment = data.draw(testing.known_environments(selector))
    safe = selector.decide(environment, allowed=[selector.safe_option])
    assert selector.decide(environment).expected_cost <= safe.expected_cost


@given(st.data())
def test_an_unmeasured_link_has_an_expected_cost(selector, data):
    assert selector.decide(data.draw(testing.unknown_environments(selector))).expected_cost > 0


def test_the_time_of_a_query(selector, benchmark):
    assert testing.benchmark_select(benchmark, selector) in selector.options
