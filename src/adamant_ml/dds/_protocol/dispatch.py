"""The order in which a writer's pieces go out: repairs, then a message's data, then its spares."""

import math
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from adamant_ml.dds._profiles import Profile
from adamant_ml.dds._protocol import erasure, wire
from adamant_ml.dds._protocol.outbox import Block, Outbox
from adamant_ml.dds._protocol.peer import Peer

DEFERRED_SPARES = 256
"""A long message's spares wait behind its data, so as not to delay it, until there are this many."""


class Piece(NamedTuple):
    block: Block
    data: list[bytes]
    position: int
    is_last: bool
    """Of those lined up for its block."""


class Dispatch:
    def __init__(self, outbox: Outbox) -> None:
        self.repairs = 0
        self.due: deque[Piece] = deque()
        self._outbox = outbox
        self._deferred: list[Piece] = []

    def next(self, profile: Profile, peers: Collection[Peer]) -> Piece | None:
        """The next piece of a message that is still held."""
        outbox, due = self._outbox, self.due
        while due or self._line_up_repair(profile, peers) or self._line_up_block(profile):
            piece = due.popleft()
            block = piece.block
            if block.owner in outbox.messages:
                if block.flags & wire.LAST_BLOCK and piece.position == block.count - 1:
                    outbox.unsent.pop(block.owner, None)
                return piece
        return None

    def _line_up_repair(self, profile: Profile, peers: Collection[Peer]) -> bool:
        for peer in peers:
            while peer.needs:
                block = next(iter(peer.needs))
                missing = max(other.needs.pop(block, 0) for other in peers)
                if block.owner in self._outbox.messages:
                    self.repairs += missing
                    self.due += self._pieces(block, missing, profile.repair_redundancy)
                    return True
        return False

    def _line_up_block(self, profile: Profile) -> bool:
        if message := next(iter(self._outbox.unsent.values()), None):
            block = Block(message, profile.piece_bytes)
            pieces = self._pieces(block, block.count, profile.redundancy)
            self.due += pieces[: block.count]
            self._deferred += pieces[block.count :]
            if not block.flags & wire.LAST_BLOCK and len(self._deferred) < DEFERRED_SPARES:
                return True
        self.due += self._deferred
        self._deferred.clear()
        return bool(self.due)

    def _pieces(self, block: Block, missing: int, redundancy: float) -> list[Piece]:
        block.sent = math.inf  # Nothing counts as lost until the last of these has gone out.
        whole = self._outbox.messages[block.owner].data
        data = erasure.split(whole[block.start : block.start + block.size], block.piece_bytes)
        indices = block.indices(missing, redundancy)
        return [Piece(block, data, index, index == indices[-1]) for index in indices]
