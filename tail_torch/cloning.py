"""Policies cloned from counts of demonstrated actions."""

from torch import Tensor

from tail_torch.space import Space


def known_policy(space: Space, counts: Tensor) -> Tensor:
    """Action frequencies in the cells that have counts, and zero rows elsewhere."""
    policy = space.normalise(counts, fallback=counts.new_zeros(()))
    if space.absorbing:
        policy[:, :, -1] = space.uniform[:, :, -1]
    return policy
