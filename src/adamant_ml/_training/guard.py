"""The collapse guard: refuse an option near environments where it cost many times what it should.

A collapse is too rare for a regression to respect, and one can cost more than all good picks save. An
option's *hazard* is the kernel-weighted mean, over measured environments, of how many times worse than the
steadiest option it was where it collapsed. Weights fall exponentially, so a deeper collapse reaches
further.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from adamant_ml._model.parts import Array, Dense, Kernel, Step, Support, Weigh, tape_starts
from adamant_ml._training.costs import at, in_units, options_by_mean_cost, regrets_of
from adamant_ml._training.metric import learn_metric
from adamant_ml._training.regression import FEWEST_SUPPORTS
from adamant_ml._training.sample import Sample

COLLAPSE_RATIO, LARGEST_RATIO = 4.0, 1e6
NEIGHBOURS = 10
METRIC_ROWS = 256
LIMITS = (1.0, 4.0, 16.0, 64.0)
"""The hazards above which an option may be refused, from the strictest."""
WORTHWHILE = 0.05
"""The share of all that adapting can gain which guarding an option must protect, to be worth its time."""
PENALTY = 8192.0
"""Taken off a refused option's score. It is still the answer where only refused options are allowed."""


class Collapses(NamedTuple):
    anchor: int
    """The option with the lowest mean cost. It is never refused."""
    ratios: Array
    """[environments, options]: how many times worse than the anchor, and 0 where that is no collapse."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        anchor = int(options_by_mean_cost(sample.costs)[0])
        steady = sample.costs[:, [anchor]]
        logs = sample.scale.log_ratios(sample.costs, steady)
        collapsed = (logs > np.log(COLLAPSE_RATIO)) & (sample.costs - steady > np.abs(steady).mean())
        collapsed &= sample.measured
        return cls(anchor, collapsed * np.exp(logs.clip(max=np.log(LARGEST_RATIO))))

    def stratified(self, count: int) -> tuple[Array, Array]:
        """At most ``count`` rows, up to half of them reserved for collapses, and how many each stands for."""
        struck = self.ratios.any(axis=1)
        groups = np.flatnonzero(struck), np.flatnonzero(~struck)
        reserved = min(len(groups[0]), max(count // 2, count - len(groups[1])))
        kept = groups[0][:reserved], groups[1][: count - reserved]
        shares = [
            np.full(len(few), len(rows) / max(len(few), 1)) for few, rows in zip(kept, groups, strict=True)
        ]
        return np.concatenate(kept), np.concatenate(shares)


@dataclass(frozen=True)
class Guard:
    anchor: int
    weights: Array
    vectors: Array
    shares: Array
    ratios: Array

    @classmethod
    def train(cls, sample: Sample, supports: int) -> Self:
        collapses = Collapses.of(sample)
        rows, _ = collapses.stratified(METRIC_ROWS)
        metric = learn_metric(sample.inputs[rows], (collapses.ratios[rows] > 0).astype(float), "laplacian")
        rows, shares = collapses.stratified(max(supports, FEWEST_SUPPORTS))
        vectors = sample.inputs[rows]
        distances = metric.distances(vectors[:: len(rows) // METRIC_ROWS + 1], vectors)
        weights = metric.weights * sharpness(np.sort(distances, axis=1)[:, 1:])
        return cls(collapses.anchor, weights, vectors * weights, shares, collapses.ratios[rows])

    def hazards(self, held_out: Sample) -> Array:
        """[environments, options]. The anchor has no collapses, so its output carries the sum of weights."""
        coefficients = self.ratios.T.copy()
        coefficients[self.anchor] = 1
        sums = held_out.model_of(self._sums(coefficients)).scores(held_out.environments)
        hazards: Array = sums / sums[:, [self.anchor]]
        hazards[:, self.anchor] = 0
        return hazards

    def guarding(self, scoring: list[Step], limits: Array) -> list[Step]:
        """The scoring steps, and then their scores less the penalty where a hazard is above its limit."""
        guarded, inputs = np.flatnonzero(np.isfinite(limits)), len(self.weights)
        # A weighted mean is above a limit where the weighted sum of (ratio - limit) is above 0.
        refusing = self._sums((self.ratios[:, guarded] - limits[guarded]).T, refuse=True)
        each = np.eye(len(limits))
        weights = np.hstack([each, np.zeros((len(each), inputs)), -PENALTY * each[:, guarded]])
        first_score = tape_starts(inputs, scoring)[-2]
        return [*scoring, *refusing, Dense(weights, np.zeros(len(each)), source=first_score)]

    def _sums(self, coefficients: Array, refuse: bool = False) -> list[Step]:
        support, bias = Support(self.vectors, coefficients * self.shares), np.zeros(len(coefficients))
        kernel = Kernel("laplacian", [support], bias, 1.0, activation="threshold" if refuse else "identity")
        return [Weigh(self.weights, source=0), kernel]


def sharpness(distances: Array) -> float:
    """The factor on each row's sorted distances at which a typical row has `NEIGHBOURS` effective ones."""
    if not distances.size:
        return 1.0
    beyond_nearest, (low, high) = distances - distances[:, :1], (1e-2, 1e4)
    wanted = min(NEIGHBOURS, distances.shape[1] / 3)
    for _ in range(10):
        factor = (low * high) ** 0.5
        weights = np.exp(-(factor * beyond_nearest).clip(max=30))
        effective = np.median(weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1))
        low, high = (factor, high) if effective > wanted else (low, factor)
    return float(factor)


def guarded_picks(scores: Array, hazards: Array, limits: Array) -> Array:
    picks: Array = (scores - PENALTY * (hazards > limits)).argmax(axis=1)
    return picks


def best_limits(sample: Sample, scores: Array, hazards: Array) -> Array:
    """Each option's limit, infinite where it needs no guard, from out-of-fold scores and hazards.

    Collapses are few, so having met none may be luck. A limit is therefore eased only where that gains more
    than one further collapse would cost.
    """
    collapses, regrets = Collapses.of(sample), in_units(regrets_of(sample.costs))
    steady, collapsed = regrets[:, collapses.anchor], collapses.ratios > 0
    limits = np.where(collapsed.any(axis=0), LIMITS[0], np.inf)
    for option in np.flatnonzero(collapsed.any(axis=0)):
        one_more = (regrets[:, option] - steady)[collapsed[:, option]].mean()
        totals = {}
        for limit in (*LIMITS, np.inf):
            limits[option] = limit
            lost = at(regrets, guarded_picks(scores, hazards, limits)).sum()
            totals[limit] = lost + one_more * (limit > LIMITS[0])
        totals[np.inf] -= WORTHWHILE * steady.sum()
        limits[option] = min(totals, key=totals.__getitem__)
    return limits
