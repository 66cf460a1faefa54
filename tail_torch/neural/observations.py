"""What a network sees of an observation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tail_torch.envs.gym.spaces import Flat, Space
from tail_torch.errors import InputError
from tail_torch.neural.steps import Steps

MOST_CODES = 1024
"""A choice among more than this many values is taken for an amount."""
OTHERS_SHARE = 0.5
LARGEST = float(np.finfo(np.float32).max)


class Observations:
    """An observation's amounts as they are, then each of its choices one-hot: `width` in all."""

    def __init__(self, space: Space):
        self.flat = flat = Flat(space)
        counts = np.where(flat.coded, flat.high, 0) - np.where(flat.coded, flat.low, 0) + 1
        self.choices = flat.coded & (counts > 2) & (counts <= MOST_CODES)
        sizes = counts[self.choices].astype(int)
        self._places = np.flatnonzero(self.choices).repeat(sizes)
        self._codes = flat.low[self._places] + np.arange(sizes.sum())
        self._codes -= (sizes.cumsum() - sizes).repeat(sizes)
        self.width = int((~self.choices).sum() + sizes.sum())

    def valid(self, rows: np.ndarray) -> np.ndarray:
        """[N] for rows of numbers [N, W]. Amounts may leave their bounds, as in many tasks."""
        codes, low, high = (
            part[..., self.flat.coded] for part in (rows, self.flat.low, self.flat.high)
        )
        return (abs(rows) <= LARGEST).all(-1) & (codes == codes.round().clip(low, high)).all(-1)

    def encode(self, rows: np.ndarray | Sequence[Sequence[float]]) -> np.ndarray:
        """[..., W] → [..., width]"""
        numbers = np.asarray(rows, np.float64)
        if not (abs(numbers) <= LARGEST).all():
            wrong = numbers[~(abs(numbers) <= LARGEST).all(-1)][0]
            raise InputError(f"the observation {wrong} is not finite")
        if len(self._places):
            chosen = numbers[..., self._places] == self._codes
            numbers = np.concatenate([numbers[..., ~self.choices], chosen], -1)
        return numbers.astype(np.float32)


class Scaling(NamedTuple):
    """x → 2·asinh(z/2), with z = (x − shift) / scale: near z for the expert's own observations,
    and slow to grow for those far from them."""

    shift: Tensor
    """[B, 1, D]"""
    scale: Tensor

    @classmethod
    def of(cls, demonstrated: Tensor, weights: Tensor, other: Tensor | None = None) -> "Scaling":
        """By the mean and the spread of `demonstrated` [B, R, D], where `weights` [B, R] is not 0.

        A number that the expert holds nearly still would swamp the others, so the spread gets a
        share of that among `other` observations [B, N, D].
        """
        shares = weights.sign().double()[..., None] / weights.sign().sum(1)[:, None, None]
        shift = (demonstrated * shares).sum(1, True)
        variance = ((demonstrated - shift).square() * shares).sum(1, True)
        if other is not None:
            variance += OTHERS_SHARE**2 * other.var(1, correction=0, keepdim=True)
        scale = variance.sqrt()
        return cls(shift.float(), scale.where(scale > 1e-6 * shift.abs(), 1).float())

    def __call__(self, observations: Tensor) -> Tensor:
        return ((observations - self.shift) / (2 * self.scale)).asinh_().mul_(2)

    def steps(self, steps: Steps) -> Steps:
        return steps._replace(
            observations=self(steps.observations), successors=self(steps.successors)
        )

    def of_seed(self, run: int) -> "Scaling":
        """For observations [N, D] of one seed, on the CPU."""
        return Scaling(self.shift[run].cpu(), self.scale[run].cpu())
