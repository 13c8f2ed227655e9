"""Vowpal Wabbit's contextual bandit on a replayed change."""

import math
import random
from collections.abc import Callable

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.changes import World

SETTINGS = (
    "--epsilon 0.05",
    "--epsilon 0.01",
    "--squarecb --gamma_scale 100",
    "--squarecb --gamma_scale 1000",
)


class Wabbit:
    """It sees each reading as a category, and the environment as one more, each crossed with the option.

    Its cost is the logarithm of the real one over the environment's best in the first table, so that it does
    not have to learn each environment's level.
    """

    def __init__(self, world: World, setting: str, seed: int, passes: int = 10) -> None:
        self.workspace = Workspace(f"--cb_explore_adf {setting} -q sa -q ea --quiet --random_seed {seed}")
        self.random = random.Random(seed)
        self.levels = world.costs[0].min(axis=1).tolist()
        self.actions = [f"|a option{number}" for number in range(len(world.runs.options))]
        self.shared = [
            f"shared |e environment{row} |s "
            + " ".join(f"{name}={value}".replace(" ", "_") for name, value in environment.items())
            for row, environment in enumerate(world.environments)
        ]
        cells = list(np.ndindex(world.costs[0].shape))
        for _ in range(passes):
            self.random.shuffle(cells)
            for row, option in cells:
                self.learn(row, option, world.costs[0][row, option], 1 / len(self.actions))

    def predict(self, row: int) -> list[float]:
        return self.workspace.predict([self.shared[row], *self.actions])

    def labelled(self, row: int, option: int, cost: float, chance: float) -> list[str]:
        lines = [self.shared[row], *self.actions]
        lines[option + 1] = f"0:{math.log(cost / self.levels[row]):.5f}:{chance:.6g} {lines[option + 1]}"
        return lines

    def learn(self, row: int, option: int, cost: float, chance: float) -> None:
        self.workspace.learn(self.labelled(row, option, cost, chance))

    def rehearsal(self, steps: list[tuple[int, int, float]]) -> Callable[[], None]:
        """A call that predicts and learns each (row, option, cost), from lines written beforehand."""
        lines = [([self.shared[step[0]], *self.actions], self.labelled(*step, 0.9)) for step in steps]

        def run() -> None:
            for question, answer in lines:
                self.workspace.predict(question)
                self.workspace.learn(answer)

        return run

    def replay(self, world: World, seed: int) -> list[int]:
        picks, options = [], range(len(self.actions))
        for phase, row, noise in world.steps(seed):
            chances = self.predict(row)
            picks += self.random.choices(options, chances)
            self.learn(row, picks[-1], world.costs[phase][row, picks[-1]] * noise, chances[picks[-1]])
        return picks
