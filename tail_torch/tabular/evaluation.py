"""The evaluator: the only part that sees rewards and the expert's policy."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tail_torch.numerics import inner, total
from tail_torch.report.statistics import mean_interval
from tail_torch.result import Scores
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.task import TabularTask

SAMPLED_EPISODES = 2000


class Evaluation(NamedTuple):
    scores: Scores
    occupancy: Tensor | None
    """The policy's in the real task: exact with dynamics, sampled with a simulator, else None."""


class Evaluator:
    """Scores policies as far as the task allows; with `noise`, against the noisy expert."""

    def __init__(self, task: TabularTask, noise: float = 0):
        self.task, self.noise = task, noise

    @cached_property
    def expert_occupancy(self) -> Tensor | None:
        expert, dynamics = self.task.noisy_expert(self.noise), self.task.dynamics
        return None if expert is None or dynamics is None else occupancy(dynamics, expert)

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

    def evaluate(self, policy: Tensor) -> Evaluation:
        if self.task.dynamics is None:
            return self._sampled(policy)
        reached, scores = occupancy(self.task.dynamics, policy), {}
        if self.task.rewards is not None:
            scores["value"] = inner(reached, self.task.rewards)
        if self.expert_value is not None:
            scores["expert_value"] = self.expert_value
            scores["value_gap"] = self.expert_value - scores["value"]
        if self.expert_occupancy is not None:
            scores["expert_distance"] = total((reached - self.expert_occupancy).abs_())
        return Evaluation(scores, reached)

    def _sampled(self, policy: Tensor) -> Evaluation:
        task = self.task
        if task.scored_player is None:
            return Evaluation({}, None)
        played, returns = task.scored_player(policy, SAMPLED_EPISODES, task.streams("evaluation"))
        figures = torch.from_numpy(np.stack(mean_interval(returns), 1))
        scores = {"value": figures[:, 0], "value_interval": figures[:, 1:]}
        return Evaluation(scores, played.counts().div_(SAMPLED_EPISODES))
