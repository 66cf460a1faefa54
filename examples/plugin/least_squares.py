"""A new neural algorithm: the reward player's loss is a squared error."""

from torch import Tensor


def least_squares(expert: Tensor, learner: Tensor) -> Tensor:
    """Scores [seeds, N] are drawn to +1 on the expert's steps, and to −1 on the learner's."""
    return (expert - 1).square().mean(-1) + (learner + 1).square().mean(-1)
