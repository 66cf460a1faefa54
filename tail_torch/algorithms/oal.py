"""Online apprenticeship learning: Shani, Zahavy and Mannor, arXiv 2102.06924."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import nn

from tail_torch.errors import require_count
from tail_torch.functional import objective
from tail_torch.monitor import Monitor
from tail_torch.optim.projected import BoxGradient, ExponentiatedGradient
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.simulator import Simulator
from tail_torch.tabular.exploration import FAILURE_PROBABILITY
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import backward, following, occupancy
from tail_torch.trajectories import Trajectories


@dataclass(frozen=True)
class OAL:
    """Each of K episodes updates both players once, in the model learned so far:

    π ∝ π · exp(ηQ), with Q the values of π for w + √(log(HSA/δ) / max(n, 1)), η = √(2 ln A / H²K);
    w ← clip(w + √(SA / 2K) (d̂ − d^π), 0, 1).
    """

    episodes: int = 2000
    transitions: ClassVar = "simulator"

    def __post_init__(self) -> None:
        require_count("episodes", self.episodes)

    def learn(
        self, demos: Trajectories, simulator: Simulator, streams: Streams, monitor: Monitor
    ) -> Result:
        space, target = demos.space, demos.frequencies()
        _, horizon, states, actions = space.shape
        confidence = math.log(horizon * states * actions / FAILURE_PROBABILITY)
        reward, policy = nn.Parameter(space.zeros()), nn.Parameter(space.table(space.uniform))
        reward_rate = math.sqrt(states * actions / (2 * self.episodes))
        policy_rate = math.sqrt(2 * math.log(actions) / self.episodes) / horizon
        ascent = BoxGradient([reward], reward_rate, low=0, maximize=True)
        improvement = ExponentiatedGradient([policy], policy_rate, maximize=True)
        model, visited, current = LearnedModel(space), space.zeros(), policy.detach()

        players: dict[str, Any] = {
            "reward": reward,
            "policy": policy,
            "ascent": ascent,
            "improvement": improvement,
        }
        for index in monitor.loop(
            "episodes", self.episodes, simulator=simulator, model=model, visited=visited, **players
        ):
            monitor.played(current)
            model.add(simulator.rollout(current))
            dynamics = model.dynamics()
            reached = occupancy(dynamics, current)
            visited += reached
            bonus = (confidence / model.visits.clamp_min(1)).sqrt_()
            if space.absorbing:
                bonus[:, :, -1] = 0
            policy.grad, _ = backward(dynamics, reward.detach() + bonus, following(current))
            value = objective(reward, target, reached)
            ascent.zero_grad()
            value.sum().backward()
            ascent.step()
            improvement.step()
            if monitor.due(index + 1, self.episodes):
                coverage = model.coverage()
                monitor.scalars(
                    index + 1, {"game/objective": value, "exploration/coverage": coverage}
                )
                monitor.policy("episodes", index + 1, space.normalise(visited))
        monitor.picture("reward", reward)
        average = space.normalise(visited)
        reached = occupancy(model.dynamics(), average)
        return Result(average, episodes=simulator.spent, reward=reward.detach(), occupancy=reached)
