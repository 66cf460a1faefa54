"""Tables and grid policies as RGB images [rows, columns, 3], for TensorBoard."""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor
from torch.nn import functional

from tail_torch.envs.gridworld import FREE

LARGEST = 400, 800
RED, BLUE = (178, 24, 43), (33, 102, 172)
GRID_COLOURS = [(255, 255, 255), (70, 70, 70), RED, (26, 152, 80)]  # By the cell's code.
CAPTION_HEIGHT = 84


def table_picture(table: Tensor) -> np.ndarray:
    """[H, S, A] with a row for each step and A columns for each state: blue above 0, red below."""
    values = table.detach().flatten(1).to("cpu", torch.float32)
    size = [min(pair) for pair in zip(values.shape, LARGEST, strict=True)]
    pooled = functional.adaptive_avg_pool2d(values[None], (size[0], size[1]))[0].numpy()[..., None]
    full = _full_shade(pooled)
    picture = 255 + _shades(pooled, full) * (np.where(pooled > 0, BLUE, RED) - 255)
    for axis, largest in enumerate(LARGEST):
        picture = picture.repeat(largest // size[axis], axis)
    horizon, states, actions = table.shape
    axes = f"down: {horizon} steps; across: {states} states x {actions} actions"
    negative = f"; red: -{full:.2g} or less" if pooled.min() < -1e-3 * full else ""
    return _captioned(picture, f"{axes}\nwhite: 0; blue: {full:.2g} or more{negative}")


def visits_picture(grid: np.ndarray, occupancy: Tensor) -> np.ndarray:
    """The map, with each move as dark as it is taken often."""
    visits = occupancy.sum(0).numpy(force=True) * (grid == FREE).reshape(-1, 1)
    full = _full_shade(visits)
    caption = f"moves, summed over the steps\nblue: {full:.2g} or more an episode"
    return _captioned(grid_picture(grid, _shades(visits.clip(0), full)), caption)


def grid_picture(grid: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The map, with an arrow for each of `moves` [S, 4], which go from 0 to 1, as dark as that."""
    side = max(600 // len(grid), 7)
    down, across = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    up = (np.abs(down) < 0.75) & (np.abs(across) < (down + 0.75) / 3.5)
    arrows = np.stack([np.rot90(up, -turns) for turns in range(4)]).astype(np.float32)
    ink = np.tensordot(moves.reshape(*grid.shape, 4).astype(np.float32), arrows, 1).clip(max=1)
    ink *= (grid == FREE)[..., None, None]
    ground = np.array(GRID_COLOURS, np.float32)[grid][:, :, None, None]
    tiles = (ground + ink[..., None] * (np.array(BLUE, np.float32) - ground)).astype(np.uint8)
    return tiles.transpose(0, 2, 1, 3, 4).reshape(len(grid) * side, -1, 3)


def _full_shade(values: np.ndarray) -> float:
    """The size from which a value gets the full colour: the largest tenth do."""
    sizes = np.abs(values)
    visible = sizes[sizes > 1e-3 * sizes.max()]
    return float(np.quantile(visible, 0.9)) if visible.size else 1


def _shades(values: np.ndarray, full: float) -> np.ndarray:
    """From 0 to 1. The square root lets small occupancies show."""
    return np.sqrt(np.abs(values) / full).clip(max=1)


def _captioned(picture: np.ndarray, caption: str) -> np.ndarray:
    framed = ImageOps.expand(Image.fromarray(picture.astype(np.uint8)), 2, "grey")
    image = Image.new(
        "RGB", (max(framed.width, LARGEST[1]), framed.height + CAPTION_HEIGHT), "white"
    )
    image.paste(framed, (0, CAPTION_HEIGHT))
    # TensorBoard shrinks a picture to a third without smoothing, which breaks up thin strokes.
    ImageDraw.Draw(image).text((2, 2), caption, "black", font_size=32, stroke_width=0.6)
    return np.asarray(image)
