"""A slippery grid with walls, hazards and a goal: sparse at any size."""

import math
from dataclasses import dataclass

import numpy as np

from tail_torch.errors import require_count, require_number
from tail_torch.tabular.mdp import MDP, sparse_transitions
from tail_torch.tabular.space import require_sizes

FREE, WALL, HAZARD, GOAL = range(4)
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
WALLS = 3
CELLS_A_DOOR = 10


@dataclass(frozen=True)
class Gridworld:
    """State row·size + column. Hazards and the goal absorb, and the goal pays 1 a step."""

    size: int = 15
    horizon: int | None = None
    """4 × size if left out."""
    slip: float = 0.2
    """The chance of moving sideways, half to each side."""
    hazards: float = 0.03
    """Their share of the cells."""

    def __post_init__(self) -> None:
        require_count("size", self.size, least=2)
        require_sizes(self.steps, self.size**2, len(MOVES))
        require_number("slip", self.slip, 0, 1)
        require_number("hazards", self.hazards, 0, 0.25)

    @property
    def steps(self) -> int:
        return 4 * self.size if self.horizon is None else self.horizon

    def draw(self, stream: np.random.Generator) -> MDP:
        grid = self._draw_map(stream)
        kind, cells = grid.ravel(), np.arange(grid.size)
        position = np.stack(np.divmod(cells, self.size), axis=-1)
        moved = (position[:, None] + list(MOVES.values())).clip(0, self.size - 1) @ [self.size, 1]
        stays = (kind[moved] == WALL) | (kind != FREE)[:, None]
        moved = np.where(stays, cells[:, None], moved)

        actions = np.arange(len(MOVES))[:, None]
        headings = (actions + np.array([0, 1, -1])) % len(MOVES)
        transitions = sparse_transitions(
            (cells[:, None, None], actions, moved[:, headings]),
            [1 - self.slip, self.slip / 2, self.slip / 2],
            (grid.size, len(MOVES), grid.size),
        )
        return MDP(
            transitions,
            (kind == FREE) / (kind == FREE).sum(),
            self.steps,
            rewards=kind == GOAL,
            features=position,
            feature_names=("row", "column"),
            action_names=list(MOVES),
            grid=grid,
        )

    def _draw_map(self, stream: np.random.Generator) -> np.ndarray:
        grid = np.full((self.size, self.size), FREE)
        # Walls lie on odd lines and doors on even ones, so that no wall blocks another's door.
        lines = stream.permutation(np.arange(1, self.size - 1, 2))[:WALLS]
        for number, line in enumerate(lines):
            wall = grid[:, line] if number % 2 else grid[line]
            wall[:] = WALL
            crossings = np.sort(lines[1 - number % 2 :: 2])
            for stretch in np.split(wall, crossings + 1):  # Every room is open to its neighbours.
                openings = stream.permutation(np.arange(0, len(stretch), 2))
                stretch[openings[: math.ceil(len(stretch) / CELLS_A_DOOR)]] = FREE
        free = stream.permutation(np.flatnonzero(grid == FREE))
        grid.flat[free[0]] = GOAL
        grid.flat[free[1 : 1 + round(self.hazards * grid.size)]] = HAZARD
        return grid
