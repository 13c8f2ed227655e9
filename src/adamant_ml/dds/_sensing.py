"""A writer's environment, from its own traffic and its readers' reports."""

from collections import deque
from typing import NamedTuple

from adamant_ml.dds._demand import offered_kbit
from adamant_ml.dds._protocol.gauge import SECOND
from adamant_ml.dds._protocol.sender import KEEP_ALIVE_US, Sender

TRAFFIC_MARKS = 10
JUMP = 3
"""Traffic that rises or falls by this factor is new traffic, and is not averaged with the old."""


class Environment(NamedTuple):
    """Smoothed readings. Where readers differ, each is that of the worst."""

    loss_pct: float
    rtt_ms: float
    """The round trip of an idle link."""
    queue_ms: float
    rate_hz: float
    payload_bytes: float
    receivers: int
    capacity_kbit: float
    """A reader's share of the link, or infinity while it has shown no limit."""
    load_pct: float
    """How much of that share the samples take, with their headers and no redundancy."""


class Mark(NamedTuple):
    time: int
    samples: int
    size: int

    def flow_until(self, later: "Mark") -> float:
        return (later.size - self.size) / (later.time - self.time + 1)


class Sensor:
    def __init__(self, sender: Sender, now: int) -> None:
        self._sender = sender
        self._has_jumped = False
        self._marks = deque([Mark(now, sender.outbox.next, 0)], maxlen=TRAFFIC_MARKS + 1)

    def mark(self, now: int) -> None:
        """Note the traffic so far. Rate and payload are means over the last marks that saw any."""
        marks, latest = self._marks, Mark(now, self._sender.outbox.next, self._sender.outbox.written_bytes)
        if latest.samples == marks[-1].samples:
            if len(marks) == 1:
                marks[0] = latest
            return
        straddled, self._has_jumped = self._has_jumped, False
        if len(marks) > 1 and latest.samples - marks[-1].samples > 1:
            change = marks[-1].flow_until(latest) / marks[0].flow_until(marks[-1])
            self._has_jumped = not 1 / JUMP < change < JUMP
        # The stretch in which traffic jumped holds some of the old, so it goes as soon as there is another.
        while len(marks) > 1 and (self._has_jumped or straddled):
            marks.popleft()
        marks.append(latest)

    def read(self, now: int) -> Environment | None:
        """None until a sample has been written and a reader has answered."""
        outbox = self._sender.outbox
        since, number, size = self._marks[0]
        peers = [peer for peer in self._sender.peers.values() if now - peer.heard < 2 * KEEP_ALIVE_US]
        reports = [peer.report for peer in peers if peer.report]
        if not reports or outbox.next == number:
            return None
        rate_hz = (outbox.next - number) * SECOND / max(now - since, SECOND // 10)
        payload_bytes = (outbox.written_bytes - size) / (outbox.next - number)
        capacity_kbit = 8000 * min(peer.capacity for peer in peers)
        return Environment(
            loss_pct=max(report.loss_pct for report in reports),
            rtt_ms=max(peer.least_rtt_us for peer in peers if peer.report) / 1000,
            queue_ms=max(max(peer.rtt_us - peer.least_rtt_us for peer in peers), 0) / 1000,
            rate_hz=rate_hz,
            payload_bytes=payload_bytes,
            receivers=len(reports),
            capacity_kbit=capacity_kbit,
            load_pct=100 * offered_kbit(rate_hz, payload_bytes) / capacity_kbit,
        )
