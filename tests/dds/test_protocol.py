"""The contracts, on the protocol's state machines in simulated time."""

from itertools import combinations
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adamant_ml.dds import PROFILES, BestEffort, KeepLatest, Link, Reliable
from adamant_ml.dds._protocol import erasure
from tests.dds.simulation import Simulation

NAMED = {profile.name: profile for profile in PROFILES}
BLACKOUT = Link(loss_pct=100)
CONTRACTS = [Reliable(), BestEffort(), KeepLatest(0.25)]

links = st.builds(
    Link,
    loss_pct=st.sampled_from([0, 5, 40, 100]),
    loss_burst=st.sampled_from([1, 20]),
    rtt_ms=st.sampled_from([0, 10, 300]),
    capacity_kbit=st.sampled_from([200, 50_000]),
)
stretches = st.lists(
    st.tuples(links, st.sampled_from(PROFILES), st.sampled_from([5, 1312, 1313, 50_000]), st.integers(1, 6)),
    min_size=1,
    max_size=6,
)


def sample(number, size=200, key=0):
    return bytes([key]) + number.to_bytes(4) + Random(number).randbytes(size - 5)


def numbers(reader):
    return [int.from_bytes(data[1:5]) for data, _ in reader.taken]


def started(contract=None, profile="prompt", readers=1, **settings):
    simulation = Simulation(contract, NAMED[profile], **settings)
    joined = [simulation.add_reader() for _ in range(readers)]
    simulation.run(0.1)
    return simulation, *joined


def feed(simulation, count, rate_hz=50, size=200, first=0):
    """Write on time, and return when each sample was written."""
    times = {}
    for number in range(first, first + count):
        times[number] = simulation.seconds
        assert simulation.write(sample(number, size))
        simulation.run(1 / rate_hz)
    return times


def test_any_pieces_rebuild_a_block():
    block = Random(0).randbytes(1001)
    data = erasure.split(block, 256)
    for indices in combinations([0, 1, 2, 3, 4, 5, 100, 255], len(data)):
        assert erasure.join({index: erasure.piece(data, index) for index in indices}, len(block)) == block


@pytest.mark.parametrize("contract", CONTRACTS, ids=lambda contract: type(contract).__name__)
@settings(max_examples=25)
@given(stretches=stretches, seed=st.integers(0, 99))
def test_a_contract_holds_through_any_links_and_switches(contract, stretches, seed):
    # The clock and the message numbers both wrap during the run.
    simulation, *readers = started(contract, readers=2, seed=seed, start_s=4294.7, first=2**32 - 3)
    written = {}
    for link, simulation.sender.profile, size, count in stretches:
        simulation.set(link)
        for _ in range(count):
            data = sample(len(written), size)
            written[data] = simulation.seconds
            assert simulation.write(data)
            simulation.run(0.03)
    simulation.set(Link())
    simulation.run(20)
    assert simulation.sender.is_settled
    assert not simulation.sender.outbox.bytes
    for reader in readers:
        assert numbers(reader) == sorted(set(numbers(reader)))
        assert len(reader.taken) + reader.inbox.dropped == len(written)
        ages = [taken - written[data] for data, taken in reader.taken]
        if isinstance(contract, Reliable):
            assert len(ages) == len(written)
        if isinstance(contract, KeepLatest):
            assert max(ages, default=0) <= contract.max_age_s


@pytest.mark.parametrize("profile", NAMED)
def test_every_profile_delivers_a_megabyte_through_burst_loss(profile):
    simulation, reader = started(profile=profile)
    simulation.set(Link(loss_pct=10, loss_burst=8))
    simulation.write(sample(0, 2**20))
    simulation.run(5)
    assert [data for data, _ in reader.taken] == [sample(0, 2**20)]


def test_a_reliable_stream_catches_up_within_a_second_of_a_blackout():
    simulation, reader = started()
    simulation.set(BLACKOUT)
    feed(simulation, 500)
    simulation.set(Link(loss_pct=5))
    simulation.run(1)
    assert numbers(reader) == list(range(500))


