"""The reader's half of the protocol, for the frames of one writer."""

import math
from collections import deque
from collections.abc import Hashable, Iterator
from itertools import islice

from adamant_ml.dds._contracts import BestEffort, KeepLatest, Reliable
from adamant_ml.dds._protocol import erasure, wire
from adamant_ml.dds._protocol.gauge import Gauge
from adamant_ml.dds._protocol.inbox import Delivery, Inbox

CLOCK_DRIFT = 2e-4
"""Two quartz clocks part by less than this."""


class Assembly:
    """A message on its way to being whole."""

    __slots__ = ("blocks", "count", "cursor", "flags", "partial", "timestamp", "written")

    def __init__(self, flags: int, written: int, timestamp: int) -> None:
        self.flags, self.written, self.timestamp = flags, written, timestamp
        self.blocks: dict[int, bytes] = {}
        self.partial: dict[int, tuple[int, dict[int, bytes]]] = {}
        self.cursor = 0
        self.count = -1

    @property
    def is_whole(self) -> bool:
        return self.cursor == self.count

    def add(self, block: int, size: int, flags: int, index: int, piece: bytes) -> bool:
        """Take a piece, and say whether it completed its block."""
        if block < self.cursor or block in self.blocks:
            return False
        if len(piece) < size:
            needed, pieces = self.partial.setdefault(block, (-(-size // len(piece)), {}))
            pieces[index] = piece
            if len(pieces) < needed:
                return False
            piece = erasure.join(self.partial.pop(block)[1], size)
        self.blocks[block] = piece
        if flags & wire.LAST_BLOCK:
            self.count = block + 1
        while self.cursor in self.blocks:
            self.cursor += 1
        return True

    def missing(self) -> list[tuple[int, int]]:
        """How many pieces each block lacks, for those seen from the cursor on."""
        if self.is_whole:
            return [(wire.WHOLE_MESSAGE, 0)]
        lacking = [(block, needed - len(pieces)) for block, (needed, pieces) in self.partial.items()]
        return sorted(lacking + [(block, 0) for block in self.blocks if block > self.cursor])


class Receiver:
    """Rebuilds one writer's messages, passes them to the inbox as the contract says, and reports back."""

    def __init__(self, reader: int, inbox: Inbox, first_frame: bytes, now: int) -> None:
        self.stream, serial, _, _, message, _, _, sent, _, _ = wire.FRAME.unpack_from(first_frame)
        self.heard = now
        self.owes_report = True
        self.is_joined = isinstance(inbox.contract, BestEffort)
        self._reader = reader
        self._inbox = inbox
        self._is_ordered = isinstance(inbox.contract, Reliable)
        self._gauge = Gauge(serial, sent, now)
        self._assemblies: dict[int, Assembly] = {}
        self._held: deque[Delivery] = deque()
        self._newest_by_key: dict[Hashable, int] = {}
        self._cursor, self._floor = message, message - 2**16
        self._clock_offset, self._greeted = now - sent, now
        self._arrived = self._delay_sum = self._dropped = 0

    def on_frame(self, frame: bytes, timestamp: int, now: int) -> None:
        _, serial, flags, index, message, block, size, sent, kept, age_ms = wire.FRAME.unpack_from(frame)
        body = frame[wire.FRAME.size :]
        self.heard = now
        self._gauge.add(serial, sent, len(body) + wire.PACKET_OVERHEAD, now)
        message = wire.unwrap(message, self._cursor)
        if flags & wire.WANTS_REPORT or self._gauge.capacity.has_narrowed:
            self.owes_report = True
        if flags & wire.HEARTBEAT:
            self._on_greetings(body, now)
        elif message >= (self._cursor if self.is_joined else self._floor):
            assembly = self._assemblies.get(message)
            if assembly is None:
                assembly = self._assemblies[message] = Assembly(flags, sent - int(age_ms * 1000), timestamp)
            if assembly.add(block, size, flags, index, body):
                self.owes_report = True
                if assembly.is_whole and self.is_joined and not self._is_ordered:
                    self._pass_on(message, assembly, now)
        if message - kept > self._floor:
            self._raise_floor(message - kept, now)
        if self.is_joined:
            self._advance(now)

    def release_held(self) -> None:
        """Move whole messages of a reliable stream to the inbox, as far as it has room."""
        while self._held and self._inbox.put(self._held[0]):
            self._held.popleft()
            self._inbox.refused.pop(self, None)
            self.owes_report = True
        if self._held:
            self._inbox.refused.setdefault(self)

    def forget_partial(self) -> None:
        """Free what a vanished writer left unfinished. Should it return, the next report asks again."""
        if self._is_ordered:
            self._assemblies.clear()
        for message in [number for number, assembly in self._assemblies.items() if not assembly.is_whole]:
            del self._assemblies[message]

    def reports(self, now: int, *, leaving: bool = False) -> list[bytes]:
        """What to send back: the report twice where it asks for a repair, since losing that costs most."""
        self.owes_report = self._gauge.capacity.has_narrowed = False
        gauge, first = self._gauge, self._assemblies.get(self._cursor)
        capacity_mbit = 8 * gauge.capacity.rate(gauge.loss.share, now)
        entries = b"".join(islice(self._entries(), wire.MAX_ENTRIES)) if self._assemblies else b""
        report = wire.REPORT.pack(
            self.stream,
            self._reader,
            gauge.newest_sent & wire.MASK,
            now & wire.MASK,
            self._cursor & wire.MASK,
            first.cursor if first else 0,
            min(len(self._held), 0xFFFF),
            self._arrived & 0xFFFF,
            self._delay_sum & wire.MASK,
            self._dropped & 0xFFFF,
            100 * gauge.loss.share,
            min(gauge.queue_us / 1000, wire.MAX_HALF_FLOAT),
            0 if math.isinf(capacity_mbit) else min(max(capacity_mbit, 1e-4), wire.MAX_HALF_FLOAT),
            wire.LEAVING if leaving else wire.JOINED if self.is_joined else wire.NEW,
        )
        return [report + entries] * (2 if entries else 1)

    def _entries(self) -> Iterator[bytes]:
        if self.is_joined and not isinstance(self._inbox.contract, BestEffort):
            for message in sorted(self._assemblies):
                for block, missing in self._assemblies[message].missing():
                    yield wire.ENTRY.pack(message - self._cursor, block, missing)

    def _on_greetings(self, greetings: bytes, now: int) -> None:
        for reader, start, clock_offset in wire.GREETING.iter_unpack(greetings):
            if reader != self._reader:
                continue
            self._clock_offset, self._greeted = clock_offset, now
            if not self.is_joined:
                self.is_joined = True
                self._cursor = wire.unwrap(start, self._cursor)
                early = sorted(self._assemblies.items())
                self._assemblies = {message: item for message, item in early if message >= self._cursor}
                for message, assembly in self._assemblies.items():
                    if assembly.is_whole and not self._is_ordered:
                        self._pass_on(message, assembly, now)
                self._raise_floor(self._floor, now)

    def _raise_floor(self, floor: int, now: int) -> None:
        """The writer has let go of all before ``floor``, so what is not whole there never will be."""
        self._floor = floor
        if self.is_joined and floor <= self._cursor:
            return
        passed = [self._assemblies.pop(message) for message in sorted(self._assemblies) if message < floor]
        if self.is_joined:
            whole = [assembly for assembly in passed if assembly.is_whole]
            self._drop(floor - self._cursor - len(whole))
            if self._is_ordered:
                self._held.extend(self._delivery(assembly, now) for assembly in whole)
            self._cursor = floor

    def _advance(self, now: int) -> None:
        while (assembly := self._assemblies.get(self._cursor)) and assembly.is_whole:
            del self._assemblies[self._cursor]
            if self._is_ordered:
                self._count_arrival(assembly, now)
                self._held.append(self._delivery(assembly, now))
            self._cursor += 1
        if self._held:
            self.release_held()
        elif not self._assemblies:
            self._newest_by_key.clear()

    def _pass_on(self, message: int, assembly: Assembly, now: int) -> None:
        """Deliver without waiting for earlier messages, unless a later one has taken its place."""
        delivery = self._delivery(assembly, now)
        assembly.blocks.clear()
        key = None
        if isinstance(self._inbox.contract, KeepLatest):
            key = self._inbox.key_of(delivery)
            if self._newest_by_key.get(key, message) > message:
                self._drop(1)
                return
            if len(self._newest_by_key) > 2 * len(self._assemblies) + 64:
                self._newest_by_key = {k: m for k, m in self._newest_by_key.items() if m >= self._cursor}
            self._newest_by_key[key] = message
        self._count_arrival(assembly, now)
        self._inbox.put(delivery, key)

    def _delivery(self, assembly: Assembly, now: int) -> Delivery:
        blocks = assembly.blocks
        data = blocks[0] if len(blocks) == 1 else b"".join([blocks[block] for block in range(len(blocks))])
        age = wire.difference(now - self._clock_offset, assembly.written)
        age += int((now - self._greeted) * CLOCK_DRIFT)
        return Delivery(
            data, bool(assembly.flags & wire.DISPOSAL), self.stream, assembly.timestamp, now - age
        )

    def _count_arrival(self, assembly: Assembly, now: int) -> None:
        self._arrived += 1
        self._delay_sum += self._gauge.excess_delay(assembly.written, now)

    def _drop(self, count: int) -> None:
        self._dropped += count
        self._inbox.dropped += count
