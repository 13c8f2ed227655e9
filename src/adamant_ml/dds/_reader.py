"""The reader of adaptive writers."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from adamant_ml.dds._bus import Bus, key_of, now_us, to_sample
from adamant_ml.dds._checks import check_number
from adamant_ml.dds._contracts import Contract, DeliveryTimeout, Reliable
from adamant_ml.dds._protocol import wire
from adamant_ml.dds._protocol.gauge import SECOND
from adamant_ml.dds._protocol.inbox import Delivery, Inbox
from adamant_ml.dds._protocol.receiver import Receiver
from adamant_ml.dds._protocol.sender import KEEP_ALIVE_US
from adamant_ml.dds._pump import Endpoint, Pump, checked, logger, new_number, seconds

Sample = TypeVar("Sample")

MAX_WRITERS = 1024
FAREWELLS = 5
"""If all are lost, and discovery's word too, the writer waits for this reader until its time limit."""


class ReaderStatus(NamedTuple):
    taken: int
    waiting: int
    dropped: int
    """Written for this reader and never handed over. Under `Reliable`, only after a writer gave up on it."""
    writers: int


class ReaderPump(Pump):
    def __init__(self, parent: Any, topic: Any, contract: Contract) -> None:
        self.number, self.contract = new_number(), contract
        self.data_type = getattr(topic, "data_type", None)
        self.inbox = Inbox(contract, self._key_of)
        self.receivers: dict[int, Receiver] = {}
        self.wakers: set[Callable[[], object]] = set()
        self.taken = self._swept = self._warned = 0
        self._has_met_stranger = False
        bus = Bus(parent, topic, contract, self.number)
        super().__init__(bus, f"adaptive reader of {topic.name!r}")

    def step(self) -> float:
        packets = self.bus.receive()
        now = now_us()
        with self.changed:
            heard = set()
            for packet in packets:
                if receiver := self._receiver_of(packet.data, now):
                    receiver.on_frame(packet.data, packet.sample_info.source_timestamp, now)
                    heard.add(receiver)
            for receiver in heard:
                self.report(receiver, now)
            if now - self._swept > KEEP_ALIVE_US:
                self._sweep(now)
            if self.inbox:
                self.changed.notify_all()
                for wake in self.wakers:
                    wake()
        return math.inf

    def report(self, receiver: Receiver, now: int) -> None:
        if receiver.owes_report and not self.is_closed:
            for report in receiver.reports(now):
                self.bus.send(report)

    def finish(self) -> None:
        for receiver in self.present_writers():
            for _ in range(FAREWELLS):
                self.bus.send(receiver.reports(now_us(), leaving=True)[0])
        for wake in self.wakers:
            wake()

    def present_writers(self) -> list[Receiver]:
        since = now_us() - self.contract.reader_timeout_s * SECOND
        return [receiver for receiver in self.receivers.values() if receiver.heard > since]

    def _receiver_of(self, frame: bytes, now: int) -> Receiver | None:
        stream = wire.stream_of(frame, self.contract.code)
        if stream is None:
            if not self._has_met_stranger:
                self._has_met_stranger = True
                logger.warning("the %s found a writer with another contract, and ignores it", self.name)
            return None
        if stream not in self.receivers:
            if len(self.receivers) >= MAX_WRITERS:
                del self.receivers[min(self.receivers.values(), key=lambda old: old.heard).stream]
            self.receivers[stream] = Receiver(self.number, self.inbox, frame, now)
        return self.receivers[stream]

    def _sweep(self, now: int) -> None:
        self._swept = now
        for receiver in self.receivers.values():
            if now - receiver.heard > self.contract.reader_timeout_s * SECOND:
                receiver.forget_partial()
        if isinstance(self.contract, Reliable) and (missed := self.inbox.dropped - self._warned):
            self._warned += missed
            logger.warning("the %s missed %d samples while a writer had given up on it", self.name, missed)

    def _key_of(self, delivery: Delivery) -> Hashable:
        return key_of(self.data_type, delivery)


class AdaptiveReader(Endpoint[ReaderPump], Generic[Sample]):
    """Takes the samples of a Cyclone topic's `AdaptiveWriter`s that have the same kind of contract.

    Samples come as from Cyclone's `DataReader`: with a ``sample_info``, and as an ``InvalidSample`` for a
    disposal. Timeouts are in nanoseconds, as there. Any number of threads may take.
    """

    def __init__(self, subscriber_or_participant: Any, topic: Any, contract: Contract | None = None) -> None:
        self.topic, self.contract = topic, checked(contract)
        super().__init__(ReaderPump(subscriber_or_participant, topic, self.contract))

    def take(self, N: int = 1) -> list[Sample]:
        """Up to ``N`` waiting samples, oldest first, without blocking."""
        check_number("N", N, 1, math.inf, whole=True)
        pump, inbox = self._pump, self._pump.inbox
        while True:
            with pump.changed:
                deliveries = inbox.take(N)
                if not deliveries:
                    pump.check_open()
                    return []
                for receiver in list(inbox.refused):
                    receiver.release_held()
                    pump.report(receiver, now_us())
            samples = self._decode(deliveries)
            with pump.changed:
                # Age is judged last, because decoding takes time too.
                now = now_us()
                fresh = [sample for sample, delivery in samples if inbox.keep_if_fresh(delivery, now)]
                pump.taken += len(fresh)
            if fresh:
                return fresh

    def take_next(self) -> Sample | None:
        return next(iter(self.take()), None)

    def take_one(self, timeout: int | None = None) -> Sample:
        """The next sample, or `DeliveryTimeout` if none comes in time."""
        for sample in self.take_iter(timeout):
            return sample
        self._pump.check_open()
        raise DeliveryTimeout(f"no sample reached the {self._pump.name} in {seconds(timeout):g} s")

    def take_iter(self, timeout: int | None = None) -> Iterator[Sample]:
        """Samples as they come, until none has for ``timeout`` or the reader is closed."""
        pump, limit_s = self._pump, seconds(timeout)
        since = time.monotonic()
        while True:
            with pump.changed:
                left_s = None if limit_s is None else since + limit_s - time.monotonic()
                pump.changed.wait_for(lambda: pump.inbox or pump.is_closed, left_s)
                if not pump.inbox:
                    pump.check_sound()
                    return
            for sample in self.take():
                yield sample
                since = time.monotonic()

    async def take_aiter(self, timeout: int | None = None) -> AsyncIterator[Sample]:
        """`take_iter` for asyncio."""
        pump, loop, arrival = self._pump, asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(arrival.set)

        with pump.changed:
            pump.wakers.add(wake)
        try:
            while True:
                arrival.clear()
                for sample in self.take_iter(0):
                    yield sample
                if pump.is_closed:
                    return
                try:
                    await asyncio.wait_for(arrival.wait(), seconds(timeout))
                except TimeoutError:
                    return
        finally:
            with pump.changed:
                pump.wakers.discard(wake)

    @property
    def status(self) -> ReaderStatus:
        pump = self._pump
        with pump.changed:
            return ReaderStatus(pump.taken, len(pump.inbox), pump.inbox.dropped, len(pump.present_writers()))

    def _decode(self, deliveries: list[Delivery]) -> list[tuple[Sample, Delivery]]:
        """A sample that does not fit the type is counted and logged, and does not cost the others."""
        pump, samples = self._pump, []
        for delivery in deliveries:
            try:
                samples.append((to_sample(pump.data_type, delivery), delivery))
            except Exception as error:
                logger.error("the %s dropped a sample that does not fit its type: %r", pump.name, error)
                with pump.changed:
                    pump.inbox.dropped += 1
        return samples
