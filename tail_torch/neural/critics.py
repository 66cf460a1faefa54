"""Soft Q-functions, which tell the policy what the discriminator's reward is worth to it."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from tail_torch.models.networks import build_network
from tail_torch.neural.actions import BoxActions, DiscreteActions
from tail_torch.neural.policy import Policy

VALUE_SCALE = 10
"""Values span tens of rewards; a fresh network's outputs, less than one."""


class Twins(nn.Module):
    """Two independent MLPs that cost the calls of one: [N, inputs] → [2, N, outputs]."""

    def __init__(self, inputs: int, outputs: int):
        super().__init__()
        self.layers = [
            tuple(
                nn.Parameter((2 * torch.rand(2, rows, fan_out) - 1) / math.sqrt(fan_in))
                for rows in (fan_in, 1)
            )
            for fan_in, fan_out in pairwise([inputs, 64, 64, outputs])
        ]
        # Reading a ParameterList is slow, so it only registers them.
        self.registered = nn.ParameterList(part for layer in self.layers for part in layer)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = inputs.expand(2, -1, -1)
        for weight, bias in self.layers[:-1]:
            hidden = bias.baddbmm(hidden, weight).relu_()
        weight, bias = self.layers[-1]
        return bias.baddbmm(hidden, weight)


class DiscreteCritic(nn.Module):
    """A value and an advantage for each action, so that expectations over actions are exact."""

    def __init__(self, width: int, actions: DiscreteActions, stream: np.random.Generator):
        super().__init__()
        self.twins = build_network(Twins, width, 1 + actions.width, stream)

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Each twin's Q(s, a): [2, N]."""
        return (self._of_all_actions(observations) * actions).sum(-1)

    def expect(self, observations: Tensor, output: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of Q under the policy whose `output` is given, and its KL from uniform: [N]."""
        with torch.no_grad():
            values = self._of_all_actions(observations).mean(0)
        log_shares = output.log_softmax(-1)
        shares = log_shares.exp()
        divergence = (shares * log_shares).sum(-1) + math.log(shares.shape[-1])
        return (shares * values).sum(-1), divergence

    def _of_all_actions(self, observations: Tensor) -> Tensor:
        outputs = self.twins(observations)
        value, advantages = outputs[..., :1], outputs[..., 1:]
        return VALUE_SCALE * value + advantages - advantages.mean(-1, keepdim=True)


class BoxCritic(nn.Module):
    """As `DiscreteCritic`, with expectations estimated from one action drawn from `stream`."""

    def __init__(self, width: int, actions: BoxActions, stream: np.random.Generator):
        super().__init__()
        self.actions, self.stream = actions, stream
        self.twins = build_network(Twins, width + actions.width, 1, stream)

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return VALUE_SCALE * self.twins(torch.cat([observations, actions], -1)).squeeze(-1)

    def expect(self, observations: Tensor, output: Tensor) -> tuple[Tensor, Tensor]:
        actions, divergence = self.actions.sample(output, self.stream)
        return self(observations, actions).mean(0), divergence


def critic_for(policy: Policy, stream: np.random.Generator) -> DiscreteCritic | BoxCritic:
    if isinstance(policy.actions, DiscreteActions):
        return DiscreteCritic(policy.width, policy.actions, stream).to(policy.device)
    return BoxCritic(policy.width, policy.actions, stream).to(policy.device)
