"""What the arrival of frames tells a reader about the link: loss, queueing and capacity."""

import math
from collections import deque

from adamant_ml.dds._profiles import PIECE_BYTES
from adamant_ml.dds._protocol.wire import PACKET_OVERHEAD, difference

SECOND = 1_000_000

LOSS_PACKETS = 150
LOSS_US = 2 * SECOND
"""Loss is an exponential mean over this many packets or this long, whichever is more."""
LONGEST_BURST = 16
"""A longer gap is an outage, which says little about the frames that follow it."""

QUEUED_US = 2_000
"""A frame this much later than the quickest has stood in a queue."""
AGREEMENT = 1.25
TRAIN_BYTES = 6_000
BURST_BYTES = 3_000
"""A shaper lets about this much through at once, whatever its rate."""

FIRST_DOUBT_US = 60 * SECOND
LATER_DOUBT_US = 120 * SECOND
"""A limit that has not shown for this long is doubted. Testing it costs a few switches and a backlog."""
URGENT_LOSS = 0.05
"""With less loss, more capacity would gain less, so doubt waits up to four times as long."""

SUSPECT_GAP_US = 10_000
SUSPICION_US = SECOND // 4
"""On a link this slow a backlog takes seconds to clear, so one spacing is believed for a moment."""


class RecentMinimum:
    """The least value of the last one to two windows, so that it follows a new route or a drifting clock."""

    def __init__(self, window_us: int) -> None:
        self.value = self._current = math.inf
        self._window_us = window_us
        self._ends = -math.inf

    def add(self, value: float, now: int) -> None:
        if now >= self._ends:
            self.value, self._current, self._ends = self._current, math.inf, now + self._window_us
        if value < self._current:
            self._current = value
            self.value = min(self.value, value)


class LossRate:
    def __init__(self) -> None:
        self.share = 0.0
        self._packets, self._span_us = LOSS_PACKETS / 5, 1.0

    def add(self, lost: int, size: int, gap: int) -> None:
        """A frame that came after ``lost`` others. A long one is several packets, and is lost with any."""
        packets = (lost + 1) * -(-size // (PIECE_BYTES + PACKET_OVERHEAD))
        self._packets += packets
        self._span_us += min(gap, LOSS_US)
        self.share += (lost - packets * self.share) / self._packets
        kept = min(max(LOSS_PACKETS / self._packets, LOSS_US / self._span_us), 1)
        self._packets *= kept
        self._span_us *= kept


class Capacity:
    """The bottleneck's rate in bytes a microsecond, from the traffic itself.

    Frames that stood in a queue together leave it spaced by their size over that rate. A stalled reader
    delays frames too, but then takes them all at once, so only a steady spacing counts. A long train that
    came through faster proves that the limit has risen.
    """

    def __init__(self) -> None:
        self._rate = math.inf
        self._seen = self._suspected_until = 0
        self._suspected = math.inf
        self.has_narrowed = False
        self._doubt_us = FIRST_DOUBT_US
        self._spacings: deque[tuple[int, int]] = deque(maxlen=8)
        self._train: deque[tuple[int, int, int]] = deque()
        self._train_bytes = 0

    def rate(self, loss: float, now: int) -> float:
        """Once doubted, the limit doubles every second until the link shows it again."""
        if now < self._suspected_until:
            return self._suspected
        patience = URGENT_LOSS / min(max(loss, URGENT_LOSS / 4), URGENT_LOSS)
        doubted_s = (now - self._seen - patience * self._doubt_us) / SECOND
        if doubted_s <= 0:
            return self._rate
        return self._rate * 2**doubted_s if doubted_s < 20 else math.inf

    def add_queued(self, size: int, steps: int, gap: int, send_gap: int, now: int) -> None:
        """A frame that was already waiting when the one before it left the queue."""
        spacings = self._spacings
        # A frame lost in between has used the link too, and was most likely of the same size.
        spacings.append((size * steps, max(gap, 1)))
        is_unexpected = 2 * size < gap * self.rate(URGENT_LOSS, now)
        if len(spacings) == steps == 1 and gap - send_gap > SUSPECT_GAP_US and is_unexpected:
            self._suspected, self._suspected_until, self.has_narrowed = size / gap, now + SUSPICION_US, True
        if len(spacings) < 2 or abs(gap - send_gap) * 8 < gap:
            return  # Spacing that only repeats the writer's is a longer route, not a queue.
        total_us = sum(gap for _, gap in spacings)
        (size_a, gap_a), (size_b, gap_b) = spacings[-2], spacings[-1]
        if min(gap_a, gap_b) > 100 and 1 / AGREEMENT < size_a * gap_b / (size_b * gap_a) < AGREEMENT:
            self._limit((size_a + size_b) / (gap_a + gap_b), now)
        elif len(spacings) == spacings.maxlen and max(gap for _, gap in spacings) * 2 < total_us > 50_000:
            self._limit(sum(size for size, _ in spacings) / total_us, now)

    def end_queue(self) -> None:
        self._spacings.clear()

    def add(self, size: int, sent: int, now: int) -> None:
        train = self._train
        train.append((size, sent, now))
        self._train_bytes += size
        while self._train_bytes - train[0][0] >= TRAIN_BYTES and len(train) > 2:
            self._train_bytes -= train.popleft()[0]
        first_size, first_sent, first_arrival = train[0]
        span = max(now - first_arrival, difference(sent, first_sent), 1)
        proven = (self._train_bytes - max(first_size, BURST_BYTES)) / span
        if proven > self._rate * AGREEMENT:
            self._rate, self._doubt_us = proven, FIRST_DOUBT_US

    def _limit(self, rate: float, now: int) -> None:
        if not self._rate / 2 < rate < self._rate * 2:
            self._rate, self._doubt_us, self.has_narrowed = rate, FIRST_DOUBT_US, rate < self._rate
        else:
            if now > self._seen + self._doubt_us:
                self._doubt_us = LATER_DOUBT_US
            self._rate += (rate - self._rate) / 4
        self._seen, self._suspected_until = now, 0


class Gauge:
    """Reads one writer's frames. It needs no common clock, because it uses only changes in delay."""

    def __init__(self, serial: int, sent: int, now: int) -> None:
        self.loss = LossRate()
        self.queue_us = 0
        self.capacity = Capacity()
        self.newest_sent = sent - 1
        self._origin = now - sent
        self._least_delay = RecentMinimum(15 * SECOND)
        self._serial = serial - 1
        self._arrival = now

    def excess_delay(self, sent: int, now: int) -> int:
        """How much longer than the link's least delay it is since the writer's clock read ``sent``."""
        return max(0, int(difference(now - self._origin, sent) - self._least_delay.value))

    def add(self, serial: int, sent: int, size: int, now: int) -> None:
        send_gap, gap = difference(sent, self.newest_sent), now - self._arrival
        if send_gap <= 0 and gap < 60 * SECOND:
            return  # A frame that was overtaken or duplicated.
        steps = (serial - self._serial) & 0xFFFF or 1
        self._serial, self.newest_sent, self._arrival = serial, sent, now

        self.loss.add(min(steps - 1, LONGEST_BURST), size, gap)

        self._least_delay.add(difference(now - self._origin, sent), now)
        queued_before, self.queue_us = self.queue_us, self.excess_delay(sent, now)
        if queued_before > max(QUEUED_US, send_gap) and steps <= 2:
            self.capacity.add_queued(size, steps, gap, send_gap, now)
        elif queued_before <= QUEUED_US:
            self.capacity.end_queue()
        self.capacity.add(size, sent, now)
