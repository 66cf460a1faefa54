"""Both players follow the gradient of the objective, through the exact occupancy."""

from dataclasses import dataclass, fields, replace
from functools import partial

import torch
from torch import Tensor

from tail_torch.errors import require_number
from tail_torch.game import Game
from tail_torch.models.features import require_octaves
from tail_torch.models.networks import NetworkFactory, require_factory
from tail_torch.models.players import Tuning, default_tuning, policy_player, reward_player
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.solvers.referee import Referee, Solver
from tail_torch.tabular.space import over_actions

TREMBLE = 1e-5
"""The chance of a random action within an episode, so that every possible cell has a gradient."""


@dataclass(frozen=True)
class Gradient(Solver):
    """Simultaneous optimistic ascent in w and natural-gradient descent in π.

    Each player is a table, or a network from the factory `reward` or `policy`. The four settings
    after those are the fields of `Tuning`; left out, each takes the value that suits the model.
    """

    tolerance: float = 1e-3
    reward: NetworkFactory | None = None
    policy: NetworkFactory | None = None
    reward_rate: float | None = None
    policy_rate: float | None = None
    step_weight: float | None = None
    octaves: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("reward", "policy"):
            require_factory(name, getattr(self, name))
        settings = self.tuning(None)
        for name in ("reward_rate", "policy_rate", "step_weight"):
            require_number(name, getattr(settings, name))
        require_octaves(settings.octaves)

    def tuning(self, model: NetworkFactory | None) -> Tuning:
        given = {field.name: getattr(self, field.name) for field in fields(Tuning)}
        changes = {name: value for name, value in given.items() if value is not None}
        return replace(default_tuning(model), **changes)

    def __call__(self, game: Game, streams: Streams, monitor: Monitor) -> Result:
        space = game.space
        reward, ascent = reward_player(game, self.reward, self.tuning(self.reward), streams)
        policy, descent = policy_player(game, self.policy, self.tuning(self.policy), streams)
        tremble = space.empty(1).fill_(TREMBLE / space.horizon)
        if space.absorbing:
            tremble[:, :, -1] = 1  # Its one action, whatever the policy says.
        referee = Referee(game, monitor, self, power=2, keep_best=True)
        if game.anchor is not None:  # A network only starts near it, and may never do as well.
            referee.consider(game.occupancy(game.start))
        for _ in referee.rounds(reward=reward, policy=policy, ascent=ascent, descent=descent):
            weights, choice = reward(), policy()
            occupancy = game.occupancy(choice.lerp(space.uniform, tremble))
            objective = game.objective(weights, occupancy)
            referee.record(weights, occupancy, objective)
            ascent.zero_grad()
            descent.zero_grad()
            with choice.register_hook(partial(_natural, choice.detach(), occupancy.detach())):
                objective.sum().backward()
            ascent.step()
            descent.step()
        return referee.result()


def _natural(choice: Tensor, occupancy: Tensor, gradient: Tensor) -> Tensor:
    """∇_π f = −μ Q → V − Q: without the reach μ, a rare cell learns as fast as a common one."""
    loss = gradient / over_actions(occupancy).clamp_min_(torch.finfo(gradient.dtype).tiny)
    return loss.sub_(over_actions(loss * choice))
