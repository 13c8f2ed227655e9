"""How much of a link a stream takes under each profile, and so which profiles are open, by arithmetic."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from adamant_ml.dds._profiles import PIECE_BYTES, Profile
from adamant_ml.dds._protocol.outbox import block_bytes
from adamant_ml.dds._protocol.sender import TIMER_SLACK_US
from adamant_ml.dds._protocol.wire import PACKET_OVERHEAD

if TYPE_CHECKING:
    from adamant_ml.dds._sensing import Environment

WORST_LOSS = 0.95
ALIKE = 1.02
FRAGMENTED_LOSS_PCT = 0.5
"""Above it, the IP fragments of lost pieces fill the kernel's buffer, which then refuses all for 30 s."""


def offered_kbit(rate_hz: float, payload_bytes: float) -> float:
    """What a stream of samples takes on the link to one reader, with no redundancy and no repairs."""
    return rate_hz * _link_bytes(payload_bytes) * 8 / 1000


def needed_pct(profile: Profile, environment: "Environment") -> float:
    """The link's load under a profile: samples, spares or repairs, whichever is more, and heartbeats."""
    size, loss = max(environment.payload_bytes, 1), min(environment.loss_pct / 100, WORST_LOSS)
    pieces = math.ceil(min(size, block_bytes(profile.piece_bytes)) / profile.piece_bytes)
    spares = math.ceil(pieces * profile.redundancy) / pieces
    repairs = loss / (1 - loss) * (1 + profile.repair_redundancy)
    # Between two samples, heartbeats go on for as long as they or their answers are lost.
    silence = 1 - (1 - loss) ** 2
    chances = (
        1000 / environment.rate_hz // (profile.patience_rtts * environment.rtt_ms + TIMER_SLACK_US / 1000)
    )
    heartbeats = profile.heartbeats + silence * (1 - math.pow(silence, chances)) / (1 - silence)
    return environment.load_pct * (
        1 + max(spares, repairs) + heartbeats * PACKET_OVERHEAD / _link_bytes(size)
    )


def fitting(limits_pct: Mapping[Profile, float], environment: "Environment") -> list[str]:
    """The profiles that stay within their limit of the link's capacity, or failing that the thriftiest.

    Pieces longer than a packet are only for long samples on a clean link.
    """
    may_fragment = environment.payload_bytes > PIECE_BYTES and environment.loss_pct <= FRAGMENTED_LOSS_PCT
    suited = [profile for profile in limits_pct if may_fragment or profile.piece_bytes <= PIECE_BYTES]
    needs = {profile: needed_pct(profile, environment) for profile in suited or limits_pct}
    thrifty = min(needs.values()) * ALIKE
    return [profile.name for profile, need in needs.items() if need <= max(limits_pct[profile], thrifty)]


def _link_bytes(payload_bytes: float) -> float:
    return payload_bytes + max(math.ceil(payload_bytes / PIECE_BYTES), 1) * PACKET_OVERHEAD
