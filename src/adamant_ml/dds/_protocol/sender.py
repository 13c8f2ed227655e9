"""The writer's half of the protocol.

A piece is sent again only on proof that it was lost: a reader has seen a later frame and still lacks it.
Silence earns a heartbeat, never data. A window keeps the link's queue short. So a narrow link is never
filled with needless repairs, and a change of profile takes hold at once.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Hashable

from adamant_ml.dds._contracts import BestEffort, Contract, Reliable
from adamant_ml.dds._profiles import Profile
from adamant_ml.dds._protocol import erasure, wire
from adamant_ml.dds._protocol.dispatch import Dispatch, Piece
from adamant_ml.dds._protocol.gauge import SECOND
from adamant_ml.dds._protocol.outbox import Outbox
from adamant_ml.dds._protocol.peer import Peer, Totals

logger = logging.getLogger("adamant_ml.dds")

KEEP_ALIVE_US = 2 * SECOND
SLOWEST_HEARTBEAT_US = 250_000
"""Unanswered heartbeats slow down to this, which is then the delay in noticing the end of an outage."""
TIMER_SLACK_US = 1_000
STRAGGLER_US = 250_000
"""A reader this much longer silent than another no longer holds the window shut."""

LEAST_WINDOW = 4_000
FIRST_WINDOW = 200_000
"""In bytes. It fits the smallest socket buffer that Linux grants a reader by default."""
LARGEST_WINDOW = 8_000_000
QUEUE_ALLOWANCE_US = 25_000
MAX_GREETINGS = 100


class Sender:
    def __init__(
        self,
        stream: int,
        contract: Contract,
        profile: Profile,
        emit: Callable[[bytes, int], None],
        first_message: int = 0,
    ) -> None:
        """``emit`` sends a frame with a source timestamp."""
        self.stream = stream
        self.profile = profile
        self.outbox = Outbox(contract, first_message)
        self.peers: dict[int, Peer] = {}
        self.totals = Totals()
        self.dispatch = Dispatch(self.outbox)
        self.abandoned = 0
        self._contract = contract
        self._emit = emit
        self._repairs_losses = not isinstance(contract, BestEffort)
        self._timeout_us = contract.reader_timeout_s * SECOND
        self._flight: deque[tuple[int, int]] = deque()
        self._flight_bytes = self._unasked_bytes = 0
        self._window: float = FIRST_WINDOW
        self._rtt_us = 0.0
        self._serial = self._unanswered = 0
        self._sent = self._greeted = -(2**62)

    @property
    def is_settled(self) -> bool:
        """Whether every reader has acknowledged every message."""
        return self.outbox.acknowledged == self.outbox.next

    @property
    def progress(self) -> list[tuple[int, int]]:
        """The first message and block that each reader lacks."""
        return [(peer.cursor, peer.report.block) for peer in self.peers.values() if peer.report]

    def add_reader(self, reader: int, now: int) -> None:
        if reader not in self.peers:
            self.peers[reader] = Peer(
                max(self.outbox.absent.pop(reader, self.outbox.start), self.outbox.oldest), now
            )
            self._take_stock()
            self._unanswered = 0
            self._heartbeat(now)

    def forget_reader(self, reader: int, heard_since: int, now: int) -> None:
        """Stop serving a reader, unless it has been silent since before that time."""
        if reader in self.peers and self.peers[reader].heard > heard_since:
            del self.peers[reader]
            self._take_stock()
            self._flush(now)

    def write(self, data: bytes, flags: int, key: Hashable, timestamp: int, written: int, now: int) -> None:
        """Send or queue a message for which the outbox has made room."""
        self.outbox.add(data, flags, key, timestamp, written)
        if not self.peers:
            self.outbox.release(self.outbox.next)
        self._flush(now)

    def on_report(self, packet: bytes, now: int) -> None:
        report = wire.Report._make(wire.REPORT.unpack_from(packet))
        if report.stream != self.stream:
            return
        self.outbox.absent.pop(report.reader, None)
        if report.state == wire.LEAVING:
            self.peers.pop(report.reader, None)
        else:
            peer = self.peers.get(report.reader)
            if peer is None:
                start = self.outbox.oldest if report.state == wire.JOINED else self.outbox.start
                peer = self.peers[report.reader] = Peer(start, now)
            if not peer.on_report(report, self.totals, now):
                return
            if peer.is_joined:
                peer.cursor = min(wire.unwrap(report.message, self.outbox.next), self.outbox.next)
                peer.acknowledged = max(peer.acknowledged, peer.cursor - report.held)
                if self._repairs_losses:
                    self._find_losses(peer, report, packet[wire.REPORT.size :])
            else:
                self._heartbeat(now, greet=True)
        self._take_stock()
        self._flush(now)

    def deadline(self) -> float:
        """When `on_timer` is next due. Heartbeats never stop, since a reader speaks only when spoken to."""
        due: float = self._greeted + min(KEEP_ALIVE_US, self._timeout_us / 4)
        if not self.is_settled or not all(peer.is_joined for peer in self.peers.values()):
            patience = self.profile.patience_rtts * self._rtt_us + TIMER_SLACK_US
            backed_off = min(patience * 1.5 ** min(max(self._unanswered - 1, 0), 20), SLOWEST_HEARTBEAT_US)
            due = min(due, self._sent + max(patience, backed_off))
        return min(due, self.outbox.expiry)

    def on_timer(self, now: int) -> None:
        self.outbox.expire(now)
        if now < self.deadline():
            return
        for reader, peer in list(self.peers.items()):
            if now - peer.heard > self._timeout_us:
                del self.peers[reader]
                owed = self.outbox.next - peer.acknowledged
                self.abandoned += owed
                if isinstance(self._contract, Reliable):
                    self.outbox.absent[reader] = peer.acknowledged
                logger.warning("stopped waiting for a silent reader, which lacks %d samples", owed)
        self._take_stock()
        self._unanswered += 1
        self._heartbeat(now, greet=now - self._greeted >= min(KEEP_ALIVE_US, self._timeout_us / 4))
        self._flush(now)

    def _find_losses(self, peer: Peer, report: wire.Report, entries: bytes) -> None:
        peer.needs = needs = {}
        seen = {(ahead, block): missing for ahead, block, missing in wire.ENTRY.iter_unpack(entries)}
        budget = wire.MAX_ENTRIES  # The report says nothing of what lies further on.
        first = max(peer.cursor, self.outbox.oldest)
        for number in range(first, min(first + wire.MAX_ENTRIES, self.outbox.next)):
            message, ahead = self.outbox.messages.get(number), number - peer.cursor
            if message is None or (ahead, wire.WHOLE_MESSAGE) in seen:
                budget -= 1
                continue
            start = 0 if ahead else report.block
            for block in message.blocks[start : start + max(budget, 0)]:
                budget -= 1
                if block.sent <= peer.echo and (missing := seen.get((ahead, block.number), block.count)):
                    needs[block] = missing

    def _take_stock(self) -> None:
        """Free what every reader has, and size the window for those that answer."""
        peers = self.peers.values()
        self.outbox.release(min((peer.acknowledged for peer in peers), default=self.outbox.next))
        echo: float = math.inf
        if peers:
            latest = max(peer.heard for peer in peers)
            active = [peer for peer in peers if latest - peer.heard < STRAGGLER_US + 2 * peer.rtt_us]
            echo = min(peer.echo for peer in active)
            self._rtt_us = max(peer.rtt_us for peer in active)
            self._window = min(_window(peer) for peer in active)
        while self._flight and self._flight[0][0] <= echo:
            self._flight_bytes -= self._flight.popleft()[1]

    def _flush(self, now: int) -> None:
        """Send while the window is open."""
        outbox, dispatch, peers, serial = self.outbox, self.dispatch, self.peers.values(), self._serial
        outbox.expire(now)
        while peers and self._flight_bytes < self._window and (piece := dispatch.next(self.profile, peers)):
            self._send(piece, now)
            if not (self._repairs_losses or dispatch.due or piece.block.owner in outbox.unsent):
                outbox.remove(piece.block.owner)
        if self._serial != serial:
            self._unanswered = 0
            if self._repairs_losses and not dispatch.due:
                for _ in range(self.profile.heartbeats):
                    self._heartbeat(now)

    def _send(self, piece: Piece, now: int) -> None:
        block, data, index, is_last = piece
        message, flags, sent = self.outbox.messages[block.owner], block.flags, self._stamp(now)
        size = len(data[0]) + wire.PACKET_OVERHEAD
        self._unasked_bytes += size
        if is_last or 2 * self._unasked_bytes >= self._window:
            flags, self._unasked_bytes = flags | wire.WANTS_REPORT, 0
        # Rounded up, past what a half float may round down, so that no sample seems fresher than it is.
        age_ms = min((sent - message.written) * 1.001e-3, wire.MAX_HALF_FLOAT)
        header = self._header(flags, index, block.owner, block.number, block.size, age_ms)
        self._emit(header + erasure.piece(data, index), message.timestamp)
        if is_last:
            block.sent = sent
        self._flight.append((sent, size))
        self._flight_bytes += size

    def _heartbeat(self, now: int, *, greet: bool = False) -> None:
        greetings = []
        if greet:
            self._greeted = now
            greetings = [
                wire.GREETING.pack(reader, peer.acknowledged & wire.MASK, peer.clock_offset)
                for reader, peer in self.peers.items()
                if peer.report and now - peer.heard < 2 * KEEP_ALIVE_US
            ]
        for start in range(0, len(greetings) or 1, MAX_GREETINGS):
            self._stamp(now)
            header = self._header(wire.HEARTBEAT | wire.WANTS_REPORT, 0, self.outbox.next, 0, 0, 0)
            self._emit(header + b"".join(greetings[start : start + MAX_GREETINGS]), 0)

    def _stamp(self, now: int) -> int:
        """Give the next frame a serial and a time of its own, which orders it against all others."""
        self._serial += 1
        self._sent = max(now, self._sent + 1)
        return self._sent

    def _header(self, flags: int, index: int, message: int, block: int, size: int, age_ms: float) -> bytes:
        return wire.FRAME.pack(
            self.stream,
            self._serial & 0xFFFF,
            flags | self._contract.code,
            index,
            message & wire.MASK,
            block,
            size,
            self._sent & wire.MASK,
            message - self.outbox.oldest,
            age_ms,
        )


def _window(peer: Peer) -> float:
    """Twice what the link holds, and a short queue."""
    if math.isinf(peer.capacity):
        return FIRST_WINDOW
    holds = peer.capacity * (2 * peer.least_rtt_us + QUEUE_ALLOWANCE_US)
    return min(max(holds, LEAST_WINDOW), LARGEST_WINDOW)
