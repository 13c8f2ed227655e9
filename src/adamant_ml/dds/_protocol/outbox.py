"""A writer's bounded buffer: which messages it still holds, and which it lets go, by contract."""

import math
from collections import OrderedDict
from collections.abc import Hashable

from adamant_ml.dds._contracts import MAX_SAMPLES, Contract, KeepLatest, Reliable
from adamant_ml.dds._protocol import erasure, wire

BLOCK_PIECES = 16
"""Coding costs each byte this many products for every spare, and decoding as much again."""
BLOCK_BYTES = 60_000


def block_bytes(piece_bytes: int) -> int:
    return piece_bytes * min(BLOCK_PIECES, BLOCK_BYTES // piece_bytes)


class Message:
    __slots__ = ("blocks", "cut", "data", "flags", "key", "number", "timestamp", "written")

    def __init__(self, number: int, data: bytes, flags: int, key: Hashable, timestamp: int, now: int) -> None:
        self.number, self.data, self.flags, self.key = number, data, flags, key
        self.timestamp, self.written = timestamp, now
        self.blocks: list[Block] = []
        self.cut = 0


class Block:
    """The next stretch of a message. It is cut when first sent, to suit the profile of that moment."""

    __slots__ = ("count", "flags", "number", "owner", "piece_bytes", "sent", "size", "spare", "start")

    def __init__(self, message: Message, piece_bytes: int) -> None:
        self.owner, self.number, self.start = message.number, len(message.blocks), message.cut
        self.piece_bytes = piece_bytes
        self.size = min(len(message.data) - message.cut, block_bytes(piece_bytes))
        self.count = self.spare = -(-self.size // piece_bytes)
        self.sent = math.inf
        message.cut += self.size
        message.blocks.append(self)
        self.flags = message.flags | (wire.LAST_BLOCK if message.cut == len(message.data) else 0)

    def indices(self, missing: int, redundancy: float) -> list[int]:
        """Which pieces to send: the data if a reader has none of it, and spares that no reader has yet."""
        indices = list(range(self.count)) if missing >= self.count else []
        for _ in range(missing + math.ceil(missing * redundancy) - len(indices)):
            indices.append(self.spare)
            self.spare = self.spare + 1 if self.spare + 1 < erasure.FIELD_SIZE else self.count
        return indices


class Outbox:
    def __init__(self, contract: Contract, first: int) -> None:
        self.contract = contract
        self.messages: dict[int, Message] = {}
        self.unsent: OrderedDict[int, Message] = OrderedDict()
        self.oldest = self.next = self.acknowledged = first
        self.bytes = self.written_bytes = self.dropped = 0
        self.absent: dict[int, int] = {}
        """The first message that each given-up reader lacks. Those stay until their room is needed."""
        self._history = contract.history if isinstance(contract, Reliable) else 0
        self._max_age_us = contract.max_age_s * 1e6 if isinstance(contract, KeepLatest) else math.inf
        self._newest_by_key: dict[Hashable, Message] = {}

    @property
    def start(self) -> int:
        """The first message for a reader that joins now."""
        return max(self.oldest, self.next - self._history)

    @property
    def expiry(self) -> float:
        return self.messages[self.oldest].written + self._max_age_us if self.messages else math.inf

    def make_room(self, size: int) -> bool:
        """Let old messages go until ``size`` bytes fit, short of any that a reliable reader still needs."""
        contract = self.contract
        while self.messages and (
            len(self.messages) >= contract.max_samples
            or self.bytes + size > contract.max_bytes
            or self.next - self.oldest >= MAX_SAMPLES
        ):
            if isinstance(contract, Reliable) and self.oldest >= self.acknowledged:
                return False
            self.remove(self.oldest)
        return True

    def add(self, data: bytes, flags: int, key: Hashable, timestamp: int, now: int) -> None:
        message = Message(self.next, data, flags, key, timestamp, now)
        self.messages[self.next] = self.unsent[self.next] = message
        self.next += 1
        self.bytes += len(data)
        self.written_bytes += len(data)
        if isinstance(self.contract, KeepLatest):
            former = self._newest_by_key.get(key)
            self._newest_by_key[key] = message
            # A long message under way is finished: on a slow link, no later one would ever be either.
            if former and (not former.blocks or former.blocks[0].count == 1 == len(former.blocks)):
                self.remove(former.number)

    def release(self, acknowledged: int) -> None:
        """Every present reader has all before ``acknowledged``. It falls when one joins or comes back."""
        if acknowledged < self.acknowledged:
            owed = (each for each in self.messages.values() if each.number >= acknowledged)
            self.unsent = OrderedDict((each.number, each) for each in owed if each.cut < len(each.data))
        while self.unsent and next(iter(self.unsent)) < acknowledged:
            self.unsent.popitem(last=False)
        self.acknowledged = acknowledged
        if self.absent:
            self.absent = {reader: first for reader, first in self.absent.items() if first >= self.oldest}
        needed = min(acknowledged, self.next - self._history, *self.absent.values())
        while self.oldest < needed:
            self.remove(self.oldest)

    def expire(self, now: int) -> None:
        while now >= self.expiry:
            self.remove(self.oldest)

    def remove(self, number: int) -> None:
        message = self.messages.pop(number)
        self.bytes -= len(message.data)
        self.dropped += self.unsent.pop(number, None) is not None and number >= self.acknowledged
        if self._newest_by_key.get(message.key) is message:
            del self._newest_by_key[message.key]
        while self.oldest < self.next and self.oldest not in self.messages:
            self.oldest += 1
