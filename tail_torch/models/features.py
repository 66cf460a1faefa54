"""What a network sees of a tabular state."""

import math

import torch
from torch import Tensor

from tail_torch.errors import require, require_count
from tail_torch.tabular.space import Space

MAX_ONE_HOT = 2000


def require_octaves(octaves: int) -> None:
    require_count("octaves", octaves, least=0, most=20)


def encode_states(space: Space, octaves: int) -> list[Tensor]:
    """The network's input [S, F'] for each seed: the task's features, or else one-hot rows."""
    if space.features is not None:
        return [_encode(features, octaves) for features in space.features]
    require(
        space.states <= MAX_ONE_HOT,
        f"a network needs the task's features: one-hot inputs serve up to {MAX_ONE_HOT:,} states, "
        f"not {space.states:,}. Give the MDP features, or use reward=tabular policy=tabular",
    )
    return [torch.eye(space.states, dtype=space.dtype, device=space.device)] * space.batch


def _encode(features: Tensor, octaves: int) -> Tensor:
    """Each feature u, scaled to [0, 1]; then sin and cos of 2π·2^k·u for k below `octaves`.

    A small network of raw coordinates is slow to tell neighbouring states apart. Features that
    are only on or off need no such help.
    """
    low, high = features.aminmax(dim=0)
    scaled = (features - low) / (high - low).where(high > low, 1)
    graded = scaled[:, (scaled.frac() > 0).any(0)]
    angles = [graded * (2 * math.pi * 2**octave) for octave in range(octaves)]
    return torch.cat([scaled, *map(torch.sin, angles), *map(torch.cos, angles)], dim=1)
