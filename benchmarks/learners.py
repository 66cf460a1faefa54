#!/usr/bin/env python3
"""The default learners against the two clones: the tables of docs/algorithms/tail_plus.md.

Every learner gets the same demonstrations. Figures are means ± standard errors over the seeds.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import Any

import tasks
import torch
from harness import header, row, run_sections, with_error

import tail_torch as tt
from tail_torch.algorithms.plus.action_scores import ACTION_SCORES
from tail_torch.cli.process import tune_process
from tail_torch.envs import Garnet, Gridworld, Gym, ResetCliff, StandardImitation, ThreeState

LAKE = Gym("FrozenLake8x8-v1", horizon=100)
BUILT_IN = {
    "`reset_cliff`, m=100": (ResetCliff(), 100),
    "the same, drift 0.1": (ResetCliff(drift=0.1), 100),
    "the same, drift 1": (ResetCliff(drift=1), 100),
    "`standard_imitation`, m=300": (StandardImitation(), 300),
    "`three_state`, m=100": (ThreeState(), 100),
    "`garnet`, m=10": (Garnet(), 10),
    "FrozenLake 8x8, H=100, m=20": (LAKE, 20),
    "the same, m=3": (LAKE, 3),
    "slippery CliffWalking, H=60, m=3": (Gym("CliffWalkingSlippery-v1", horizon=60), 3),
    "seals CliffWorld15x6, m=10": (Gym("seals/CliffWorld15x6-v0"), 10),
    "the same, m=100": (Gym("seals/CliffWorld15x6-v0"), 100),
    "seals Random, m=10": (Gym("seals/Random-v0"), 10),
}
DEVELOPMENT = {draw.__name__: (tasks.Drawn(draw), 4) for draw in tasks.DEVELOPMENT}
DEVELOPMENT["gridworld"] = Gridworld(size=9), 4
CHECK = {draw.__name__: (tasks.Drawn(draw), 3) for draw in tasks.CHECK}
CLONES = tt.BC(), tt.BC(share_steps="auto")
SEEDS_AT_ONCE = 20
ZERO = 1e-9
LEAST_RATIO = 0.01
"""Smaller ratios count as this in a geometric mean, so that no one task can decide it."""

PLANS = ["against_clone", "against_chance", "destination"]


def without(*names: str, **settings: Any) -> tt.TAILPlus:
    return tt.TAILPlus(clues=[name for name in ACTION_SCORES if name not in names], **settings)


ABLATIONS = {
    "`tail_plus`": tt.TAILPlus(),
    "without sharing steps": tt.TAILPlus(share_steps=False),
    "without `other_states`": without("other_states"),
    "without `neighbours`": without("neighbours"),
    "without `against_clone`": without("against_clone"),
    "without `against_chance`": without("against_chance"),
    "without `destination`": without("destination"),
    "without all three that plan": without(*PLANS),
    "without the game (`margin=1e9`)": tt.TAILPlus(margin=1e9),
    "the game on the bare estimate (`margin=0`)": tt.TAILPlus(margin=0, iterations=100),
    "the same without the anchor": tt.TAIL(
        estimator=tt.estimators.CrossFitted(), solver=tt.solvers.RegretMatching(100)
    ),
    "and without cross-fitting (`tail`)": tt.TAIL(solver=tt.solvers.RegretMatching(100)),
}


@dataclass(frozen=True)
class Problem:
    environment: Any
    count: int
    seeds: int
    noise: float = 0

    def scores(self, *algorithms: Any) -> list[list[float]]:
        """For each algorithm, each seed's |value gap|, or its distance from a noisy expert."""
        key = "expert_distance" if self.noise else "value_gap"
        scores: list[list[float]] = [[] for _ in algorithms]
        for first in range(0, self.seeds, SEEDS_AT_ONCE):
            task = tt.make_task(self.environment, range(self.seeds)[first : first + SEEDS_AT_ONCE])
            demos = task.demonstrate(self.count, self.noise)
            for own, algorithm in zip(scores, algorithms, strict=True):
                runs = tt.fit(task, demos, algorithm, noise=self.noise).runs
                own += [abs(run[key]) if abs(run[key]) > ZERO else 0.0 for run in runs]
        return scores

    def ratios(self, *algorithms: Any) -> tuple[list[list[float]], list[float | None]]:
        """The clones' and the algorithms' scores, and the algorithms' ratios to the best clone."""
        scores = self.scores(*CLONES, *algorithms)
        best = min(map(fmean, scores[: len(CLONES)]))
        return scores, [fmean(own) / best if best else None for own in scores[len(CLONES) :]]


