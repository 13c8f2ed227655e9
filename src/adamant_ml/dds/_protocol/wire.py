"""The bytes of frames and reports, little-endian. Counters and clocks wrap, and are read as differences."""

from struct import Struct
from typing import NamedTuple

VERSION = 1
"""Part of the topics' names, so that endpoints that would misread each other never meet."""

FRAME = Struct("<IHBBIHHIHe")
"""stream, serial, flags, piece index, message, block, block size, time sent, messages kept, age in ms.

A piece follows, or after a heartbeat, greetings. A heartbeat's message is the next to be written.
"""

CONTRACT_MASK = 0x03
HEARTBEAT = 0x04
WANTS_REPORT = 0x08
LAST_BLOCK = 0x10
DISPOSAL = 0x20

GREETING = Struct("<III")
"""reader, its first message, and a lower bound on its clock minus the writer's."""

REPORT = Struct("<IIIIIHHHIHeeeB")
ENTRY = Struct("<HHB")
"""Follows a report for each block seen past its cursor: message - cursor, block, pieces missing."""

WHOLE_MESSAGE = 0xFFFF
MAX_ENTRIES = 200
MAX_HALF_FLOAT = 65_000.0

PACKET_OVERHEAD = 106 + FRAME.size
"""What a frame adds to its piece on the link: Ethernet, IPv4, UDP, RTPS and CDR headers, and its own."""

NEW, JOINED, LEAVING = range(3)
MASK = 0xFFFF_FFFF


class Report(NamedTuple):
    stream: int
    reader: int
    echo: int
    """When the newest frame to arrive was sent. Whatever was sent before it and is missing is lost."""
    clock: int
    message: int
    """The cursor: the first message that is not whole, and in ``block`` its first block that is not."""
    block: int
    held: int
    """Messages before the cursor that wait for room in the reader's queue."""
    arrived: int
    delay_sum: int
    """Running totals: ``arrived`` messages took this long beyond the link's least delay, in microseconds."""
    dropped: int
    loss_pct: float
    queue_ms: float
    capacity_mbit: float
    """0 while the link has shown no limit."""
    state: int


def stream_of(frame: bytes, contract_code: int) -> int | None:
    """A frame's stream, or None if it is malformed or written under another contract."""
    if len(frame) < FRAME.size:
        return None
    stream, _, flags, _, _, _, size, _, _, age_ms = FRAME.unpack_from(frame)
    body = len(frame) - FRAME.size
    is_sound = body % GREETING.size == 0 if flags & HEARTBEAT else body > 0 and size <= 255 * body
    return (
        int(stream) if is_sound and 0 <= age_ms < 2**16 and flags & CONTRACT_MASK == contract_code else None
    )


def is_report(packet: bytes) -> bool:
    return len(packet) >= REPORT.size and (len(packet) - REPORT.size) % ENTRY.size == 0


def difference(later: int, earlier: int) -> int:
    """``later - earlier`` for two 32-bit counters that are within 2**31 of each other."""
    return ((later - earlier + 0x8000_0000) & MASK) - 0x8000_0000


def unwrap(value: int, near: int) -> int:
    return near + difference(value, near)
