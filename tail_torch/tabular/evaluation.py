"""The evaluator: the only part that sees rewards and the expert's policy."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import torch
from torch import Tensor

from tail_torch.monitor import Monitor, Stateful
from tail_torch.objective import inner, total
from tail_torch.result import Scores
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.space import over_actions
from tail_torch.tabular.task import TabularTask
from tail_torch.trajectories import Trajectories

SAMPLED_EPISODES = 2000


class Evaluator:
    """Scores policies as far as the task allows; with `noise`, against the noisy expert."""

    def __init__(self, task: TabularTask, noise: float = 0):
        self.task, self.noise = task, noise

    def occupancy(self, policy: Tensor) -> Tensor | None:
        return None if self.task.dynamics is None else occupancy(self.task.dynamics, policy)

    @cached_property
    def expert_occupancy(self) -> Tensor | None:
        expert = self.task.noisy_expert(self.noise)
        return None if expert is None else self.occupancy(expert)

    @cached_property
    def expert_value(self) -> Tensor | None:
        if self.expert_occupancy is None or self.task.rewards is None:
            return None
        return inner(self.expert_occupancy, self.task.rewards)

    def gap(self, policy: Tensor) -> Tensor | None:
        """V(expert) − V(policy), where both are known."""
        if self.expert_value is None:
            return None
        assert self.task.dynamics is not None and self.task.rewards is not None
        return self.expert_value - inner(occupancy(self.task.dynamics, policy), self.task.rewards)

    def scores(self, policy: Tensor, reached: Tensor | None) -> Scores:
        """Of a policy whose `occupancy` is `reached`: exact with a table, else sampled."""
        task, scores = self.task, {}
        if reached is not None and task.rewards is not None:
            scores["value"] = inner(reached, task.rewards)
        elif task.returns is not None:
            returns = task.returns(policy, SAMPLED_EPISODES, task.streams("evaluation"))
            margin = 1.96 * returns.std(1) / SAMPLED_EPISODES**0.5
            scores["value"] = returns.mean(1)
            scores["value_interval"] = torch.stack([-margin, margin], 1) + returns.mean(1, True)
        if self.expert_value is not None:
            scores["expert_value"] = self.expert_value
            scores["value_gap"] = self.expert_value - scores["value"]
        if reached is not None and self.expert_occupancy is not None:
            scores["expert_distance"] = total((reached - self.expert_occupancy).abs_())
        return scores


def support_scores(policy: Tensor, reached: Tensor | None, demos: Trajectories) -> Scores:
    """The shares of the policy's occupancy in cells (h, s), and in states, that `demos` lack.

    Without true dynamics these are the demonstrations' own, and all that follows an action that
    they never took counts as unseen.
    """
    space = demos.space
    if reached is None:
        reached = occupancy(LearnedModel.of(demos).dynamics(untried_is_uniform=False), policy)
    mass, seen = over_actions(reached), over_actions(demos.counts()) > 0
    seen[:, :, space.own_states :] = True
    return {
        name: (1 - total(mass * visited) / space.horizon).clamp_min(0)
        for name, visited in [
            ("unseen_cell_share", seen),
            ("unseen_state_share", seen.any(1, True)),
        ]
    }


def agreement(policy: Tensor, demos: Trajectories) -> Tensor:
    """[B] the policy's mean probability of the demonstrated action."""
    decided = demos.observed & (demos.states[..., :-1] < demos.space.own_states)
    return total(demos.look_up(policy) * decided) / total(decided)


class Scoring(Monitor):
    """Turns the policies that a learner reports into value gaps for `monitor`."""

    def __init__(self, monitor: Monitor, evaluator: Evaluator, lift: Callable[[Tensor], Tensor]):
        self._monitor, self._evaluator, self._lift = monitor, evaluator, lift
        space = evaluator.task.space
        self._gaps = torch.zeros(space.batch, dtype=space.dtype, device=space.device)
        self._played = torch.zeros((), dtype=torch.int64, device="cpu")

    def scores(self) -> Scores:
        return {"mixture_gap": self._gaps / int(self._played)} if self._played else {}

    def loop(self, name: str, total: int, /, **state: Tensor | Stateful) -> Iterable[int]:
        return self._monitor.loop(name, total, gaps=self._gaps, played=self._played, **state)

    def due(self, done: int, total: int) -> bool:
        return self._monitor.due(done, total)

    def scalars(self, step: int, values: Mapping[str, Tensor | float]) -> None:
        self._monitor.scalars(step, values)

    def picture(self, name: str, table: Tensor) -> None:
        self._monitor.picture(name, table)

    def policy(self, axis: str, step: int, policy: Tensor) -> None:
        if self.due(step, step) and (gap := self._evaluator.gap(self._lift(policy))) is not None:
            self.scalars(step, {f"evaluation/value_gap_by_{axis}": gap})

    def played(self, policy: Tensor) -> None:
        if (gap := self._evaluator.gap(self._lift(policy))) is not None:
            self._gaps += gap
            self._played += 1
