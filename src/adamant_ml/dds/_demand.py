"""How much of a link a stream takes under each profile, by arithmetic."""

import math

from adamant_ml.dds._profiles import PIECE_BYTES, Profile
from adamant_ml.dds._protocol.outbox import block_bytes
from adamant_ml.dds._protocol.wire import PACKET_OVERHEAD

WORST_LOSS = 0.95


def offered_kbit(rate_hz: float, payload_bytes: float) -> float:
    """What a stream of samples takes on the link to one reader, with no redundancy and no repairs."""
    return rate_hz * _link_bytes(payload_bytes) * 8 / 1000


def expansion(profile: Profile, payload_bytes: float, loss_pct: float) -> float:
    """A profile's traffic over the offered traffic: spares or repairs, whichever is more, and heartbeats."""
    block = min(max(payload_bytes, 1), block_bytes(profile.piece_bytes))
    pieces = math.ceil(block / profile.piece_bytes)
    packets_per_piece = math.ceil(block / pieces / PIECE_BYTES)
    piece_loss = min(1 - (1 - loss_pct / 100) ** packets_per_piece, WORST_LOSS)
    repairs = piece_loss / (1 - piece_loss) * (1 + profile.repair_redundancy)
    spares = math.ceil(pieces * profile.redundancy) / pieces
    return 1 + max(spares, repairs) + profile.heartbeats * PACKET_OVERHEAD / _link_bytes(payload_bytes)


def fitting(
    limits_pct: dict[Profile, float], payload_bytes: float, loss_pct: float, load_pct: float
) -> list[str]:
    """The profiles that stay within their limit of the link's capacity, and always the thriftiest."""
    factors = {profile: expansion(profile, payload_bytes, loss_pct) for profile in limits_pct}
    least = min(factors.values())
    return [
        profile.name
        for profile, factor in factors.items()
        if factor * load_pct <= limits_pct[profile] or factor == least
    ]


def _link_bytes(payload_bytes: float) -> float:
    return payload_bytes + max(math.ceil(payload_bytes / PIECE_BYTES), 1) * PACKET_OVERHEAD
