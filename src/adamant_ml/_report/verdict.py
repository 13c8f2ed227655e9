"""Whether adapting pays: the gain over the safe option where the fallback had to guess."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from adamant_ml._measurements import Measurements
from adamant_ml._model.parts import Array
from adamant_ml._report.facts import SAFE, Facts
from adamant_ml._schema import Category

CONFIDENCE = 0.95
RESAMPLES = 2000
MOST_GROUPS = 1000
"""More environments than this are resampled in random groups, which bounds the time."""
FEWEST_DIFFERENCES = 6
"""Five coin tosses all agree one time in sixteen, so fewer differences prove nothing at `CONFIDENCE`."""

Outcome = Literal["pays", "unclear", "harms", "safe", "nothing to gain", "untested"]
Environment = dict[str, Category | None]


class HeldOut(NamedTuple):
    """Costs in each cross-validated environment, lower being better."""

    rows: Array
    picks: Array
    picked: Array
    safe: Array
    best: Array

    @classmethod
    def of(cls, runs: Measurements, facts: Facts) -> Self:
        rows, picks, costs = np.array(facts.rows, np.intp), np.array(facts.picks, np.intp), runs.filled_costs
        return cls(rows, picks, costs[rows, picks], costs[rows, facts.safe], costs.min(axis=1)[rows])


@dataclass(frozen=True)
class Verdict:
    """The selector against the safe option. Figures that the table cannot give are None.

    Savings and gains are positive where the selector is better, under ``maximize`` too.
    """

    outcome: Outcome
    known_saving: float
    """The safe option's mean cost less the best's, over all measured environments."""
    known_gain: float | None
    """That as a share of the safe option's mean cost."""
    environments: int = 0
    """Those that were held out in turn. All the figures below are about them."""
    saving: float | None = None
    saving_interval: tuple[float, float] | None = None
    gain: float | None = None
    """``saving`` as a share of the safe option's mean cost; None where costs differ in sign."""
    gain_interval: tuple[float, float] | None = None
    gap_closed: float | None = None
    accuracy: float | None = None
    mean_cost: float | None = None
    safe_mean_cost: float | None = None
    best_mean_cost: float | None = None
    better: int = 0
    worse: int = 0
    unmeasured: int = 0
    """Of the better and the worse, those where the pick or the safe option has no measured cost."""
    largest_saving_share: float | None = None
    """The part of all savings that the one best environment gave."""
    worst_loss: float | None = None
    """The most that one pick cost over the safe option."""
    worst_environment: Environment | None = None


def user_sign(runs: Measurements) -> float:
    """Turns a cost into the user's own figure."""
    return -1.0 if runs.maximize else 1.0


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


def interval(draws: Array) -> tuple[float, float]:
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return low, high


def judge(runs: Measurements, facts: Facts) -> Verdict:
    costs, held = runs.filled_costs, HeldOut.of(runs, facts)
    best, safe = costs.min(axis=1), costs[:, facts.safe]
    # A share of the safe cost means something only on a scale that starts at zero.
    has_zero = bool(best.min() >= 0 or safe.max() <= 0) and bool(safe.any())
    known_saving = float((safe - best).mean())
    known_gain = known_saving / abs(float(safe.mean())) if has_zero else None
    if not len(held.rows):
        return Verdict("untested" if known_saving else "nothing to gain", known_saving, known_gain)

    savings = held.safe - held.picked
    saving, better, worse = float(savings.mean()), int((savings > 0).sum()), int((savings < 0).sum())
    drawn_savings, drawn_safe = resampled_means(np.stack([savings, held.safe], axis=1)).T
    low, high = interval(drawn_savings)
    outcome: Outcome = "unclear"
    if not known_saving and not worse:
        outcome = "nothing to gain"
    elif facts.chosen == SAFE:
        outcome = "safe"
    elif better + worse >= FEWEST_DIFFERENCES and (low > 0 or high < 0):
        outcome = "pays" if low > 0 else "harms"

    has_gain, drawn = has_zero and bool(held.safe.any()), drawn_safe != 0
    unmeasured = np.isnan(runs.costs[held.rows, held.picks] + runs.costs[held.rows, facts.safe])
    chosen, sign = facts.candidate(facts.chosen), user_sign(runs)
    gap = float((held.safe - held.best).mean())
    return Verdict(
        outcome,
        known_saving,
        known_gain,
        environments=len(savings),
        saving=saving,
        saving_interval=(low, high),
        gain=saving / abs(float(held.safe.mean())) if has_gain else None,
        gain_interval=interval(drawn_savings[drawn] / abs(drawn_safe[drawn])) if has_gain else None,
        gap_closed=saving / gap if gap else None,
        accuracy=chosen.accuracy,
        mean_cost=sign * float(held.picked.mean()),
        safe_mean_cost=sign * float(held.safe.mean()),
        best_mean_cost=sign * float(held.best.mean()),
        better=better,
        worse=worse,
        unmeasured=int((unmeasured & (savings != 0)).sum()),
        largest_saving_share=float(savings.max() / savings[savings > 0].sum()) if better else None,
        worst_loss=-float(savings.min()) if worse else None,
        worst_environment=runs.environment(held.rows[savings.argmin()]) if worse else None,
    )
