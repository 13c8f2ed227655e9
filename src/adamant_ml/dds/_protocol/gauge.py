"""What the arrival of frames tells a reader about the link: loss, queueing and capacity."""

import math
from collections import deque

from adamant_ml.dds._profiles import PIECE_BYTES
from adamant_ml.dds._protocol.wire import PACKET_OVERHEAD, difference

SECOND = 1_000_000

LOSS_PACKETS = 150
"""Loss is an exponential mean over about this many packets, of which a long frame is several."""
LONGEST_BURST = 16
"""A longer gap is an outage, which says little about the frames that follow it."""

QUEUED_US = 2_000
"""A frame this much later than the quickest has stood in a queue."""
AGREEMENT = 1.25
TRAIN_BYTES = 6_000
BURST_BYTES = 3_000
"""A shaper lets about this much through at once, whatever its rate."""

FIRST_DOUBT_US = 30 * SECOND
"""A limit that has not shown for this long is doubted. Testing it may cost two switches."""
LAST_DOUBT_US = 120 * SECOND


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


class Capacity:
    """The bottleneck's rate in bytes a microsecond, from the traffic itself.

    Frames that stood in a queue together leave it spaced by their size over that rate. A stalled reader
    delays frames too, but then takes them all at once, so only a steady spacing counts. A long train that
    came through faster proves that the limit has risen.
    """

    def __init__(self) -> None:
        self._rate = math.inf
        self._seen = 0
        self._doubt_us = FIRST_DOUBT_US
        self._spacings: deque[tuple[int, int]] = deque(maxlen=8)
        self._train: deque[tuple[int, int, int]] = deque()
        self._train_bytes = 0

    def rate(self, now: int) -> float:
        """Once doubted, the limit doubles every second until the link shows it again."""
        doubted_s = (now - self._seen - self._doubt_us) / SECOND
        if doubted_s <= 0:
            return self._rate
        return self._rate * 2**doubted_s if doubted_s < 20 else math.inf

    def add_queued(self, size: int, gap: int, send_gap: int, now: int) -> None:
        """A frame that was already waiting when the one before it left the queue."""
        spacings = self._spacings
        spacings.append((size, max(gap, 1)))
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
            self._rate, self._doubt_us = rate, FIRST_DOUBT_US
        else:
            if now > self._seen + self._doubt_us:
                self._doubt_us = min(2 * self._doubt_us, LAST_DOUBT_US)
            self._rate += (rate - self._rate) / 4
        self._seen = now


class Gauge:
    """Reads one writer's frames. It needs no common clock, because it uses only changes in delay."""

    def __init__(self, serial: int, sent: int, now: int) -> None:
        self.loss = 0.0
        self.queue_us = 0
        self.capacity = Capacity()
        self.newest_sent = sent - 1
        self._origin = now - sent
        self._least_delay = RecentMinimum(15 * SECOND)
        self._serial = serial - 1
        self._arrival = now
        self._packets = LOSS_PACKETS // 5

    def excess_delay(self, sent: int, now: int) -> int:
        """How much longer than the link's least delay it is since the writer's clock read ``sent``."""
        return max(0, int(difference(now - self._origin, sent) - self._least_delay.value))

    def add(self, serial: int, sent: int, size: int, now: int) -> None:
        send_gap, gap = difference(sent, self.newest_sent), now - self._arrival
        if send_gap <= 0 and gap < 60 * SECOND:
            return  # A frame that was overtaken or duplicated.
        steps = (serial - self._serial) & 0xFFFF or 1
        self._serial, self.newest_sent, self._arrival = serial, sent, now

        lost = min(steps - 1, LONGEST_BURST)
        packets = (lost + 1) * -(-size // (PIECE_BYTES + PACKET_OVERHEAD))
        self._packets = min(self._packets + packets, max(LOSS_PACKETS, packets))
        self.loss += (lost - packets * self.loss) / self._packets

        self._least_delay.add(difference(now - self._origin, sent), now)
        queued_before, self.queue_us = self.queue_us, self.excess_delay(sent, now)
        if queued_before > max(QUEUED_US, send_gap) and steps <= 2:
            # A frame lost in between has used the link too, and was most likely of the same size.
            self.capacity.add_queued(size * steps, gap, send_gap, now)
        elif queued_before <= QUEUED_US:
            self.capacity.end_queue()
        self.capacity.add(size, sent, now)
