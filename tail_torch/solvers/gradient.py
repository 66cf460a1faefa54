"""Both players follow the gradient of the objective, through the exact occupancy."""

from dataclasses import dataclass

from tail_torch.errors import require_number
from tail_torch.game import Game
from tail_torch.models.networks import NetworkFactory
from tail_torch.models.players import policy_player, reward_player
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.solvers.referee import Referee, Solver


@dataclass(frozen=True)
class Gradient(Solver):
    """Simultaneous optimistic ascent in w and descent in π; each is a table or a network."""

    iterations: int = 2000
    tolerance: float = 1e-3
    reward: NetworkFactory | None = None
    policy: NetworkFactory | None = None
    reward_rate: float | None = None
    """Left out, the step size that suits the model."""
    policy_rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("reward_rate", "policy_rate"):
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name))

    def __call__(self, game: Game, streams: Streams, monitor: Monitor) -> Result:
        reward, ascent = reward_player(game, self.reward, self.reward_rate, streams)
        policy, descent = policy_player(game, self.policy, self.policy_rate, streams)
        referee = Referee(game, monitor, self, power=1, keep_best=True)
        for _ in referee.rounds(reward=reward, policy=policy, ascent=ascent, descent=descent):
            weights, occupancy = reward(), game.occupancy(policy())
            objective = game.objective(weights, occupancy)
            ascent.zero_grad()
            descent.zero_grad()
            objective.sum().backward()
            referee.record(weights, occupancy, objective)
            ascent.step()
            descent.step()
        return referee.result()
