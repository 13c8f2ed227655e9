"""The default selector, steering the protocol in simulated time."""

from importlib.resources import files

import pytest

import adamant_ml as am
from adamant_ml.dds import PROFILES, Link, default_selector
from adamant_ml.dds._steering import MIN_GAIN, Steering
from tests.dds.simulation import Simulation
from tests.dds.test_protocol import NAMED, feed


def steered(**settings):
    """With no dwell, which runs on the real clock."""
    live = am.AdaptiveSelector(default_selector(), min_gain=MIN_GAIN, refit="never", **settings)
    steering = Steering(live, PROFILES, None, None)
    simulation = Simulation(profile=steering.first, steering=steering)
    reader = simulation.add_reader()
    simulation.run(0.1)
    return simulation, reader


def test_the_default_selector_is_fitted_on_the_table_beside_it():
    table = am.Measurements.read_csv(files("adamant_ml.dds") / "default.csv")
    assert set(default_selector().options) == set(NAMED)
    assert default_selector().evaluate(table).accuracy == 1


def test_spares_come_with_loss_and_go_when_the_link_narrows():
    simulation, reader = steered()
    feed(simulation, 200, rate_hz=40, size=500)
    assert simulation.sender.profile.redundancy == 0
    simulation.set(Link(loss_pct=8))
    feed(simulation, 200, rate_hz=40, size=500)
    assert simulation.sender.profile.redundancy > 0
    simulation.set(Link(loss_pct=8, capacity_kbit=300))
    feed(simulation, 12, rate_hz=40, size=500)
    assert simulation.sender.profile.redundancy == 0
    feed(simulation, 100, rate_hz=40, size=500)
    assert len(reader.taken) >= 510


def test_a_link_that_widens_again_is_found_out():
    simulation, _ = steered()
    simulation.set(Link(loss_pct=10, capacity_kbit=120))
    feed(simulation, 150, rate_hz=30)
    assert simulation.sender.profile.redundancy == 0
    simulation.set(Link(loss_pct=10))
    feed(simulation, 2100, rate_hz=30)
    assert simulation.sender.profile.redundancy > 0


@pytest.mark.parametrize(("rate_hz", "size"), [(60, 100), (15, 6000)])
def test_a_steady_lossy_link_causes_few_switches(rate_hz, size):
    simulation, _ = steered()
    simulation.set(Link(loss_pct=5))
    feed(simulation, 60 * rate_hz, rate_hz, size)
    assert 1 <= len(simulation.switches) <= 4


def test_a_users_own_limits_stand_even_where_nothing_allowed_fits():
    simulation, _ = steered(allowed=["triple"])
    simulation.set(Link(capacity_kbit=200))
    feed(simulation, 100)
    assert simulation.sender.profile.name == "triple"


def test_a_nearly_full_link_does_not_swap_timers_with_the_noise():
    simulation, _ = steered()
    simulation.set(Link(loss_pct=5, capacity_kbit=91))
    feed(simulation, 1400, rate_hz=25)
    timers = {"lean", "calm", "prompt"}
    assert sum({switch.former, switch.profile} <= timers for _, switch in simulation.switches) <= 1
