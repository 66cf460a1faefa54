"""What a tabular task hands a learner, and what it makes of the result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from tail_torch.errors import InputError, require
from tail_torch.io.archive import replacing
from tail_torch.monitor import Monitor
from tail_torch.protocols import Learner, Lesson, Policy
from tail_torch.report.pictures import grid_picture
from tail_torch.result import Fit, Result, Scores, rows
from tail_torch.tabular.abstraction import Abstraction
from tail_torch.tabular.evaluation import Evaluator, Scoring, agreement, support_scores
from tail_torch.tabular.policy import TabularPolicy
from tail_torch.tabular.task import TabularTask
from tail_torch.trajectories import Trajectories

HELD_OUT_SHARE = 0.2
DEMONSTRATIONS_SUFFICE = (
    "bc and tail_plus need only demonstrations, as do fem and gtal with algo.transitions=demos"
)


def tabular_lesson(
    task: TabularTask,
    demos: Trajectories,
    learner: Learner,
    monitor: Monitor,
    groups: ArrayLike | None,
    noise: float,
) -> Lesson:
    require(
        getattr(demos, "space", None) == task.space, "the demonstrations were made for another task"
    )
    seen, notes = task, []
    group: Callable[[Trajectories], Trajectories] = _same
    lift: Callable[[Tensor], Tensor] = _same
    if groups is not None:
        abstraction = Abstraction(groups, task)
        seen = abstraction.task(with_dynamics=learner.transitions in ("known", "auto"))
        group, lift, notes = abstraction.group, abstraction.lift, abstraction.contradictions(demos)
    evaluator = Evaluator(task, noise)
    scoring = Scoring(monitor, evaluator, lift)

    def review(result: Result) -> Fit:
        table = lift(result.policy)
        reached = evaluator.occupancy(table)
        scores = evaluator.scores(table, reached) | scoring.scores() | result.scores(len(table))
        scores |= support_scores(table, reached, demos)
        if "value" not in scores and len(demos) > 1:
            # A second fit, so that the policy itself loses no demonstration.
            held, rest = demos.split(
                task.streams("held out"), max(round(HELD_OUT_SHARE * len(demos)), 1)
            )
            again = learner.learn(
                group(rest), _access(seen, learner), task.streams("learner"), Monitor()
            )
            scores["held_out_agreement"] = agreement(lift(again.policy), held)

        pictures = {"policy": table, "occupancy": reached, "expert": evaluator.expert_occupancy}
        for name, shown in pictures.items():
            if shown is not None:
                monitor.picture(name, shown)
        if result.converged is not None and (short := int((~result.converged).sum())):
            notes.append(
                f"{short} of {task.space.batch} seeds reached the iteration limit short of the "
                "tolerance: raise algo.iterations for a tighter certificate."
            )
        policy, files = TabularPolicy.from_table(task, table), {}
        if task.grid is not None:
            pixels = grid_picture(task.grid, policy.probabilities[0, 0])
            monitor.image("grid", pixels)
            files["policy.png"] = lambda path: _save_picture(pixels, path)
        return Fit(policy, rows(task.seeds, scores), notes, files=files)

    return Lesson(group(demos), _access(seen, learner), scoring, review)


def evaluate_table(task: TabularTask, policy: Policy, noise: float) -> Scores:
    if not isinstance(policy, TabularPolicy):
        raise InputError("the policy is no table, and this task is tabular")
    evaluator, table = Evaluator(task, noise), policy.table(task)
    return evaluator.scores(table, evaluator.occupancy(table))


def _access(task: TabularTask, learner: Learner) -> Any:
    """All that the learner may know of the transitions."""
    name = type(learner).__name__
    others = DEMONSTRATIONS_SUFFICE
    if learner.transitions == "simulator":
        require(task.player, f"{name} needs an environment to play episodes in: set env. {others}")
        return task.simulator()
    if learner.transitions == "known":
        if task.player:
            others = f"mbtail_plus, mbtail and oal learn them from episodes; {others}"
        require(task.dynamics, f"{name} needs known transitions, and this task has none. {others}")
    return None if learner.transitions == "demos" else task.dynamics


def _save_picture(pixels: np.ndarray, path: Path) -> None:
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch)


def _same(value: Any) -> Any:
    return value
