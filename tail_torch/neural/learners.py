"""The neural learners. Each adversarial one is a choice of parts on the one loop."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from tail_torch.envs.gym.stepping import Env
from tail_torch.errors import require, require_choice, require_count, require_number
from tail_torch.io.episodes import Episodes
from tail_torch.models.networks import MLP, NetworkFactory, require_factory
from tail_torch.monitor import Monitor
from tail_torch.neural import losses
from tail_torch.neural.cloning import clone
from tail_torch.neural.collector import Behaviour
from tail_torch.neural.demonstrations import Demonstrations
from tail_torch.neural.discriminators import Blueprint, Discriminator
from tail_torch.neural.estimator import replay_estimate
from tail_torch.neural.loop import behaviour, play
from tail_torch.neural.model import Imagination, Model
from tail_torch.neural.observations import Scaling
from tail_torch.neural.players import Players, X
from tail_torch.neural.policy import NetworkPolicy
from tail_torch.neural.replay import Replay
from tail_torch.neural.rewards import NetworkReward, tabulated
from tail_torch.neural.stacked import Stacked
from tail_torch.neural.steps import Steps
from tail_torch.neural.task import VectorTask
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.sealing import sealed
from tail_torch.simulator import Simulator

CLONING_RATE = 3e-3


@dataclass(frozen=True, kw_only=True)
class NeuralLearner:
    policy: NetworkFactory = MLP
    jitter: float = 0.1
    """The noise on demonstrated observations that are cloned, in units of their spread."""

    needs_table: ClassVar = False
    transitions: ClassVar = "simulator"

    def __post_init__(self) -> None:
        _require_network("policy", self.policy)
        require_number("algo.jitter", self.jitter)

    def learn(
        self, demos: Demonstrations, simulator: Any, streams: Streams, monitor: Monitor
    ) -> Result:
        raise NotImplementedError

    def fit(
        self,
        env: Env,
        episodes: Episodes,
        *,
        length: int | None = None,
        stride: int = 1,
        seed: int = 0,
        device: torch.device | str = "cpu",
    ) -> NetworkPolicy:
        """`tail_torch.fit` for one seed in an environment that is at hand, without any scores.

        It imitates every `stride`th of the first `length` transitions of each episode.
        """
        task = VectorTask(lambda: env, [seed], device)
        demos = task.encode(episodes).thinned(length=length, stride=stride)
        lesson = task.lesson(demos, self, Monitor(), None, 0)
        monitor = sealed(lesson.monitor, Monitor)
        return self.learn(lesson.demos, lesson.access, task.streams("learner"), monitor).policy

    def _new_policy(
        self, demos: Demonstrations, scaling: Scaling, streams: Streams
    ) -> tuple[Stacked, Callable[[], NetworkPolicy]]:
        """The networks to train, and what takes a snapshot of them for the user."""
        policy = Stacked(
            self.policy, demos.observed.width, demos.actions.width, streams.child("policy")
        )
        scalings = [scaling.of_seed(run) for run in range(len(streams.seeds))]
        return policy, lambda: NetworkPolicy(
            streams.seeds, demos.observed, demos.actions, scalings, policy.unstacked()
        )


@dataclass(frozen=True, kw_only=True)
class NeuralBC(NeuralLearner):
    """Behavioural cloning. It takes no environment steps."""

    iterations: int = 2000
    rate: float = CLONING_RATE
    transitions: ClassVar = "demos"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("algo.iterations", self.iterations)
        require_number("algo.rate", self.rate)

    def learn(
        self, demos: Demonstrations, simulator: None, streams: Streams, monitor: Monitor
    ) -> Result:
        scaling = Scaling.of(demos.steps.observations, demos.weights)
        policy, snapshot = self._new_policy(demos, scaling, streams)
        shown, cloning = scaling.steps(demos.steps), streams.child("cloning")
        clone(
            policy, demos.actions, shown, self.iterations, self.rate, self.jitter, cloning, monitor
        )
        return Result(snapshot(), self.iterations)


@dataclass(frozen=True, kw_only=True)
class NeuralAIL(NeuralLearner):
    """Off-policy adversarial imitation of the demonstrations as they are."""

    steps: int = 30_000
    """The budget of environment steps. Every step that learning takes counts."""
    actions: bool = True
    """Whether it sees the expert's actions. If not, a step is judged by where it led."""

    reward: NetworkFactory = MLP
    discriminator: Callable[[Blueprint], nn.Module] = Discriminator
    loss: losses.Loss | None = losses.bounded_difference
    form: losses.Form = losses.bounded
    absorbing: bool = True
    """Whether an ending enters a state with a reward of its own. If not, rewards stop there."""
    penalty: float = 1.0
    """The weight of the gradient penalty."""
    reward_rate: float = 7e-4
    reward_updates: int = 4

    critic: NetworkFactory = MLP
    critics: int = 2
    discount: float = 0.98
    lookahead: int = 3
    """The steps of reward in each of the critic's targets."""
    optimism: float = 0.0
    """The weight of the policy's value in the critic's loss, which it then overrates."""
    expert_share: float = 0.125
    """Of each of the critic's batches, so that it learns where the policy has not yet been."""

    temperature: float = 0.08
    """For choices: the price of the policy's KL divergence from uniform."""
    exploration: float = 0.2
    """For amounts: the spread of the noise on actions scaled to [−1, 1]."""
    anchor: float = 1.0
    """The weight of the policy's cloning loss."""
    rate: float = 1e-3
    updates: int = 40
    """Of the critic in each round; the policy gets half as many."""
    batch: int = 128
    warm_up: int = 200
    """Random steps, which start the replay and help to scale the observations."""
    cloning_updates: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "reward", "critic":
            _require_network(name, getattr(self, name))
        for field in fields(self):
            name, value = f"algo.{field.name}", getattr(self, field.name)
            if field.type is float:
                require_number(name, value, most=1 if field.name.endswith("share") else np.inf)
            elif field.type is int:
                least = {"steps": 2, "cloning_updates": 0}.get(field.name, 1)
                require_count(name, value, least, most=np.inf if field.name == "steps" else 100_000)
            elif field.type is bool:
                require_choice(name, value, (True, False))
        for name in "discriminator", "form", *["loss"] * (self.loss is not None):
            require(
                callable(getattr(self, name)),
                f"algo.{name} must be a function: give its _target_ with _partial_: true",
            )
        require(self.discount < 1, f"algo.discount must be below 1, not {self.discount}")

    def learn(
        self, demos: Demonstrations, simulator: Simulator[Steps], streams: Streams, monitor: Monitor
    ) -> Result:
        actions, chance = demos.actions, streams.child("warm-up").generators
        at_random = Behaviour(lambda *_: np.array([actions.random(stream) for stream in chance]))
        warm_up = simulator.rollout(at_random, min(self.warm_up, self.steps // 2))
        scaling = Scaling.of(demos.steps.observations, demos.weights, warm_up.observations)
        shown, own = scaling.steps(demos.steps), scaling.steps(warm_up)

        policy, snapshot = self._new_policy(demos, scaling, streams)
        if self.actions:
            cloning = streams.child("cloning")
            clone(
                policy,
                actions,
                shown,
                self.cloning_updates,
                CLONING_RATE,
                X.get("cjit", self.jitter),
                cloning,
                monitor,
            )

        def roll_out_clone(count: int) -> Steps:
            greedy = behaviour(policy, scaling, actions)
            reach = (shown.times.amax(1) + 1).tolist()  # Later steps have nothing to estimate.
            return scaling.steps(simulator.rollout(greedy._replace(lengths=reach), count))

        replay = Replay(*self.expert_side(shown, demos.weights, roll_out_clone), self.steps)
        replay.add(own)
        imagination = self.imagination(own, streams.child("model"))
        players = Players(self, demos, policy, replay, imagination, streams)
        rounds = play(players, simulator, scaling, snapshot, monitor)

        learned, reward, files = snapshot(), None, {}
        if isinstance(players.discriminator, Discriminator):
            networks = players.discriminator.network.unstacked()
            reward = NetworkReward(learned, networks, tabulated(self.form), self.actions)
        if imagination is not None:
            files["model.npz"] = imagination.model.save
        return Result(learned, rounds, steps=simulator.spent, reward=reward, files=files)

    def expert_side(
        self, demos: Steps, weights: Tensor, roll_out_clone: Callable[[int], Steps]
    ) -> tuple[Steps, Tensor]:
        """The steps that stand for the expert's occupancy, and their masses [B, R]."""
        return demos, weights

    def imagination(self, sample: Steps, streams: Streams) -> Imagination | None:
        """A source of the critic's batches beside the replay."""
        return None


@dataclass(frozen=True, kw_only=True)
class NeuralTAIL(NeuralAIL):
    """`NeuralAIL` on the replay estimate of the expert's occupancy."""

    rollout_share: float = 0.02
    """Of `steps`, for the clone's roll-outs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("algo.rollout_share", self.rollout_share, most=0.4)

    def expert_side(
        self, demos: Steps, weights: Tensor, roll_out_clone: Callable[[int], Steps]
    ) -> tuple[Steps, Tensor]:
        count = int(self.rollout_share * self.steps) * self.actions
        return replay_estimate(demos, weights, roll_out_clone(count)) if count else (demos, weights)


@dataclass(frozen=True, kw_only=True)
class NeuralMBTAIL(NeuralTAIL):
    """`NeuralTAIL`, with part of each of the critic's batches imagined in a learned model."""

    steps: int = 25_000
    model: NetworkFactory = MLP
    imagined_share: float = 0.5
    model_updates: int = 40
    model_rate: float = 2e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_network("model", self.model)

    def imagination(self, sample: Steps, streams: Streams) -> Imagination:
        model = Model(self.model, sample, streams)
        return Imagination(model, self.imagined_share, self.model_updates, self.model_rate)


def _require_network(name: str, factory: NetworkFactory | None) -> None:
    require(
        factory is not None,
        f"algo.{name} must be a network, since there is no table: use {name}=mlp or {name}=linear",
    )
    require_factory(f"algo.{name}", factory)
