"""Solvers in which the policy player plans exactly against each reward."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from numpy.typing import ArrayLike
from torch import nn
from torch.optim import Optimizer

from tail_torch.errors import InputError, require, require_choice
from tail_torch.game import Game
from tail_torch.monitor import Monitor
from tail_torch.numerics import inner, squared_norm
from tail_torch.optim import BoxGradient, ExponentiatedGradient
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.solvers.referee import Referee, Solver
from tail_torch.tabular.space import Space


@dataclass(frozen=True)
class BestResponse(Solver):
    """Algorithm 1 of Xu, Li and Yu: π_t is optimal for w_t, and w ← clip(w + η_t ∇f, −1, 1)."""

    step_size: Literal["adaptive", "theory"] = "adaptive"
    """η_t = √(2HSA / Σ_{i≤t} ‖∇f_i‖²), or the theory's √(SA / 8T)."""
    initial_reward: ArrayLike = 0.0
    """w₁: anything that broadcasts to [H, S, A]."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("step_size", self.step_size, ("adaptive", "theory"))

    def reward_player(self, space: Space) -> tuple[nn.Parameter, Optimizer]:
        wanted = f"solver.initial_reward must lie in [-1, 1] and fit {list(space.shape[1:])}"
        try:
            given = torch.tensor(self.initial_reward, dtype=space.dtype, device=space.device)
            reward = nn.Parameter(space.table(given))
        except (RuntimeError, TypeError, ValueError) as error:
            raise InputError(wanted) from error
        require(reward.abs().max() <= 1, wanted)
        if self.step_size == "theory":
            rate = math.sqrt(space.states * space.actions / (8 * self.iterations))
            return reward, BoxGradient([reward], rate, maximize=True)
        diameter = math.sqrt(2 * space.horizon * space.states * space.actions)
        return reward, BoxGradient([reward], diameter, maximize=True, adaptive=True, batched=True)

    def __call__(self, game: Game, streams: Streams, monitor: Monitor) -> Result:
        reward, optimizer = self.reward_player(game.space)
        referee = Referee(game, monitor, self)
        for _ in referee.rounds(reward=reward, optimizer=optimizer):
            occupancy = game.occupancy(game.best_response(reward))
            objective = game.objective(reward, occupancy)
            reward.grad = None  # `zero_grad` takes as long as a pass over the table.
            objective.sum().backward()
            # Against a best response, the objective is a lower bound on the game's value.
            referee.record(reward, occupancy, objective, lower=objective)
            referee.finish_if_matched(occupancy, objective)
            optimizer.step()
        return referee.result()


@dataclass(frozen=True)
class MultiplicativeWeights(BestResponse):
    """GTAL (Syed and Schapire): each step's w is a distribution, and w ∝ w · exp(η_t ∇f).

    η_t = √(H / Σ_{i≤t} ‖∇f_i‖²). Algorithm 1's, which is sized for the box, would shrink most
    weights until planning could not tell them from zero.
    """

    def reward_player(self, space: Space) -> tuple[nn.Parameter, Optimizer]:
        reward = nn.Parameter(space.empty().fill_(1 / (space.states * space.actions)))
        return reward, ExponentiatedGradient(
            [reward],
            math.sqrt(space.horizon),
            dims=(2, 3),
            maximize=True,
            adaptive=True,
            batched=True,
        )


@dataclass(frozen=True)
class FrankWolfe(Solver):
    """FEM (Abbeel and Ng): respond to w = d̂ − d̄, and move d̄ as near to d̂ as that line allows."""

    def __call__(self, game: Game, streams: Streams, monitor: Monitor) -> Result:
        mixture = game.occupancy(game.start)
        referee = Referee(game, monitor, self, power=None)
        for _ in referee.rounds(mixture=mixture):
            reward = game.target - mixture
            direction = game.occupancy(game.best_response(reward)).sub_(mixture)
            nearest = inner(direction, reward) / squared_norm(direction)
            mixture.addcmul_(direction, nearest.nan_to_num_(0).clamp_(0, 1).view(-1, 1, 1, 1))
            referee.record(reward, mixture, game.objective(reward, mixture))
        return referee.result()
