"""Modules that score steps: high for the expert's, and low for the learner's."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tail_torch.neural.losses import gradient_penalty
from tail_torch.neural.stacked import Stacked
from tail_torch.neural.steps import Steps

SCORE_LIMIT = 5.0
"""Rewards are made of scores clipped to ± this."""


@dataclass(frozen=True)
class Blueprint:
    """What a discriminator is built from."""

    network: Callable[[int], Stacked]
    """inputs → a fresh network with one output for each seed"""
    observations: int
    """Their width."""
    action_spreads: Tensor | None
    """[B, 1, K] of the demonstrated actions. Without them, a step is judged by where it led."""
    discount: float
    log_policy: Callable[[Steps], Tensor]
    """log π(a|s) of the learner's present policy."""


class Discriminator(nn.Module):
    """score = network(s, a), or network(s, s′) if the demonstrations have no actions."""

    def __init__(self, blueprint: Blueprint):
        super().__init__()
        self.spreads = spreads = blueprint.action_spreads
        second = blueprint.observations if spreads is None else spreads.shape[-1]
        self.network = blueprint.network(blueprint.observations + second)

    def inputs(self, steps: Steps) -> Tensor:
        if self.spreads is None:
            return torch.cat([steps.observations, steps.successors], -1)
        actions = (steps.actions.flatten(1, -2) / self.spreads).view(steps.actions.shape)
        return torch.cat([steps.observations, actions], -1)

    def forward(self, steps: Steps) -> Tensor:
        """The scores that the loss tells the two sides apart by."""
        return self.network(self.inputs(steps)).squeeze(-1)

    def earned(self, steps: Steps) -> Tensor:
        """The scores that the reward is made of."""
        return self(steps)

    def penalty(self, expert: Steps, learner: Steps, mix: Tensor) -> Tensor:
        """The gradient penalty between the two sides' steps, a share `mix` [B, N, 1] of the way."""
        return gradient_penalty(self.network, self.inputs(expert).lerp(self.inputs(learner), mix))


class Shaped(Discriminator):
    """AIRL: score = g(s, a) + γ h(s′) − h(s) − log π(a|s), with h = 0 after an ending."""

    def __init__(self, blueprint: Blueprint):
        super().__init__(blueprint)
        self.potential = blueprint.network(blueprint.observations)
        self.discount, self.log_policy = blueprint.discount, blueprint.log_policy

    def forward(self, steps: Steps) -> Tensor:
        # Off-policy, log π of old steps is far below 0, and would drown what the networks say.
        log_policy = self.log_policy(steps).clamp(-1, 1) if self.spreads is not None else 0
        return self.earned(steps) - log_policy

    def earned(self, steps: Steps) -> Tensor:
        """The score without −log π, which is the entropy that the policy's own update sees to."""
        here, there = (
            self.potential(side).squeeze(-1) for side in (steps.observations, steps.successors)
        )
        return super().forward(steps) + self.discount * (1 - steps.ended) * there - here

    def penalty(self, expert: Steps, learner: Steps, mix: Tensor) -> Tensor:
        between = expert.observations.lerp(learner.observations, mix)
        return super().penalty(expert, learner, mix) + gradient_penalty(self.potential, between)


class Labels(nn.Module):
    """SQIL: nothing is learned. A step's score is +1 if it was demonstrated, and else −1."""

    def __init__(self, blueprint: Blueprint):
        super().__init__()

    def earned(self, steps: Steps) -> Tensor:
        return 2 * steps.demonstrated - 1


class Blind(nn.Module):
    """A reward network for the flag-only control: all that is left to imitate is when to end."""

    def __init__(self, inputs: int, outputs: int, **_: object):
        super().__init__()
        self.layer = nn.Linear(inputs, outputs)

    def forward(self, pairs: Tensor) -> Tensor:
        # Exactly 0: any other constant would itself pay for long or for short episodes.
        return 0 * self.layer(pairs)
