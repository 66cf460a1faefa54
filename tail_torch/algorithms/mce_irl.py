"""Maximum causal entropy inverse reinforcement learning: Ziebart 2010."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from tail_torch.errors import require_count, require_number
from tail_torch.functional import objective
from tail_torch.monitor import Monitor
from tail_torch.optim.lean import Adam
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.planning import backward, occupancy, softening
from tail_torch.trajectories import Trajectories


@dataclass(frozen=True)
class MCEIRL:
    """One reward w(s,a) for all steps, fitted by Adam on Σ_h (d̂_h − d^π_h), π soft-optimal."""

    iterations: int = 300
    step_size: float = 0.1
    transitions: ClassVar = "known"

    def __post_init__(self) -> None:
        require_count("iterations", self.iterations)
        require_number("step_size", self.step_size)

    def learn(
        self, demos: Trajectories, dynamics: Dynamics, streams: Streams, monitor: Monitor
    ) -> Result:
        target = demos.frequencies().sum(1, keepdim=True)
        reward = nn.Parameter(demos.space.zeros(steps=1))
        optimizer = Adam([reward], self.step_size, maximize=True)
        for index in monitor.loop("iterations", self.iterations, reward=reward, adam=optimizer):
            policy = soft_optimal(dynamics, reward.detach())
            value = objective(reward, target, occupancy(dynamics, policy).sum(1, keepdim=True))
            optimizer.zero_grad()
            value.sum().backward()
            optimizer.step()
            if monitor.due(index + 1, self.iterations):
                monitor.scalars(index + 1, {"game/objective": value})
                monitor.policy("iterations", index + 1, policy)
        monitor.picture("reward", reward.expand(demos.space.shape))
        policy = soft_optimal(dynamics, reward.detach())
        reached = occupancy(dynamics, policy)
        return Result(policy, self.iterations, reward=reward.detach(), occupancy=reached)


def soft_optimal(dynamics: Dynamics, reward: Tensor) -> Tensor:
    """π = exp(Q − V), with V = log Σ_a exp Q."""
    return backward(dynamics, reward, softening)[0]
