"""Q-functions, which tell the policy what the learned reward is worth to it."""

import math

import torch
from torch import Tensor, nn

from tail_torch.neural.actions import Actions, Choices
from tail_torch.neural.replay import Lookahead
from tail_torch.neural.settings import Settings
from tail_torch.neural.stacked import Stacked
from tail_torch.randomness import Streams

VALUE_SCALE = 5
"""Values span tens of rewards; a fresh network's outputs, about one."""


class Critic(nn.Module):
    """`settings.critics` independent networks for each seed, whose values are [B, copies, N]."""

    def __init__(
        self,
        settings: Settings,
        sizes: tuple[int, int],
        actions: Actions,
        start: Tensor,
        streams: Streams,
    ):
        """`sizes` are the networks' inputs and outputs, and `start` is a fresh one's value."""
        super().__init__()
        self.copies, self.temperature, self.actions, self.start = (
            settings.critics,
            settings.temperature,
            actions,
            start,
        )
        self.network = Stacked(settings.critic, *sizes, streams, self.copies)

    def outputs(self, inputs: Tensor) -> Tensor:
        repeated = inputs[:, None].expand(-1, self.copies, -1, -1).flatten(0, 1)
        return self.network(repeated).unflatten(0, (-1, self.copies))

    def value(self, observations: Tensor, output: Tensor) -> Tensor:
        """V(s) under the policy whose `output` is given, and differentiable in that."""
        raise NotImplementedError


class ChoiceCritic(Critic):
    """A value and an advantage for each action, so that the mean over actions is exact.

    V = E_π Q − τ KL(π ‖ uniform). An entropy bonus would pay the policy just for staying alive.
    """

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return (self._of_all_actions(observations) * actions[:, None]).sum(-1)

    def value(self, observations: Tensor, output: Tensor) -> Tensor:
        values = self._of_all_actions(observations)
        log_shares = output.log_softmax(-1)[:, None]
        price = self.temperature * (log_shares + math.log(output.shape[-1]))
        return (log_shares.exp() * (values - price)).sum(-1)

    def _of_all_actions(self, observations: Tensor) -> Tensor:
        outputs = self.outputs(observations)
        value, advantages = outputs[..., :1], outputs[..., 1:]
        return self.start + VALUE_SCALE * value + advantages - advantages.mean(-1, keepdim=True)


class AmountCritic(Critic):
    """V = Q(s, the mean action)."""

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.start + VALUE_SCALE * self.outputs(
            torch.cat([observations, actions], -1)
        ).squeeze(-1)

    def value(self, observations: Tensor, output: Tensor) -> Tensor:
        return self(observations, self.actions.greedy(output))


def critic_for(
    settings: Settings, width: int, actions: Actions, start: Tensor, streams: Streams
) -> Critic:
    if isinstance(actions, Choices):
        return ChoiceCritic(settings, (width, 1 + actions.width), actions, start, streams)
    return AmountCritic(settings, (width + actions.width, 1), actions, start, streams)


def last_successors(ahead: Lookahead) -> Tensor:
    """[B, N, D] where each run stops."""
    last = (ahead.taken > 0).sum(-1, True) - 1
    return ahead.steps.successors.take_along_dim(last[..., None], 2).squeeze(2)


def backup(
    ahead: Lookahead, rewards: Tensor, onward: Tensor, absorbed: Tensor, discount: float
) -> Tensor:
    """Σ_{i<n} γⁱ rᵢ + γⁿ V: [B, N], from `rewards` [B, N, n].

    V is `onward` [B, N] where a run stops, and `absorbed` [B] after an ending. A cut-off episode
    has not ended.
    """
    taken, ended = ahead.taken, ahead.steps.ended
    discounts = discount ** torch.arange(taken.shape[-1], device=taken.device)
    stops = taken * (1 - ended) - nn.functional.pad(taken[..., 1:], (0, 1))
    after = taken * ended * absorbed[:, None, None] + stops * onward[..., None]
    return (discounts * (taken * rewards + discount * after)).sum(-1)
