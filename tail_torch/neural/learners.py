"""The algorithms: demonstrations and a simulator in, a policy out."""

import math
from dataclasses import dataclass
from functools import partial

import torch

from tail_torch.errors import require, require_count, require_number
from tail_torch.models.networks import MLP, NetworkFactory, require_factory
from tail_torch.monitor import Monitor
from tail_torch.neural.cloning import clone
from tail_torch.neural.discriminator import Discriminator
from tail_torch.neural.estimator import NewPolicy, replay_estimate
from tail_torch.neural.game import Game, GameSettings
from tail_torch.neural.policy import Policy, Standardiser
from tail_torch.neural.replay import Replay
from tail_torch.neural.run import Learner
from tail_torch.neural.simulator import Simulator
from tail_torch.neural.transitions import Transitions, join
from tail_torch.randomness import generator

WARM_UP = 500
"""Random steps that start the replay and, with the demonstrations, fix the standardisation."""
ROUND = 40
"""Environment steps between two rounds of updates."""


@dataclass(frozen=True, kw_only=True)
class NeuralBC(Learner):
    """Behavioural cloning. It takes no environment steps."""

    iterations: int = 2000
    rate: float = 3e-3
    policy: NetworkFactory = MLP

    pairs_only = True

    def __post_init__(self) -> None:
        require_count("algo.iterations", self.iterations)
        require_number("algo.rate", self.rate)
        _require_network("policy", self.policy)

    def learn(
        self,
        demos: Transitions,
        simulator: Simulator,
        seed: int,
        device: torch.device | str,
        monitor: Monitor,
    ) -> tuple[Policy, int]:
        stream = generator(seed, "learner")
        standardise = Standardiser(demos.observations, device)
        policy = Policy(self.policy, simulator.actions, standardise, stream)
        return clone(policy, demos, self.iterations, self.rate, stream, monitor), self.iterations


@dataclass(frozen=True, kw_only=True)
class NeuralAIL(Learner, GameSettings):
    """Off-policy adversarial imitation of the demonstrations as they are."""

    steps: int = 30_000
    """The budget of environment steps. Every step that learning takes counts."""
    reward: NetworkFactory = MLP
    policy: NetworkFactory = MLP

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("algo.steps", self.steps, least=2)
        _require_network("reward", self.reward)
        _require_network("policy", self.policy)

    def learn(
        self,
        demos: Transitions,
        simulator: Simulator,
        seed: int,
        device: torch.device | str,
        monitor: Monitor,
    ) -> tuple[Policy, int]:
        stream, actions = generator(seed, "learner"), simulator.actions
        warm_up = simulator.collect(lambda _: actions.random(stream), min(WARM_UP, self.steps // 2))
        standardise = Standardiser(join([demos, warm_up]).observations, device)
        new_policy = partial(Policy, self.policy, actions, standardise)

        replay = Replay(self.estimate(demos, simulator, new_policy, seed), self.steps)
        replay.add(warm_up)
        policy = new_policy(stream)
        game = Game(Discriminator(self.reward, policy, stream), policy, replay, self, stream)

        explore = partial(policy.explore, stream=stream)
        rounds = math.ceil((self.steps - simulator.steps) / ROUND)
        for done in monitor.loop("game", rounds, simulator=simulator, **game.state()):
            replay.add(simulator.collect(explore, min(ROUND, self.steps - simulator.steps)))
            game.anneal(done / rounds)
            figures = game.improve_reward() | game.improve_policy()
            if monitor.due(done + 1, rounds):
                monitor.scalars(simulator.steps, figures)
        return policy, rounds

    def estimate(
        self,
        demos: Transitions,
        simulator: Simulator,
        new_policy: NewPolicy,
        seed: int,
    ) -> Transitions:
        """The expert's side of the game."""
        return demos


@dataclass(frozen=True, kw_only=True)
class NeuralTAIL(NeuralAIL):
    """`NeuralAIL` on the replay estimate of the expert's occupancy."""

    rollout_share: float = 0.2
    """The most of `steps` that the clones' roll-outs may take."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("algo.rollout_share", self.rollout_share, most=0.4)

    def estimate(
        self,
        demos: Transitions,
        simulator: Simulator,
        new_policy: NewPolicy,
        seed: int,
    ) -> Transitions:
        budget = int(self.rollout_share * self.steps)
        return replay_estimate(demos, simulator, budget, new_policy, generator(seed, "estimator"))


def _require_network(name: str, factory: NetworkFactory | None) -> None:
    require(
        callable(factory),
        f"algo.{name} must be a network, since there is no table: use {name}=mlp or {name}=linear",
    )
    require_factory(f"algo.{name}", factory)
