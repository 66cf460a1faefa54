"""The reward player."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tail_torch.models.networks import NetworkFactory, build_network
from tail_torch.neural.policy import Policy
from tail_torch.neural.transitions import Transitions
from tail_torch.objective import objective


class Discriminator(nn.Module):
    """w(s, a) = tanh(network(s, a)), in the same box [−1, 1] as a table's."""

    def __init__(self, factory: NetworkFactory, policy: Policy, stream: np.random.Generator):
        super().__init__()
        self.standardise = policy.standardise
        self.network = build_network(factory, policy.width + policy.actions.width, 1, stream)
        self.to(policy.device).eval()

    def pairs(self, table: Transitions, rows: np.ndarray) -> Tensor:
        """The network's input for `rows` [...] of `table`: [..., D + K]."""
        observations = self.standardise(table.observations[rows])
        return torch.cat([observations, observations.new_tensor(table.actions[rows])], -1)

    def forward(self, pairs: Tensor) -> Tensor:
        return self.network(pairs).tanh().squeeze(-1)

    def payoff(self, expert: Tensor, learner: Tensor) -> Tensor:
        """The objective f, between two batches of pairs [N, D + K] that weigh each 1/N."""
        on_expert = expert.new_tensor([[1 / len(expert), 0]]).repeat_interleave(len(expert), 1)
        rewards = self(torch.cat([expert, learner]))
        return objective(rewards[None], on_expert, on_expert.flip(1))[0]

    def roughness(self, expert: Tensor, learner: Tensor, stream: np.random.Generator) -> Tensor:
        """The mean of ‖∇ network‖² at random points between the two batches.

        Without it, w would be +1 on the demonstrated pairs and −1 elsewhere, and lead nowhere.
        """
        mix = expert.new_tensor(stream.random((len(expert), 1)))
        between = expert.lerp(learner, mix).requires_grad_()
        (slope,) = torch.autograd.grad(self.network(between).sum(), between, create_graph=True)
        return slope.square().sum(-1).mean()


def absorbing_reward(expert: float, learner: float) -> float:
    """w at the absorbing state, from how often each side enters it.

    It is one cell, so it needs no network: this maximises its term of the objective,
    w·(expert − learner), less the penalty ½·w²·(expert + learner). Ending is thus rewarded while
    the expert does it more often than the learner, and punished while less.
    """
    return (expert - learner) / (expert + learner) if expert + learner else 0.0


class Blind(nn.Module):
    """A reward network for the flag-only control: all that is left to imitate is when to end."""

    def __init__(self, inputs: int, outputs: int, **_: Any):
        super().__init__()
        self.layer = nn.Linear(inputs, outputs)

    def forward(self, pairs: Tensor) -> Tensor:
        # Exactly 0: any other constant would itself pay for long or for short episodes.
        return 0 * self.layer(pairs)
