"""Tables and grid policies as RGB images [rows, columns, 3], for TensorBoard."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tail_torch.envs.gridworld import FREE

LARGEST = 400, 800
RED, BLUE = (178, 24, 43), (33, 102, 172)
GRID_COLOURS = [(255, 255, 255), (70, 70, 70), RED, (26, 152, 80)]  # By the cell's code.


def table_picture(table: Tensor) -> np.ndarray:
    """[H, S, A] with a row for each step and A columns for each state: blue above 0, red below.

    Shades go by the square root, so that small occupancies show.
    """
    values = table.detach().flatten(1).to("cpu", torch.float32)
    size = [min(pair) for pair in zip(values.shape, LARGEST, strict=True)]
    values = functional.adaptive_avg_pool2d(values[None], size)[0]  # type: ignore[arg-type]
    scaled = (values / values.abs().max().clamp_min(1e-30)).numpy()[..., None]
    picture = 255 + np.sqrt(np.abs(scaled)) * (np.where(scaled > 0, BLUE, RED) - 255)
    for axis, largest in enumerate(LARGEST):
        picture = picture.repeat(largest // size[axis], axis)
    return picture.astype(np.uint8)


def grid_picture(grid: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The map, with an arrow for each of `moves` [S, 4] as dark as the move is likely."""
    side = max(600 // len(grid), 7)
    down, across = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    up = (np.abs(down) < 0.75) & (np.abs(across) < (down + 0.75) / 3.5)
    arrows = np.stack([np.rot90(up, -turns) for turns in range(4)]).astype(np.float32)
    ink = np.tensordot(moves.reshape(*grid.shape, 4).astype(np.float32), arrows, 1)
    ink *= (grid == FREE)[..., None, None]
    ground = np.float32(GRID_COLOURS)[grid][:, :, None, None]  # type: ignore[index,arg-type]
    tiles = (ground + ink[..., None] * (np.array(BLUE, np.float32) - ground)).astype(np.uint8)
    return tiles.transpose(0, 2, 1, 3, 4).reshape(len(grid) * side, -1, 3)
