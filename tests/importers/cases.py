"""Data in several units, and the places where an imported model is compared with its source."""

import struct

import numpy as np
from sklearn.datasets import make_classification

UNITS = {
    "scaled": (0.25, 0),
    "unscaled": ([1, 30, 0.01, 200, 5], [0, 100, 0, 1000, -20]),
    "epoch seconds": (3, 1.7e9),
    "tiny": (1e-14, 0),
    "huge": (1e15, 0),
}
"""Each feature's spread and offset."""


def table(units="scaled", classes=4):
    rows, labels = make_classification(
        120, 5, n_informative=4, n_redundant=0, n_classes=classes, random_state=1
    )
    spread, offset = UNITS[units]
    return rows * spread + offset, labels


def queries(rows, furthest=1e40):
    """The rows, points among them, points ever further out, and points with one feature far out."""
    random = np.random.default_rng(0)
    centre, spread, width = rows.mean(axis=0), rows.std(axis=0), rows.shape[1]
    distances = np.geomspace(1, furthest, 300)[:, None]
    one_far = np.where(np.eye(width)[random.integers(width, size=300)], distances, 1)
    scales = np.vstack([np.ones((600, width)), distances * np.ones(width), one_far])
    return np.vstack([rows, centre + spread * scales * random.normal(size=scales.shape)])


def bits(selector):
    """32 or 64."""
    return 8 * struct.unpack_from("<I", selector.section("FALL"), 16)[0]


def assert_answers(selector, rows, expected):
    np.testing.assert_array_equal(selector.select_many(rows), expected)
    assert [selector.select(row) for row in rows[::40].tolist()] == list(expected[::40])
