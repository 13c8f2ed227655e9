"""A burst of the user's own samples from writer to reader in one process, and tuning a list of topics."""

import uuid
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec

from adamant_ml import dds
from benchmarks.matrix import Case

BURST = 50
DOMAIN = 99
LOOPBACK = (
    '<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces><AllowMulticast>false'
    f"</AllowMulticast></General><Discovery><Tag>{uuid.uuid4().hex}</Tag></Discovery>"
)


@cache
def joined():
    from cyclonedds.domain import Domain, DomainParticipant

    return Domain(DOMAIN, LOOPBACK), DomainParticipant(DOMAIN)


def carry(writer, reader, sample):
    for _ in range(BURST):
        writer.write(sample)
    for _ in zip(range(BURST), reader.take_iter(), strict=False):
        pass


def cases(scale, folder):
    topics = [dds.TopicLoad(f"topic{number}", 10, 500) for number in range([5, 200, 2000][scale])]
    link = dds.Link(loss_pct=5, capacity_kbit=1e6)
    yield Case("dds tune", f"{len(topics):,} topics", lambda: dds.tune(topics, link).save(folder))
    if not find_spec("cyclonedds"):
        return

    from cyclonedds.core import Policy, Qos
    from cyclonedds.idl import IdlStruct, types
    from cyclonedds.pub import DataWriter
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic

    @dataclass
    class Scan(IdlStruct, typename="matrix.Scan"):
        stamp: types.float64
        frame: str
        ranges: types.sequence[types.float32]

    participant, count = joined()[1], [50, 2_500, 25_000][scale]
    topic, sample = Topic(participant, f"scans{scale}", Scan), Scan(0.5, "laser", [1.5] * count)
    qos = Qos(Policy.Reliability.Reliable(10**10), Policy.History.KeepAll)
    reader = dds.AdaptiveReader(participant, topic)
    yield Case(
        f"dds write and take {BURST} samples",
        f"{4 * count:,} bytes each",
        partial(carry, dds.AdaptiveWriter(participant, topic), reader, sample),
        "plain Cyclone",
        partial(carry, DataWriter(participant, topic, qos), DataReader(participant, topic, qos), sample),
    )
