"""The neural learners. Each adversarial one is a choice of parts on the one loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from tail_torch.envs.gym.stepping import Env
from tail_torch.errors import require_number
from tail_torch.io.episodes import Episodes
from tail_torch.models.networks import NetworkFactory, SmoothMLP, WideMLP
from tail_torch.monitor import Monitor
from tail_torch.neural.actions import Amounts
from tail_torch.neural.cloning import clone
from tail_torch.neural.collector import Behaviour
from tail_torch.neural.demonstrations import Demonstrations
from tail_torch.neural.discriminators import Discriminator
from tail_torch.neural.estimator import replay_estimate
from tail_torch.neural.loop import acting, play
from tail_torch.neural.model import Imagination, Model
from tail_torch.neural.noise import Noise
from tail_torch.neural.observations import Scaling
from tail_torch.neural.players import Players
from tail_torch.neural.policy import NetworkPolicy
from tail_torch.neural.replay import Replay
from tail_torch.neural.rewards import NetworkReward, tabulated
from tail_torch.neural.settings import Settings, check_fields
from tail_torch.neural.stacked import Stacked
from tail_torch.neural.steps import Steps
from tail_torch.neural.task import VectorTask
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.sealing import sealed
from tail_torch.simulator import Simulator

CLONING_RATE = 3e-3
RANDOM_EPISODE = 25
"""The warm-up's episodes are this short, so that it meets many starts."""


@dataclass(frozen=True, kw_only=True)
class NeuralLearner:
    """What all share: the short way to fit, and how a policy is made."""

    policy: NetworkFactory = SmoothMLP

    needs_table: ClassVar = False
    transitions: ClassVar = "simulator"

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
    jitter: float = 0.1
    """The noise on the demonstrated observations, in units of their spread."""
    transitions: ClassVar = "demos"

    def __post_init__(self) -> None:
        check_fields(self)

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
class NeuralAIL(Settings, NeuralLearner):
    """Off-policy adversarial imitation of the demonstrations as they are."""

    def learn(
        self, demos: Demonstrations, simulator: Simulator[Steps], streams: Streams, monitor: Monitor
    ) -> Result:
        actions, chance = demos.actions, streams.child("warm-up").generators
        at_random = Behaviour(
            lambda *_: np.array([actions.random(stream) for stream in chance]),
            [RANDOM_EPISODE] * len(chance),
        )
        warm_up = simulator.rollout(at_random, min(self.warm_up, self.steps // 2))
        scaling = Scaling.of(demos.steps.observations, demos.weights, warm_up.observations)
        shown, own = scaling.steps(demos.steps), scaling.steps(warm_up)

        @cache
        def cloned() -> Stacked:
            network, _ = self._new_policy(demos, scaling, streams)
            training = self.cloning_updates, CLONING_RATE, self.jitter_for(actions)
            clone(network, actions, shown, *training, streams.child("cloning"), monitor)
            return network

        policy, snapshot = self._new_policy(demos, scaling, streams)
        # A cloned softmax would be too sure of itself to explore.
        if self.actions and self.anchor and isinstance(actions, Amounts):
            policy.load_state_dict(cloned().state_dict())

        def roll_out_clone(count: int) -> Steps:
            greedy = acting(cloned(), scaling, actions)
            reach = (shown.times.amax(1) + 1).tolist()  # Later steps have nothing to estimate.
            return scaling.steps(simulator.rollout(Behaviour(greedy, reach), count))

        expert = self.expert_side(shown, demos.weights, roll_out_clone)
        replay = Replay(*expert, self.steps, Noise(streams.child("noise")))
        replay.add(own)
        imagination = self.imagination(own, streams.child("model"))
        players = Players(self, actions, policy, replay, imagination, streams)
        rounds = play(players, simulator, scaling, snapshot, monitor)

        learned, reward, files = snapshot(), None, dict[str, Callable[[Path], None]]()
        if isinstance(scorer := players.reward.discriminator, Discriminator):
            networks = scorer.network.unstacked()
            reward = NetworkReward(learned, networks, tabulated(self.form), scorer.spreads)
            files["reward.npz"] = reward.save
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
        count = int(self.rollout_share * self.steps) if self.actions and self.anchor else 0
        return replay_estimate(demos, weights, roll_out_clone(count)) if count else (demos, weights)


@dataclass(frozen=True, kw_only=True)
class NeuralMBTAIL(NeuralTAIL):
    """`NeuralTAIL`, with part of each of the critic's batches imagined in a learned model."""

    steps: int = 25_000
    batch: int = 160
    updates: int = 80
    model: NetworkFactory = WideMLP
    imagined_share: float = 0.3
    model_updates: int = 40
    model_rate: float = 2e-3

    def imagination(self, sample: Steps, streams: Streams) -> Imagination:
        model = Model(self.model, sample, streams)
        return Imagination(model, self.imagined_share, self.model_updates, self.model_rate)
