"""Random numbers for updates: drawn ahead on the host, and read on the device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tail_torch.randomness import Streams


class Noise:
    """Each name has a tensor [B, ...] at a fixed address, which `redraw` fills anew.

    A seed's numbers depend only on the name and the round, so a checkpoint needs none of them.
    """

    def __init__(self, streams: Streams):
        self._streams, self._round = streams, 0
        self._tensors: dict[tuple[str, Any], Tensor] = {}

    def redraw(self, round: int) -> None:
        self._round = round
        for key, tensor in self._tensors.items():
            tensor.copy_(self._draw(*key, tensor.shape[1:]))

    def uniform(self, name: str, *shape: int) -> Tensor:
        return self._tensor(name, np.random.Generator.random, shape)

    def normal(self, name: str, *shape: int) -> Tensor:
        return self._tensor(name, np.random.Generator.standard_normal, shape)

    def _tensor(self, name: str, distribution: Any, shape: tuple[int, ...]) -> Tensor:
        key = f"{name} {list(shape)}", distribution
        if key not in self._tensors:
            self._tensors[key] = self._draw(*key, shape)
        return self._tensors[key]

    def _draw(self, name: str, distribution: Any, shape: tuple[int, ...] | torch.Size) -> Tensor:
        streams = self._streams.child(f"{name} in round {self._round}")
        return streams.draw(lambda stream: distribution(stream, tuple(shape), np.float32))
