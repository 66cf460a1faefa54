"""Discrete and continuous actions behind one interface.

Inside the learners an action is a vector of `width` numbers: one-hot, or a box's scaled to
[−1, 1]. An `output` is what the policy network returns, [..., outputs].
"""

import math
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tail_torch.errors import require


class DiscreteActions:
    """A softmax over the actions `start`, …, `start + count − 1`."""

    def __init__(self, count: int, start: int = 0):
        self.start, self.width, self.outputs = start, count, count
        self.description = {"count": count, "start": start}
        self.space: gymnasium.Space[Any] = gymnasium.spaces.Discrete(count, start=start)
        self.shape: tuple[int, ...] = ()
        self.rule = f"a whole number from {start} to {start + count - 1}"

    def valid(self, actions: np.ndarray) -> np.ndarray:
        return np.isin(actions.ravel(), self.start + np.arange(self.width))

    def encode(self, actions: np.ndarray) -> np.ndarray:
        return (actions.reshape(-1, 1) == self.start + np.arange(self.width)).astype(np.float32)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """The environment's action that is nearest to `encoded`."""
        return self.start + encoded.argmax(-1)

    def random(self, stream: np.random.Generator) -> np.ndarray:
        return self.encode(self.start + stream.integers(self.width, size=1))[0]

    def mean(self, output: Tensor) -> Tensor:
        return output.softmax(-1)

    def explore(self, output: np.ndarray, stream: np.random.Generator) -> np.ndarray:
        """Draw an action for one observation; in NumPy, whose calls cost less than torch's."""
        return self.encode(self.decode(output + stream.gumbel(size=self.width)))[0]

    def cloning_loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        return functional.cross_entropy(output, encoded)


class BoxActions:
    """A Gaussian squashed by tanh. The output holds the means, then the spreads."""

    def __init__(self, low: np.ndarray, high: np.ndarray):
        self.low, self.high = low, high
        self.width, self.outputs = low.size, 2 * low.size
        self.description = {"low": low, "high": high}
        self.space: gymnasium.Space[Any] = gymnasium.spaces.Box(low, high, dtype=low.dtype.type)
        self.shape = low.shape
        self.rule = "finite"

    def valid(self, actions: np.ndarray) -> np.ndarray:
        return np.isfinite(actions.reshape(-1, self.width)).all(-1)

    def encode(self, actions: np.ndarray) -> np.ndarray:
        """Clips: recorders often store an action as it was before the environment clipped it."""
        low, span = self.low.ravel(), (self.high - self.low).ravel()
        # In the task's own precision, so that actions read from text round as recorded ones do.
        taken = actions.reshape(-1, self.width).clip(low, self.high.ravel()).astype(low.dtype)
        share = (taken - low) / np.where(span > 0, span, 1)
        return (2 * share - 1).astype(np.float32)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        share = (encoded.reshape(*encoded.shape[:-1], *self.shape) + 1) / 2
        action = (self.low + share * (self.high - self.low)).astype(self.low.dtype)
        return action.clip(self.low, self.high)

    def random(self, stream: np.random.Generator) -> np.ndarray:
        return stream.uniform(-1, 1, self.width).astype(np.float32)

    def mean(self, output: Tensor) -> Tensor:
        return output[..., : self.width].tanh()

    def explore(self, output: np.ndarray, stream: np.random.Generator) -> np.ndarray:
        return self._gaussian(torch.from_numpy(output), stream)[0].tanh().numpy()

    def sample(self, output: Tensor, stream: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Differentiable draws [N, width], and their log-density relative to uniform [N]."""
        raw, log_density = self._gaussian(output, stream)
        # The density is divided by tanh′(x) = 4·sigmoid(2x)·sigmoid(−2x), and by uniform's ½.
        squash = 2 * (functional.softplus(2 * raw) - raw) - math.log(2)
        return raw.tanh(), (log_density + squash).sum(-1)

    def cloning_loss(self, output: Tensor, encoded: Tensor) -> Tensor:
        return functional.mse_loss(self.mean(output), encoded)

    def _gaussian(self, output: Tensor, stream: np.random.Generator) -> tuple[Tensor, Tensor]:
        centre, log_spread = output.chunk(2, -1)
        log_spread = log_spread.clamp(-5, 1)
        noise = stream.standard_normal(centre.shape, dtype=np.float32)
        log_density = torch.from_numpy(-(noise**2 + math.log(2 * math.pi)) / 2).to(output.device)
        raw = centre.addcmul(log_spread.exp(), torch.from_numpy(noise).to(output.device))
        return raw, log_density - log_spread


Actions = DiscreteActions | BoxActions


def actions_of(space: gymnasium.Space[Any]) -> Actions:
    if isinstance(space, gymnasium.spaces.Discrete):
        return DiscreteActions(int(space.n), int(space.start))
    require(
        isinstance(space, gymnasium.spaces.Box) and space.is_bounded(),
        f"the neural learners need Discrete or bounded Box actions, not {space}",
    )
    assert isinstance(space, gymnasium.spaces.Box)
    return BoxActions(space.low, space.high)


def described_actions(description: dict[str, Any]) -> Actions:
    return (DiscreteActions if "count" in description else BoxActions)(**description)
