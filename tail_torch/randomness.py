"""Explicit random streams: one for each seed and purpose, the same on every device."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor


def generator(seed: int, purpose: str) -> np.random.Generator:
    """The stream of `seed` for one purpose, independent of its streams for other purposes."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), seed])


class Streams:
    """A generator for each seed of a batch, so that no seed's draws depend on its neighbours."""

    def __init__(self, seeds: Sequence[int], purpose: str, device: torch.device | str = "cpu"):
        self.seeds, self.purpose, self.device = seeds, purpose, device
        self.generators = [generator(seed, purpose) for seed in seeds]

    def child(self, purpose: str) -> "Streams":
        return Streams(self.seeds, f"{self.purpose}/{purpose}", self.device)

    def draw(self, sample: Callable[[np.random.Generator], np.ndarray]) -> Tensor:
        """Stack one `sample` of each seed: [B, ...]."""
        draws = np.array([sample(stream) for stream in self.generators])
        return torch.from_numpy(draws).to(self.device)

    def state_dict(self) -> dict[str, Any]:
        return {"states": [stream.bit_generator.state for stream in self.generators]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for stream, saved in zip(self.generators, state["states"], strict=True):
            stream.bit_generator.state = saved
