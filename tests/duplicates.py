"""Each way to get a second object with the same state."""

import copy
import pickle

import pytest


def through_file(original, folder):
    original.save(folder / "state")
    return type(original).load(folder / "state")


each_duplicate = pytest.mark.parametrize(
    "duplicate",
    [
        through_file,
        lambda original, _: pickle.loads(pickle.dumps(original)),
        lambda original, _: copy.copy(original),
        lambda original, _: copy.deepcopy(original),
    ],
)
