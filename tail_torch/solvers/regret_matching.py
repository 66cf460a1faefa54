"""Predictive regret matching⁺ (Farina, Kroer and Sandholm), with alternating updates."""

from dataclasses import dataclass

from torch import Tensor, nn

from tail_torch.game import Game
from tail_torch.monitor import Monitor
from tail_torch.optim import BoxRegretMatching, SimplexRegretMatching
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.solvers.referee import Referee, Solver
from tail_torch.solvers.stages import narrow, stages
from tail_torch.tabular.recursions import Backup
from tail_torch.tabular.space import select_seeds


@dataclass(frozen=True)
class RegretMatching(Solver):
    """Each coordinate of w and each cell of π is a learner of its own, with no step size."""

    iterations: int = 1000
    tolerance: float = 1e-4

    def __call__(self, game: Game, streams: Streams, monitor: Monitor) -> Result:
        ascent = BoxRegretMatching([nn.Parameter(game.space.zeros())], maximize=True)
        descent = SimplexRegretMatching([nn.Parameter(game.space.table(game.start))])
        referee = Referee(game, monitor, self, power=2, keep_best=True)
        occupancy = game.occupancy(game.start)
        referee.consider(occupancy)  # An anchor can be the solution already.
        for stage, seeds in stages(referee):
            game, reward, policy = stage.game, narrow(ascent, seeds), narrow(descent, seeds)
            occupancy = select_seeds(occupancy, seeds)
            for _ in stage.rounds(
                occupancy=occupancy, reward=reward, policy=policy, ascent=ascent, descent=descent
            ):
                objective = game.objective(reward, occupancy)
                ascent.zero_grad()
                objective.sum().backward()
                ascent.step()
                game.backward(reward.detach(), _improving(policy, descent))
                occupancy.copy_(game.occupancy(policy.detach()))
                stage.record(reward, occupancy, objective)
        return referee.result()


def _improving(policy: Tensor, optimizer: SimplexRegretMatching) -> Backup:
    """The backup that updates a step's policy first, so that earlier steps see the new one.

    A cell's gain is Q: −∇f without the chance of reaching the cell, which may be zero.
    """
    plays, regrets = policy.detach().unbind(1), optimizer.regrets(policy).unbind(1)
    return lambda step, q: (optimizer.update_part(plays[step], regrets[step], q) * q).sum(-1, True)
