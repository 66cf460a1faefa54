"""What a tabular learner returns."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Result:
    """The policy is a table; the other tensors hold a number for each seed."""

    policy: Tensor
    iterations: Tensor | None = None
    estimate_distance: Tensor | None = None
    """‖estimate − d^π‖₁, in the dynamics that the learner had."""
    duality_gap: Tensor | None = None
    """The most by which another policy could improve the game's objective."""
    converged: Tensor | None = None
    """Whether the tolerance was reached, if there was one."""
    episodes: int | None = None
