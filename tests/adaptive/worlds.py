"""Small worlds whose costs can change, and a loop to run in them."""

import numpy as np

import adamant_ml as am

OPTIONS = ("a", "b", "c")
GRID = [(x, y) for x in (0.0, 0.25, 0.5, 0.75, 1.0) for y in (0.0, 0.5, 1.0)]


def calm(x, y):
    """The best is a where x is low, and b where it is high."""
    return {"a": 10 + 20 * x + y, "b": 28 - 15 * x + y, "c": 33 + y}


def scaled(world=calm, **factors):
    return lambda x, y: {option: cost * factors.get(option, 1) for option, cost in world(x, y).items()}


def table(world, grid=GRID, **keywords):
    rows = [{"x": x, "y": y, "option": o, "cost": cost} for x, y in grid for o, cost in world(x, y).items()]
    return am.Measurements(rows, **keywords)


def fit(runs, **keywords):
    return am.Selector.fit(runs, known="index", fallback="ls-svm", **keywords)


def best(world, environment):
    costs = world(*environment)
    return min(costs, key=costs.get)


def run(live, world, steps, *, grid=GRID, seed=0, noise=0.05):
    """The decisions of a run. With no grid, readings never repeat."""
    random, decisions = np.random.default_rng(seed), []
    places = (
        [grid[i] for i in random.integers(len(grid), size=steps)]
        if grid
        else random.random((steps, 2)).tolist()
    )
    factors = noise(random, steps) if callable(noise) else random.lognormal(0, noise, steps)
    for place, factor in zip(places, factors.tolist(), strict=True):
        decisions.append(live.decide(place))
        live.observe(decisions[-1], world(*place)[decisions[-1].option] * factor)
    return decisions


def excess(decisions, world):
    costs = [world(*decision.environment) for decision in decisions]
    return 100 * np.mean(
        [np.log(c[d.option] / min(c.values())) for c, d in zip(costs, decisions, strict=True)]
    )


def count(decisions, option):
    return sum(decision.option == option for decision in decisions)


def of_kind(events, *kinds):
    return [event for event in events if event.kind in kinds]


def drifts(events):
    return [event for event in events if event.new is am.Level.DRIFT]
