"""How far chance could have moved a figure."""

import numpy as np

from adamant_ml._measurements import Measurements
from adamant_ml._model.parts import Array

CONFIDENCE = 0.95
RESAMPLES = 2000
MOST_GROUPS = 1000
"""More environments than this are resampled in random groups, which bounds the time."""


def student_factor(freedom: Array | int) -> Array:
    """The standard errors in half an interval."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def noise_between(runs: Measurements, rows: Array, pair: Array) -> Array:
    """Half the interval of the difference between two options, by Welch's t.

    ``pair`` is [2, rows]. The result is NaN unless both options have repeated runs.
    """
    errors, counts = runs.standard_errors[rows, pair], runs.counts[rows, pair]
    spread = np.hypot(*errors)
    with np.errstate(invalid="ignore", divide="ignore"):
        freedom = 1 / ((errors / spread) ** 4 / (counts - 1)).sum(axis=0)
    # The quantile is slow and smooth, so it is taken once for each tenth of a degree of freedom.
    distinct, places = np.unique(np.nan_to_num(freedom, nan=1).round(1), return_inverse=True)
    noise: Array = spread * student_factor(distinct)[places]
    return noise


def resampled_means(columns: Array) -> Array:
    """[RESAMPLES, columns]: the mean of each column, in draws of its rows with replacement."""
    random = np.random.default_rng(0)
    count = min(len(columns), MOST_GROUPS)
    groups = random.permutation(len(columns)) % count
    sums = np.stack([np.bincount(groups, column) for column in (*columns.T, None)], axis=1)
    draws = random.integers(count, size=(RESAMPLES, count))
    totals = np.stack([column[draws].sum(axis=1) for column in sums.T], axis=1)
    means: Array = totals[:, :-1] / totals[:, -1:]
    return means


def saving_interval(savings: Array, units: Array) -> tuple[float, float]:
    """Of the mean saving, drawn as a ratio to the mean unit, since a dear environment can save more.

    Each end is the further of the bootstrap's, which follows skew, and Student's, which allows for few rows.
    """
    rows, tail = len(savings), (1 - CONFIDENCE) / 2
    scale = float(np.abs(savings).max()) or 1.0  # keeps the squares finite
    drawn_savings, drawn_units = resampled_means(np.stack([savings / scale, units / units.mean()], axis=1)).T
    draws, mean = drawn_savings[drawn_units != 0] / drawn_units[drawn_units != 0], np.mean(savings / scale)
    half = student_factor(rows - 1) * draws.std() * np.sqrt(rows / (rows - 1))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return scale * float(min(low, mean - half)), scale * float(max(high, mean + half))
