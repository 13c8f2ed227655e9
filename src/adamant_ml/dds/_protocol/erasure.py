"""A systematic Reed-Solomon code over GF(256): any k distinct pieces rebuild a block of k.

Piece i < k is the data itself, and spare piece i is the sum over j of data[j] / (i xor j), a row of a
Cauchy matrix. A product with a constant is one ``bytes.translate``, and a sum is an integer xor.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

FIELD_SIZE = 256
FIELD_POLYNOMIAL = 0x11D

_POWERS = [1]
while len(_POWERS) < FIELD_SIZE - 1:
    _POWERS.append(_POWERS[-1] << 1 ^ (FIELD_POLYNOMIAL if _POWERS[-1] & 0x80 else 0))
_LOGS = {power: exponent for exponent, power in enumerate(_POWERS)}


def _inverse(value: int) -> int:
    return _POWERS[-_LOGS[value]]


@cache
def _times(factor: int) -> bytes:
    if not factor:
        return bytes(FIELD_SIZE)
    return bytes([0, *(_POWERS[(_LOGS[factor] + _LOGS[x]) % len(_POWERS)] for x in range(1, FIELD_SIZE))])


def _combine(terms: Iterable[tuple[int, bytes]], length: int) -> bytes:
    total = 0
    for factor, piece in terms:
        total ^= int.from_bytes(piece.translate(_times(factor)))
    return total.to_bytes(length)


def split(data: bytes, piece_bytes: int) -> list[bytes]:
    """The fewest pieces of one length, the last padded with zeros."""
    if len(data) <= piece_bytes:
        return [data]
    length = -(-len(data) // -(-len(data) // piece_bytes))
    return [data[start : start + length].ljust(length, b"\0") for start in range(0, len(data), length)]


def piece(data: Sequence[bytes], index: int) -> bytes:
    if len(data) == 1:
        return data[0]
    if index < len(data):
        return data[index]
    return _combine(((_inverse(index ^ j), part) for j, part in enumerate(data)), len(data[0]))


def join(pieces: Mapping[int, bytes], size: int) -> bytes:
    """The block of ``size`` bytes, from exactly as many pieces as it was split into."""
    count = len(pieces)
    if count == 1:
        return next(iter(pieces.values()))
    data = {index: part for index, part in pieces.items() if index < count}
    lost = [index for index in range(count) if index not in data]
    # Each row is its factors for the lost pieces, then the spare with the received data taken out.
    rows = [
        bytes(_inverse(index ^ j) for j in lost)
        + _combine([(1, spare), *((_inverse(index ^ j), part) for j, part in data.items())], len(spare))
        for index, spare in pieces.items()
        if index >= count
    ]
    # Every minor of a Cauchy matrix is regular, so elimination needs no pivoting.
    for column in range(len(lost)):
        pivot = rows[column].translate(_times(_inverse(rows[column][column])))
        rows = [
            pivot if number == column else _combine([(1, row), (row[column], pivot)], len(row))
            for number, row in enumerate(rows)
        ]
    data.update((index, row[len(lost) :]) for index, row in zip(lost, rows, strict=True))
    return b"".join([data[index] for index in range(count)])[:size]