def test_keep_latest_resumes_with_fresh_samples_and_counts_the_rest():
    simulation, reader = started(KeepLatest(0.1))
    simulation.set(BLACKOUT)
    feed(simulation, 500)
    simulation.set(Link())
    feed(simulation, 50, first=500)
    assert numbers(reader)[0] in range(499, 515)
    assert numbers(reader)[-1] == 549
    assert reader.inbox.dropped == 550 - len(reader.taken)


def test_keep_latest_repairs_the_last_sample_of_each_key():
    simulation, reader = started(KeepLatest(1))
    simulation.set(BLACKOUT)
    for number, key in enumerate([1, 2, 1, 3, 2]):
        simulation.write(sample(number, key=key))
    simulation.run(0.1)
    simulation.set(Link())
    simulation.run(0.5)
    assert numbers(reader) == [2, 3, 4]


def test_a_reader_that_stops_taking_holds_the_writer_back_and_loses_nothing():
    simulation, reader = started(Reliable(max_samples=10))
    reader.is_taking, written = False, 0
    while simulation.write(sample(written)):
        written += 1
        simulation.run(0.02)
    assert written == 20
    reader.is_taking = True
    simulation.run(0.1)
    assert numbers(reader) == list(range(20))
    assert simulation.write(sample(written))


@pytest.mark.parametrize("earlier_readers", [0, 1])
@pytest.mark.parametrize(("history", "first"), [(0, 10), (3, 7)])
def test_a_late_reader_gets_the_history_and_all_after(earlier_readers, history, first):
    simulation, *_ = started(Reliable(history=history), readers=earlier_readers)
    simulation.set(Link(loss_pct=20))
    feed(simulation, 10, size=3000)
    late = simulation.add_reader()
    feed(simulation, 10, first=10)
    simulation.run(2)
    assert numbers(late) == list(range(first, 20))


def test_a_vanished_reader_delays_no_other_and_is_given_up():
    simulation, stays, vanishes = started(Reliable(reader_timeout_s=3), readers=2)
    simulation.readers.remove(vanishes)
    written = feed(simulation, 100, size=8000)
    assert max(taken - written[n] for n, (_, taken) in zip(numbers(stays), stays.taken, strict=True)) < 0.02
    simulation.run(2)
    assert simulation.sender.is_settled
    assert simulation.sender.abandoned == 100


@pytest.mark.parametrize("others", [0, 1])
@pytest.mark.parametrize(("max_samples", "is_whole"), [(1000, True), (200, False)])
def test_a_reader_that_was_given_up_gets_what_there_was_room_for(others, max_samples, is_whole):
    simulation, away, *_ = started(Reliable(reader_timeout_s=2, max_samples=max_samples), readers=1 + others)
    feed(simulation, 10)
    simulation.readers.remove(away)
    feed(simulation, 290, first=10, size=2000)
    simulation.readers.append(away)
    simulation.run(5)
    feed(simulation, 10, first=300)
    assert (numbers(away) == list(range(310))) == is_whole
    assert numbers(away)[-10:] == list(range(300, 310))
    assert len(away.taken) + away.inbox.dropped == 310
    assert not simulation.sender.outbox.messages


def test_a_backlog_fills_a_narrow_link_without_needless_repairs():
    simulation, reader = started()
    simulation.set(Link(capacity_kbit=500))
    feed(simulation, 20, rate_hz=5, size=10_000)
    repairs, start = simulation.sender.dispatch.repairs, simulation.seconds
    simulation.write(sample(20, 500_000))
    simulation.run(12)
    assert reader.taken[-1][1] - start == pytest.approx(500_000 * 1.1 * 8 / 500_000, rel=0.03)
    assert simulation.sender.dispatch.repairs == repairs


def test_the_writer_senses_its_environment():
    simulation, _ = started()
    simulation.set(Link(loss_pct=10, rtt_ms=10, capacity_kbit=3000))
    feed(simulation, 200, rate_hz=20, size=8000)
    sensed = simulation.sensor.read(simulation.now)
    assert sensed.loss_pct == pytest.approx(10, abs=4)
    assert sensed.rtt_ms == pytest.approx(10, abs=1)
    assert sensed.rate_hz == pytest.approx(20, rel=0.02)
    assert (sensed.payload_bytes, sensed.receivers) == (8000, 1)
    assert sensed.capacity_kbit == pytest.approx(3000, rel=0.05)
    assert sensed.load_pct == pytest.approx(47.5, rel=0.05)
