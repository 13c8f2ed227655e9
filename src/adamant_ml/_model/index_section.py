"""Write the index of known environments."""

import struct

import numpy as np

from adamant_ml._core import ffi, lib
from adamant_ml._errors import InputError
from adamant_ml._model.layout import Section
from adamant_ml._model.parts import Array, Index

SEEDS = 8


def hashed(keys: Array) -> tuple[int, Array, Array]:
    """A seed under which no two keys share a hash, the order that sorts them by it, and the sorted hashes."""
    hashes = np.empty(len(keys), np.uint64)
    for seed in range(SEEDS):
        lib.adamant_hash_rows(
            ffi.from_buffer("double[]", keys), *keys.shape, seed, ffi.from_buffer("uint64_t[]", hashes)
        )
        order = hashes.argsort()
        if np.diff(hashes[order]).all():
            return seed, order, hashes[order]
    raise InputError("two known environments are the same")


def index_section(index: Index) -> bytearray:
    section = Section("Q12I")
    keys = np.array(index.environments, np.float64, order="C")
    seed, order, hashes = hashed(keys)
    bucket_bits = len(keys).bit_length() + 1
    sizes = np.bincount((hashes >> np.uint64(64 - bucket_bits)).astype(np.intp), minlength=2**bucket_bits)
    probes = int(sizes.max())
    snaps = []
    for feature, tolerance in index.tolerances.items():
        values = np.unique(keys[~np.isnan(keys[:, feature]), feature])
        if len(values):
            snaps.append(
                struct.pack("<d4I", tolerance, feature, len(values), section.add_array(values, "<f8"), 0)
            )
    return section.finish(
        seed,
        len(keys),
        bucket_bits,
        probes,
        len(snaps),
        section.add_array(sizes.cumsum() - sizes, "<u4"),
        section.add_array(np.append(hashes, np.full(probes, np.iinfo(np.uint64).max, np.uint64)), "<u8"),
        section.add_array(keys[order], "<f8"),
        section.add_array(index.costs[order], "<f8"),
        section.add_array(index.order[order], "<u2"),
        section.add_array(index.pinned[order], "u1"),
        section.add(b"".join(snaps)),
        0,
    )