def summary(ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio is not None]
    return f"{geometric_mean(max(ratio, LEAST_RATIO) for ratio in known):.3f} ({max(known):.2f})"


def against_clones(problems: dict[str, Any], seeds: int) -> None:
    header("task", "`bc`", "`bc`, shared steps", "`tail_plus`", "ratio", "with the log alone")
    every = []
    for name, problem in problems.items():
        learners = tt.TAILPlus(), tt.TAILPlus(transitions="demos")
        scores, ratios = Problem(*problem, seeds).ratios(*learners)
        row(name, *map(with_error, scores[:3]), *("" if r is None else r for r in ratios))
        every.append(ratios)
    row("geometric mean (worst)", "", "", "", *map(summary, zip(*every, strict=True)))


def built_in() -> None:
    """Value gaps over 200 seeds, and their ratio to the better clone's."""
    against_clones(BUILT_IN, 200)


def others() -> None:
    """The same on the tasks of tasks.py: the check set with m=3, the development set with m=4."""
    against_clones(CHECK, 200)
    against_clones(DEVELOPMENT, 200)


def noisy() -> None:
    """The distance from a noisy expert over 40 seeds: the better clone's, and tail_plus's ratio."""
    header("task", "noise 0.1: clone", "ratio", "noise 0.3: clone", "ratio")
    for name, problem in (BUILT_IN | CHECK).items():
        cells = []
        for noise in 0.1, 0.3:
            scores, (ratio,) = Problem(*problem, 40, noise).ratios(tt.TAILPlus())
            cells += [with_error(min(scores[: len(CLONES)], key=fmean)), ratio]
        row(name, *cells)


def ablation() -> None:
    """The geometric mean (and the worst) of the ratios to the better clone, over 20 seeds."""
    columns = []
    for problems in BUILT_IN, CHECK:
        ratios = [Problem(*each, 20).ratios(*ABLATIONS.values())[1] for each in problems.values()]
        columns.append(map(summary, zip(*ratios, strict=True)))
    header("learner", "built-in tasks", "check set")
    for cells in zip(ABLATIONS, *columns, strict=True):
        row(*cells)


def numbered() -> None:
    """The two tasks on which a clone does better, given the state's number as a feature."""

    def with_feature(draw: Any) -> tasks.Drawn:
        def drawn(stream: Any) -> tt.MDP:
            mdp = draw(stream)
            mdp.features = torch.arange(mdp.states, dtype=torch.float64)[:, None]
            return mdp

        return tasks.Drawn(drawn)

    settings = False, "auto", True
    header("task, 30 seeds", "`bc`", "`bc`, shared steps", *(f"columns={own}" for own in settings))
    for draw, count in (tasks.option, 3), (tasks.aimless, 4):
        learners = (tt.TAILPlus(columns=own) for own in settings)
        scores = Problem(with_feature(draw), count, 30).scores(*CLONES, *learners)
        row(draw.__name__, *map(with_error, scores))


def episodes() -> None:
    """mbtail_plus's value gap on reset_cliff with m=100, over 200 seeds."""
    budgets = 100, 500, 1000, 2000
    header("episodes", *budgets)
    for name, drift, settings in [
        ("`mbtail_plus`", 0, {}),
        ("`algo.share_steps=false`", 0, {"share_steps": False}),
        ("the same, `algo.guided=false`", 0, {"share_steps": False, "guided": False}),
        ("`env.drift=1`", 1, {}),
        ("the same, `algo.guided=false`", 1, {"guided": False}),
    ]:
        learners = (tt.MBTAILPlus(episodes=budget, **settings) for budget in budgets)
        row(name, *map(with_error, Problem(ResetCliff(drift=drift), 100, 200).scores(*learners)))


if __name__ == "__main__":
    tune_process()
    torch.set_num_threads(1)
    run_sections(__doc__, [built_in, others, noisy, ablation, numbered, episodes])
