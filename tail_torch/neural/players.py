"""The two players on one replay, and a round of updates for both.

A round touches only tensors on the run's device, and no shape in it depends on the data.
"""

from typing import Any

import torch
from torch import Tensor

from tail_torch.neural.actions import Actions, Amounts
from tail_torch.neural.discriminators import Blueprint
from tail_torch.neural.model import Imagination
from tail_torch.neural.policy_player import PolicyPlayer
from tail_torch.neural.replay import Lookahead, Replay
from tail_torch.neural.reward_player import RewardPlayer
from tail_torch.neural.settings import Settings
from tail_torch.neural.stacked import Descent, Stacked
from tail_torch.neural.steps import Steps
from tail_torch.randomness import Streams

CHOICE_WEIGHT = 0.1
"""Of a choice in the reward's input. From few steps, the reward would else favour the commonest
choice everywhere, even where that leads nowhere."""


class Players:
    def __init__(
        self,
        settings: Settings,
        actions: Actions,
        policy: Stacked,
        replay: Replay,
        imagination: Imagination | None,
        streams: Streams,
    ):
        self.settings, self.actions, self.replay, self._imagination = (
            settings,
            actions,
            replay,
            imagination,
        )
        rewards = streams.child("reward")
        spreads = replay.demonstrated_actions(True)[1]
        weight = replay.tempo.action_weight()[:, None, None]
        spreads = spreads / (weight if isinstance(actions, Amounts) else CHOICE_WEIGHT)
        blueprint = Blueprint(
            lambda inputs: Stacked(settings.reward, inputs, 1, rewards),
            policy.inputs,
            spreads if settings.actions else None,
            settings.pace(actions).discount,
            self._log_policy,
        )
        self.reward = RewardPlayer(settings, blueprint, replay)
        self.actor = PolicyPlayer(
            settings, actions, policy, replay, self.reward, streams.child("critic")
        )
        self.state: dict[str, Any] = {"replay": replay, **self.reward.state, **self.actor.state}
        """All that a checkpoint must hold."""
        if imagination is not None:
            self.state |= imagination.state
        self._within = self._steps_within(int(self._lookahead(0).max()), progress=0)
        """[B, 1, n] the steps of a run that count for each seed."""

    def prepare(self, round: int, progress: float) -> None:
        """The host's part of a round."""
        self.replay.noise.redraw(round)
        self._within.copy_(self._steps_within(self._within.shape[-1], progress))
        for part in self.state.values():
            if isinstance(part, Descent):
                part.anneal(progress, self.settings.pace(self.actions).haste)

    def update(self, moves: bool) -> dict[str, Tensor]:
        """Returns a number for each seed, by its name in TensorBoard."""
        figures = self.reward.improve()
        if self._imagination is not None:
            figures |= self._imagination.improve(self.settings, self.replay)
        return figures | self.actor.improve(self._batches(), moves)

    def _lookahead(self, progress: float) -> Tensor:
        least, fixed = self.settings.pace(self.actions).least_ahead, self.settings.lookahead
        lengths = self.replay.tempo.lookahead(least, progress)
        return lengths if fixed is None else lengths.fill_(fixed)

    def _steps_within(self, count: int, progress: float) -> Tensor:
        lengths = self._lookahead(progress)
        return torch.arange(count, device=lengths.device) < lengths[:, None, None]

    @torch.no_grad()
    def _batches(self) -> Lookahead:
        """The runs of steps for all of the critic's updates in this round, batch after batch."""
        settings, imagination = self.settings, self._imagination
        imagined = round(imagination.share * settings.batch) if imagination else 0
        shape, shown = (
            (settings.updates, settings.batch - imagined),
            settings.expert_share * settings.actions,
        )
        rows = self.replay.mixed_rows("critic's rows", *shape, shown)
        real = self.replay.lookahead(rows, self._within.shape[-1])
        real.taken.mul_(self._within)
        if not (imagination and imagined):
            return real

        def side_by_side(*parts: Tensor) -> Tensor:
            batches = [part.unflatten(1, (settings.updates, -1)) for part in parts]
            return torch.cat(batches, 2).flatten(1, 2)

        dreamt = imagination.lookahead(settings, self.replay, self.actor, imagined, self._within)
        return Lookahead(
            Steps(*map(side_by_side, real.steps, dreamt.steps)),
            *map(side_by_side, real[1:], dreamt[1:]),
        )

    @torch.no_grad()
    def _log_policy(self, steps: Steps) -> Tensor:
        output = self.actor.policy(steps.observations)
        return self.actions.log_density(output, steps.actions, self.actor.exploration)
