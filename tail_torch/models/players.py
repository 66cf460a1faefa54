"""The gradient solver's players: a module that yields a table, and the optimizer that steps it."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.optim import Optimizer

from tail_torch.game import Game
from tail_torch.models.links import IntoBox, IntoSimplex
from tail_torch.models.networks import NetworkFactory
from tail_torch.models.tables import NetworkTable, Table
from tail_torch.optim.adaptive import AdaptiveBox, AdaptiveFree, AdaptiveSimplex, OptimisticRMS
from tail_torch.randomness import Streams


@dataclass(frozen=True)
class Tuning:
    reward_rate: float
    policy_rate: float
    step_weight: float = 1
    """Of each step's own head in a reward network. A small one is slow to fit a step's noise."""
    octaves: int = 0
    """Of the sines and cosines that a network gets beside the features."""


TABLE = Tuning(reward_rate=1.5, policy_rate=1)
LINEAR = Tuning(reward_rate=1, policy_rate=3)
DEEP = Tuning(reward_rate=3e-4, policy_rate=1e-2, step_weight=0.03, octaves=3)


def is_deep(factory: NetworkFactory | None) -> bool:
    """Any network but `nn.Linear` counts as deep."""
    return factory is not None and getattr(factory, "func", factory) is not nn.Linear


def default_tuning(factory: NetworkFactory | None) -> Tuning:
    if factory is None:
        return TABLE
    return DEEP if is_deep(factory) else LINEAR


def reward_player(
    game: Game, factory: NetworkFactory | None, tuning: Tuning, streams: Streams
) -> tuple[nn.Module, Optimizer]:
    """w in [−1, 1], and its maximiser."""
    if factory is None:
        table = Table(game.space.zeros())
        return table, AdaptiveBox(table.parameters(), tuning.reward_rate, maximize=True)
    network = NetworkTable(
        game.space, factory, tuning.octaves, streams, IntoBox.apply, tuning.step_weight
    )
    return network, _optimizer(factory)(network.parameters(), tuning.reward_rate, maximize=True)


def policy_player(
    game: Game, factory: NetworkFactory | None, tuning: Tuning, streams: Streams
) -> tuple[nn.Module, Optimizer]:
    """π, starting at or near the game's start, and its minimiser."""
    if factory is None:
        table = Table(game.space.table(game.start))
        return table, AdaptiveSimplex(table.parameters(), tuning.policy_rate)
    # The floor leaves an action that the start never takes within the network's reach.
    start = game.space.table(game.start).clamp_min_(0.01).log_()

    def link(logits: Tensor) -> Tensor:
        return IntoSimplex.apply(logits + start)

    network = NetworkTable(game.space, factory, tuning.octaves, streams, link)
    return network, _optimizer(factory)(network.parameters(), tuning.policy_rate)


def _optimizer(factory: NetworkFactory) -> type[OptimisticRMS | AdaptiveFree]:
    return OptimisticRMS if is_deep(factory) else AdaptiveFree
