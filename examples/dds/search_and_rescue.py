"""A drone streams infrared scans to a rescue team, over a link that degrades and recovers.

No scan may be lost, since any may show a survivor: they travel under the default contract. The team's
steering commands are worthless when late, so they are keep-latest. The link is emulated in network
namespaces, and neither end is told what it does.

    python examples/dds/search_and_rescue.py [SECONDS_PER_STAGE]
"""

import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from statistics import fmean

from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct, types
from cyclonedds.topic import Topic
from cyclonedds.util import duration

from adamant_ml.dds import AdaptiveReader, AdaptiveWriter, EmulatedNetwork, KeepLatest, Link

RATE_HZ = 25
PATIENCE = duration(seconds=60)
COMMANDS = KeepLatest(max_age_s=0.2)
STAGES = {
    "open sky": Link(),
    "rain": Link(loss_pct=12),
    "edge of range": Link(loss_pct=4, capacity_kbit=550),
    "behind a ridge": Link(loss_pct=100),
    "back in sight": Link(),
}


@dataclass
class Scan(IdlStruct, typename="rescue.Scan"):
    number: types.uint32
    taken_at: types.float64
    stage: str
    profile: str
    celsius: types.array[types.int16, 32 * 24]


@dataclass
class Command(IdlStruct, typename="rescue.Command"):
    heading: types.float32


def topics():
    participant = DomainParticipant()
    return participant, Topic(participant, "scans", Scan), Topic(participant, "commands", Command)


def drone(scans_per_stage):
    participant, scans, commands = topics()
    with (
        AdaptiveWriter(participant, scans) as writer,
        AdaptiveReader(participant, commands, COMMANDS) as reader,
    ):
        writer.wait_for_readers(1, PATIENCE)
        print("ready", flush=True)
        start = float(input())
        stages = [stage for stage in STAGES for _ in range(scans_per_stage)]
        for number, stage in enumerate(stages):
            time.sleep(max(start + number / RATE_HZ - time.monotonic(), 0))
            writer.write(Scan(number, time.monotonic(), stage, writer.profile, [12] * (32 * 24)))
            reader.take()
        writer.wait_for_acks(PATIENCE)
        status = reader.status
        print(f"The drone obeyed {status.taken} commands, and dropped {status.dropped} as replaced or stale.")


def team(scans_per_stage):
    participant, scans, commands = topics()
    with (
        AdaptiveReader(participant, scans) as reader,
        AdaptiveWriter(participant, commands, COMMANDS) as writer,
    ):
        landed = threading.Event()

        def steer():
            while not landed.wait(0.1):
                writer.write(Command(heading=90))

        pilot = threading.Thread(target=steer, daemon=True)
        pilot.start()
        print(f"{'Stage':16}{'Scans':>6}{'Mean ms':>10}  Profiles", flush=True)
        numbers = []
        for _ in STAGES:
            taken = [(reader.take_one(PATIENCE), time.monotonic()) for _ in range(scans_per_stage)]
            numbers += [scan.number for scan, _ in taken]
            mean_ms = 1000 * fmean(now - scan.taken_at for scan, now in taken)
            profiles = ", ".join(dict.fromkeys(scan.profile for scan, _ in taken))
            print(f"{taken[0][0].stage:16}{len(taken):6}{mean_ms:10.1f}  {profiles}", flush=True)
        landed.set()
        pilot.join()
        in_place = sum(number == place for place, number in enumerate(numbers))
        print(f"{in_place} of {len(numbers)} scans arrived, once each and in order.")


def mission(seconds):
    scans_per_stage = max(round(seconds * RATE_HZ), 1)
    hosts = [[sys.executable, __file__, role, str(scans_per_stage)] for role in ("drone", "team")]
    with EmulatedNetwork(hosts, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as network:
        flying, watching = network.hosts
        flying.stdout.readline()
        start = time.monotonic() + 0.1
        for number, link in enumerate(STAGES.values()):
            network.set(link, at=start + number * scans_per_stage / RATE_HZ)
        print(start, file=flying.stdin, flush=True)
        for host in (watching, flying):
            for line in host.stdout:
                print(line, end="", flush=True)
        return watching.wait() or flying.wait()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["drone", count]:
            drone(int(count))
        case ["team", count]:
            team(int(count))
        case given:
            sys.exit(mission(float(given[0]) if given else 5))
