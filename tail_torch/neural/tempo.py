"""How quickly a task moves, and the settings that follow from it.

Where one step changes little, a single action hardly shows in what comes after. The critic must
then look further ahead, and exploration must keep its direction for several steps.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tail_torch.neural.steps import Steps

MOST_AHEAD = 10


class Tempo(NamedTuple):
    steps: Tensor
    """[B] T, the steps in which the expert moves a typical number by that number's spread."""

    @classmethod
    def of(cls, expert: Steps) -> "Tempo":
        """T = the median over the numbers that vary of spread / root-mean-square change."""
        counted = (expert.demonstrated * (1 - expert.ended)).double()[..., None]
        shares = counted / counted.sum(1, True).clamp_min(1)
        mean = (expert.observations * shares).sum(1, True)
        variance = ((expert.observations - mean).square() * shares).sum(1)
        change = ((expert.successors - expert.observations).square() * shares).sum(1)
        ratios = (variance / change).where((variance > 1e-12) & (change > 0), torch.nan)
        return cls(ratios.nanmedian(1).values.nan_to_num(1).sqrt().clamp_max(MOST_AHEAD).float())

    def lookahead(self, least: int, progress: float = 0) -> Tensor:
        """[B] 2T steps at first, and `least` in the end.

        Far targets spread news quickly, but they are those of an older and noisier policy.
        """
        first = (2 * self.steps).clamp(least, MOST_AHEAD)
        return (first * (least / first) ** progress).round().long()

    def sway(self) -> Tensor:
        """[B] 1 / T, up to 1: how much one action can change a value."""
        return 1 / self.steps.clamp_min(1)

    def action_weight(self) -> Tensor:
        """[B] 2 / T², up to 1. Actions that change little need not be the expert's."""
        return (2 / self.steps.square()).clamp_max(1)

    def persistent(self, noise: Tensor) -> Tensor:
        """White `noise` [B, N, K], at the same spread, with neighbours correlated by 1 − 2 / T."""
        kept = (1 - 2 / self.steps).clamp_min(0)[:, None, None]
        times = torch.arange(noise.shape[1], device=noise.device)
        weights = (kept ** (times[:, None] - times).abs()).tril()
        return (weights / weights.norm(dim=2, keepdim=True)) @ noise
