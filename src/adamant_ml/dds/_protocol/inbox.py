"""A reader's bounded queue of whole samples, which all its writers fill."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from adamant_ml.dds._contracts import Contract, KeepLatest, Reliable

if TYPE_CHECKING:
    from adamant_ml.dds._protocol.receiver import Receiver


class Delivery(NamedTuple):
    data: bytes
    is_disposal: bool
    stream: int
    timestamp: int
    written: int
    """On the reader's clock, and never later than the truth."""


class Inbox:
    def __init__(self, contract: Contract, key_of: Callable[[Delivery], Hashable]) -> None:
        self.contract = contract
        self.key_of = key_of
        self.dropped = 0
        self.refused: dict[Receiver, None] = {}
        """The receivers that hold messages for which there was no room, longest waiting first."""
        self._waiting: OrderedDict[Hashable, Delivery] = OrderedDict()
        self._bytes = 0
        self._places = count()
        self._max_age_us = contract.max_age_s * 1e6 if isinstance(contract, KeepLatest) else None

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, delivery: Delivery, key: Hashable = None) -> bool:
        """Queue a sample, in the place of any with the same key. Only a reliable inbox ever refuses."""
        contract, waiting = self.contract, self._waiting
        if key is None:
            key = next(self._places)
        elif key in waiting:
            self.dropped += 1
            if waiting[key].written > delivery.written and waiting[key].stream != delivery.stream:
                return True
            self._bytes -= len(waiting.pop(key).data)
        size = len(delivery.data)
        while waiting and (len(waiting) >= contract.max_samples or self._bytes + size > contract.max_bytes):
            if isinstance(contract, Reliable):
                return False
            self._pop()
            self.dropped += 1
        waiting[key] = delivery
        self._bytes += size
        return True

    def take(self, most: int) -> list[Delivery]:
        return [self._pop() for _ in range(min(most, len(self._waiting)))]

    def keep_if_fresh(self, delivery: Delivery, now: int) -> bool:
        """Whether a sample that was taken may still be handed over. One that may not is counted."""
        is_fresh = self._max_age_us is None or now - delivery.written <= self._max_age_us
        self.dropped += not is_fresh
        return is_fresh

    def _pop(self) -> Delivery:
        delivery = self._waiting.popitem(last=False)[1]
        self._bytes -= len(delivery.data)
        return delivery
