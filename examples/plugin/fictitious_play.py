"""A new solver: each player responds to the other's average play so far."""

from dataclasses import dataclass

from tail_torch.game import Game
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.solvers import Referee, Solver


@dataclass(frozen=True)
class FictitiousPlay(Solver):
    def __call__(self, game: Game, streams: Streams, monitor: Monitor) -> Result:
        # The referee keeps the averages, and adds the certificate, logs and checkpoints.
        referee = Referee(game, monitor, self)
        for _ in referee.rounds():
            reward = (game.target - referee.mean_occupancy).sign()
            occupancy = game.occupancy(game.best_response(referee.mean_reward))
            referee.record(reward, occupancy, game.objective(reward, occupancy))
        return referee.result()
