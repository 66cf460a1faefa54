"""What a tabular task hands a learner, and what it makes of the result."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from tail_torch.errors import require
from tail_torch.io.archive import replacing, save_arrays
from tail_torch.monitor import Monitor
from tail_torch.protocols import Learner
from tail_torch.report.pictures import grid_picture
from tail_torch.result import Fit, Result, Scores, rows
from tail_torch.tabular.abstraction import Abstraction, Ungrouped
from tail_torch.tabular.agreement import agreement_scores, cross_validate
from tail_torch.tabular.evaluation import Evaluator
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.policy import TabularPolicy
from tail_torch.tabular.scoring import Scoring
from tail_torch.tabular.space import over_actions
from tail_torch.tabular.task import TabularTask
from tail_torch.tabular.trust import amounts, left_out_shares, trust_notes, unseen_shares
from tail_torch.trajectories import Trajectories

DEMONSTRATIONS_SUFFICE = (
    "bc and tail_plus need only demonstrations, as do fem and gtal with algo.transitions=demos"
)


class TabularLesson:
    """`demos`, `access` and `scoring` are for the learner, on groups if there are any."""

    def __init__(
        self,
        task: TabularTask,
        demos: Trajectories,
        learner: Learner,
        monitor: Monitor,
        groups: ArrayLike | None,
        noise: float,
    ):
        same_space = getattr(demos, "space", None) == task.space
        require(same_space, "the demonstrations were made for another task")
        knows_dynamics = learner.transitions in ("known", "auto")
        if not knows_dynamics:  # Then it may not have the endings that they filled in.
            demos = getattr(demos, "logged", None) or demos
        self._task, self._own_demos, self._learner, self._monitor = task, demos, learner, monitor
        self._groups = Ungrouped(task) if groups is None else Abstraction(groups, task)
        self._evaluator = Evaluator(task, noise)
        self.demos = self._groups.group(demos)
        self.access = _access(self._groups.task(knows_dynamics), learner)
        self.scoring = Scoring(monitor, self._evaluator, self._groups.lift)

    def review(self, result: Result) -> Fit:
        task, lift = self._task, self._groups.lift
        table = lift(result.policy)
        scores, reached = self._evaluator.evaluate(table)
        arrays = self._learned_arrays(result, table, reached)
        scores |= self.scoring.scores() | result.scores(len(table)) | amounts(self.demos)
        if "value" not in scores:
            scores |= self._agreement(result)

        visits = over_actions(self.demos.counts())
        cells, states = lift(visits > 0), lift(visits.sum(1, True) > 0)
        if reached is None:
            scores |= left_out_shares(self.demos)
        else:
            scores |= unseen_shares(reached, cells, states, task.space.own_states, task.dynamics)
        notes = self._groups.contradictions(self._own_demos) + _convergence_notes(result)
        notes += trust_notes(scores, table, cells, states)

        policy = TabularPolicy.from_table(task, table, lift(visits))
        files = self._show(policy, table, reached) | dict(result.files)
        if task.space.features is not None:
            from tail_torch.columns.tabled import report_files

            files |= report_files(task.space, policy, result, len(self.demos), notes)
        for name, values in arrays.items():
            files[f"{name}.npz"] = partial(_save_array, policy, name, values)
        reward = arrays.get("reward")
        if reward is not None:
            reward = np.broadcast_to(reward, policy.probabilities.shape)
        return Fit(policy, rows(task.seeds, scores), notes, reward, arrays["occupancy"], files)

    def _agreement(self, result: Result) -> Scores:
        """From further fits, so that the policy itself loses no demonstration."""
        if held_out := getattr(result, "held_out", None):
            return agreement_scores(held_out)
        # A learner that explores has spent its budget, and is not handed the simulator again.
        explores = self._learner.transitions == "simulator"
        if len(self.demos) < 2 or (explores and result.refit is None):
            return {}
        refit, streams = result.refit or self._learn_again, self._task.streams("held out")
        return agreement_scores(cross_validate(self.demos, refit, streams))

    def _learn_again(self, demos: Trajectories) -> Tensor:
        streams = self._task.streams("learner")
        return self._learner.learn(demos, self.access, streams, Monitor()).policy

    def _learned_arrays(
        self, result: Result, table: Tensor, reached: Tensor | None
    ) -> dict[str, np.ndarray]:
        """The occupancy and, if there is one, the reward, in the user's own states."""
        tables = {"occupancy": reached}
        # An occupancy of groups does not say how their states share it.
        if result.occupancy is not None and isinstance(self._groups, Ungrouped):
            tables["occupancy"] = result.occupancy
        elif reached is None:
            tables["occupancy"] = occupancy(LearnedModel.of(self._own_demos).dynamics(), table)
        if result.reward is not None:
            tables["reward"] = self._groups.lift(result.reward.detach())
        own = slice(self._task.space.own_states)
        return {
            name: values[:, :, own].numpy(force=True)
            for name, values in tables.items()
            if values is not None
        }

    def _show(self, policy: TabularPolicy, table: Tensor, reached: Tensor | None) -> dict[str, Any]:
        """Send the monitor its pictures, and return the files of those that are kept."""
        expert = self._evaluator.expert_occupancy
        for name, shown in {"policy": table, "occupancy": reached, "expert": expert}.items():
            if shown is not None:
                self._monitor.picture(name, shown)
        if self._task.grid is None:
            return {}
        pixels = grid_picture(self._task.grid, policy.probabilities[0, 0])
        self._monitor.image("grid", pixels)
        return {"policy.png": partial(_save_picture, pixels)}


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


def _convergence_notes(result: Result) -> list[str]:
    if result.converged is None or result.converged.all():
        return []
    return [
        f"{int((~result.converged).sum())} of {len(result.policy)} seeds reached the iteration "
        "limit short of the tolerance: raise algo.iterations for a tighter certificate."
    ]


def _save_array(policy: TabularPolicy, name: str, values: np.ndarray, path: Path) -> None:
    save_arrays(path, {name: np.ascontiguousarray(values), **policy.axes()})


def _save_picture(pixels: np.ndarray, path: Path) -> None:
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch)
