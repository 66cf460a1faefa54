"""Choices and amounts behind one interface.

Inside the learners an action is a vector of `width` numbers: one-hot, or scaled to [−1, 1]. An
`output` is what the policy's network returns for an observation, also of `width` numbers.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tail_torch.envs.gym.numbering import Numbering
from tail_torch.envs.gym.spaces import Flat, Space
from tail_torch.errors import require

MOST_CHOICES, MOST_LEVELS = 4096, 32
"""A finite space with more elements is steered like a box, and rounded."""
WIDEST_BOX = 1e9
REACH = 1.2
"""The mean action is this × tanh, clipped, so that it can lie on the bounds."""


class Choices:
    """A softmax over the elements of a small finite space."""

    def __init__(self, space: Space):
        self.flat = Numbering(space, MOST_CHOICES)
        self._rows = np.array(list(self.flat.rows()), float)
        self.width = self.flat.size

    def valid(self, rows: np.ndarray) -> np.ndarray:
        """[N] for actions as rows of numbers [N, W]."""
        return (rows == rows.round().clip(self.flat.low, self.flat.high)).all(-1)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return self._one_hot(self.flat.places(rows))

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """The rows of numbers of the actions that are nearest to `encoded`."""
        return self._rows[encoded.argmax(-1)]

    def greedy(self, output: Tensor) -> Tensor:
        return torch.zeros_like(output).scatter_(-1, output.argmax(-1, True), 1)

    def draw(self, output: Tensor, noise: Tensor) -> Tensor:
        """From the softmax, by Gumbel's trick on standard normal `noise`."""
        return self.greedy(output - torch.special.log_ndtr(noise).neg().log())

    def random(self, stream: np.random.Generator) -> np.ndarray:
        return self._one_hot(stream.integers(self.width, size=1))[0]

    def cloning_loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        """[..., N, K] → [...]"""
        return -(output.log_softmax(-1) * encoded).sum(-1).mean(-1)

    def log_density(self, output: Tensor, encoded: Tensor, spread: Tensor) -> Tensor:
        """log π(a|s), relative to uniform."""
        return (output.log_softmax(-1) * encoded).sum(-1) + math.log(self.width)

    def _one_hot(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers[:, None] == np.arange(self.width)).astype(np.float32)


class Amounts:
    """A mean action, and Gaussian noise around it."""

    def __init__(self, space: Space):
        self.flat = flat = Flat(space)
        self.width = flat.width
        require(
            (np.abs([flat.low, flat.high]) < WIDEST_BOX).all(),
            f"the neural learners scale actions by their bounds, and {space} has none of use: "
            "wrap the task so that its action space has the range that matters",
        )
        self._centre, self._radius = (flat.high + flat.low) / 2, (flat.high - flat.low) / 2

    def valid(self, rows: np.ndarray) -> np.ndarray:
        return np.isfinite(rows).all(-1)

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self._centre) / np.where(self._radius > 0, self._radius, 1)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """Clips: recorders often store an action as it was before the environment clipped it."""
        # Through float32, so that actions read from text round as recorded ones do.
        return self.scaled(rows.astype(np.float32)).clip(-1, 1).astype(np.float32)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        rows = self._centre + encoded * self._radius
        return np.where(self.flat.whole, rows.round(), rows).clip(self.flat.low, self.flat.high)

    def greedy(self, output: Tensor) -> Tensor:
        """The gradient passes the clip, so that an action on a bound can come back."""
        wide = REACH * output.tanh()
        return (
            wide + (wide.clamp(-1, 1) - wide).detach() if wide.requires_grad else wide.clamp(-1, 1)
        )

    def draw(self, output: Tensor, noise: Tensor) -> Tensor:
        return (self.greedy(output) + noise).clamp(-1, 1)

    def random(self, stream: np.random.Generator) -> np.ndarray:
        return stream.uniform(-1, 1, self.width).astype(np.float32)

    def cloning_loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        return functional.mse_loss(self.greedy(output), encoded, reduction="none").mean((-1, -2))

    def log_density(self, output: Tensor, encoded: Tensor, spread: Tensor) -> Tensor:
        deviations = (encoded - self.greedy(output)) / spread
        return ((math.sqrt(2 / math.pi) / spread).log() - deviations.square() / 2).sum(-1)


Actions = Choices | Amounts


def actions_of(space: Space) -> Actions:
    flat = Flat(space)
    # Whole amounts have an order, which a long list of choices would throw away.
    most = MOST_CHOICES if flat.coded.any() else MOST_LEVELS
    few = flat.whole.all() and math.prod((flat.high - flat.low + 1).tolist()) <= most
    require(
        few or flat.width > 1 or not flat.coded.all(),
        f"the neural learners take up to {MOST_CHOICES} actions that have no order, not {space}",
    )
    return Choices(space) if few else Amounts(space)
