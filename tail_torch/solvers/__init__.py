"""Solvers: `solver(game, streams, monitor) -> Result`."""

from tail_torch.solvers.best_response import BestResponse, FrankWolfe, MultiplicativeWeights
from tail_torch.solvers.gradient import Gradient
from tail_torch.solvers.linear_program import LinearProgram
from tail_torch.solvers.referee import Referee, Solver
from tail_torch.solvers.regret_matching import RegretMatching

__all__ = [
    "BestResponse",
    "FrankWolfe",
    "Gradient",
    "LinearProgram",
    "MultiplicativeWeights",
    "Referee",
    "RegretMatching",
    "Solver",
]
