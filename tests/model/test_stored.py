"""Model files of format version 1. Every later version must open them, whole, and answer the same."""

import json
from pathlib import Path

import pytest

import adamant_ml as am

STORED = Path(__file__).parents[1] / "stored"
ANSWERS = json.loads((STORED / "selectors-1.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_selector_answers_as_it_did(name):
    selector = am.Selector.load(STORED / name)
    for environment, option, source, cost in ANSWERS[name]:
        decision = selector.decide(environment)
        assert (decision.option, decision.source.name) == (option, source)
        assert decision.expected_cost == pytest.approx(float(cost), rel=1e-5, nan_ok=True)


def test_a_stored_selector_keeps_its_measurements_and_its_report():
    selector = am.Selector.load(STORED / "fitted-1.adamant")
    runs = selector.measurements
    assert (len(runs), runs.counts.sum(), runs.failures.sum()) == (24, 144, 12)
    assert selector.evaluate(runs).accuracy == 1
    assert selector.report.fallback == "ls-svm"
    assert "loss_pct" in str(selector.report)
