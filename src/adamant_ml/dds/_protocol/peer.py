"""What a writer knows about one of its readers."""

import math
from typing import TYPE_CHECKING

from adamant_ml.dds._protocol import wire
from adamant_ml.dds._protocol.gauge import SECOND, RecentMinimum

if TYPE_CHECKING:
    from adamant_ml.dds._protocol.outbox import Block

FIRST_RTT_US = 20_000


class Totals:
    """Running sums over all readers, from which the cost of any stretch of time is a difference."""

    def __init__(self) -> None:
        self.arrived = self.dropped = 0
        self.latency_us = 0.0


class Peer:
    def __init__(self, start: int, now: int) -> None:
        self.cursor = self.acknowledged = start
        self.heard = self.echo = now
        self.report: wire.Report | None = None
        self.is_joined = False
        self.needs: dict[Block, int] = {}
        self.rtt_us: float = FIRST_RTT_US
        self.clock_offset = 0
        self._least_rtt = RecentMinimum(10 * SECOND)
        self._offset_expires = 0

    @property
    def least_rtt_us(self) -> float:
        return min(self._least_rtt.value, self.rtt_us)

    @property
    def capacity(self) -> float:
        """Bytes a microsecond."""
        return self.report.capacity_mbit / 8 if self.report and self.report.capacity_mbit else math.inf

    def on_report(self, report: wire.Report, totals: Totals, now: int) -> bool:
        """Take in a report's readings, unless a newer one has overtaken it."""
        last, echo = self.report, wire.unwrap(report.echo, now)
        if last and wire.difference(report.clock, last.clock) < 0 and now - self.heard < 60 * SECOND:
            return False
        if not last or echo > self.echo:
            self.rtt_us += (now - echo - self.rtt_us) / (8 if last else 1)
            self._least_rtt.add(now - echo, now)
        # The report left before now, so this is a lower bound. The highest recent one is the tightest.
        offset = (report.clock - now) & wire.MASK
        if not last or now > self._offset_expires or wire.difference(offset, self.clock_offset) > 0:
            self.clock_offset, self._offset_expires = offset, now + SECOND
        if last and report.state == wire.JOINED:
            arrived = (report.arrived - last.arrived) & 0xFFFF
            totals.arrived += arrived
            totals.dropped += (report.dropped - last.dropped) & 0xFFFF
            totals.latency_us += (report.delay_sum - last.delay_sum) & wire.MASK
            totals.latency_us += arrived * self.least_rtt_us / 2
        self.report, self.heard, self.echo = report, now, echo
        self.is_joined = report.state == wire.JOINED
        return True
