"""Optimizers that keep their parameters in a box or on simplices."""

from tail_torch.optim.projected import (
    BoxGradient,
    ExponentiatedGradient,
    ProjectedGradient,
    ProjectedOptimizer,
    SimplexGradient,
)
from tail_torch.optim.regret import BoxRegretMatching, SimplexRegretMatching

__all__ = [
    "BoxGradient",
    "BoxRegretMatching",
    "ExponentiatedGradient",
    "ProjectedGradient",
    "ProjectedOptimizer",
    "SimplexGradient",
    "SimplexRegretMatching",
]
