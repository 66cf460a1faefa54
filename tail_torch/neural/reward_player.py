"""The reward player: it learns to tell the expert's steps from the learner's."""

from typing import Any

import torch
from torch import Tensor

from tail_torch.neural.discriminators import SCORE_LIMIT, Blueprint
from tail_torch.neural.losses import absorbing_score, bounded_difference
from tail_torch.neural.replay import Replay
from tail_torch.neural.settings import Settings
from tail_torch.neural.stacked import Descent
from tail_torch.neural.steps import Steps, join

SEPARATION = 1.25
"""The objective f, from 0 to 2, above which the penalty's weight rises. Further apart, the reward
is flat wherever the learner goes, and shows it no way."""
ADAPTATION, MOST_FACTOR = 0.05, 100.0


class RewardPlayer:
    def __init__(self, settings: Settings, blueprint: Blueprint, replay: Replay):
        self._settings, self._replay = settings, replay
        self.discriminator: Any = settings.discriminator(blueprint)
        self._factor = replay.expert_ending_rate.new_full(replay.expert_ending_rate.shape, 2)
        self.state: dict[str, object] = {"reward": self.discriminator, "penalty": self._factor}
        if settings.loss is not None:
            self.state["reward_optimizer"] = self._optimizer = Descent(
                self.discriminator, settings.reward_rate
            )

        limits = settings.form(self._factor.new_tensor([-SCORE_LIMIT, SCORE_LIMIT]))
        self._unit = limits.abs().max()
        self.least, self.most = (limits / self._unit).unbind()
        """The bounds of a step's reward, after an ending too."""
        if not settings.absorbing:
            self.least, self.most = self.least.clamp_max(0), self.most.clamp_min(0)

    def improve(self) -> dict[str, Tensor]:
        """Descend loss + weight · E‖∇ network‖², with the whole replay as the learner's side."""
        settings, replay, size = self._settings, self._replay, self._settings.batch
        if settings.loss is None:
            return {}
        count = settings.reward_updates * size
        experts = replay.steps(replay.expert_rows(replay.noise.uniform("expert's side", count)))
        learners = replay.steps(replay.own_rows(replay.noise.uniform("learner's side", count)))
        mixes = replay.noise.uniform("mix", count, 1)
        for start in range(0, count, size):
            batch = slice(start, start + size)
            expert, learner = experts.part(batch), learners.part(batch)
            scores = self.discriminator(join(expert, learner)).chunk(2, 1)
            penalty = self.discriminator.penalty(expert, learner, mixes[:, batch])
            self._optimizer.descend(
                settings.loss(*scores) + settings.penalty * self._factor * penalty
            )
        objective = -bounded_difference(*scores).detach()
        self._factor.mul_((ADAPTATION * (objective - SEPARATION)).exp()).clamp_(1, MOST_FACTOR)
        return {"objective": objective, "roughness": penalty.detach()}

    @torch.no_grad()
    def rewards(self, steps: Steps) -> Tensor:
        return self._reward(self.discriminator.earned(steps))

    def absorbing_reward(self) -> Tensor:
        """[B] of each step after an ending."""
        score = absorbing_score(self._replay.expert_ending_rate, self._replay.ending_rate())
        return self._reward(score) * self._settings.absorbing

    def _reward(self, scores: Tensor) -> Tensor:
        """Scaled into [−1, 1], so that one set of settings serves every form."""
        return self._settings.form(scores.clamp(-SCORE_LIMIT, SCORE_LIMIT)) / self._unit
