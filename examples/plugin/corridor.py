"""A new environment: a corridor of rooms, each with one door that leads on."""

from dataclasses import dataclass

import numpy as np

from tail_torch import MDP
from tail_torch.errors import require_count


@dataclass(frozen=True)
class Corridor:
    """The wrong door leads back to the first room, and the last room pays 1 a step."""

    rooms: int = 5
    horizon: int = 8

    def __post_init__(self) -> None:
        require_count("rooms", self.rooms, most=1000)

    def draw(self, stream: np.random.Generator) -> MDP:
        rooms = np.arange(self.rooms)
        successor = np.zeros((self.rooms, 2), int)
        successor[rooms, stream.integers(2, size=self.rooms)] = np.minimum(rooms + 1, rooms[-1])
        start = np.full(self.rooms, 1 / self.rooms)
        # With rewards and no expert, the expert is the optimal policy.
        return MDP(np.eye(self.rooms)[successor], start, self.horizon, rewards=rooms == rooms[-1])
