"""The max-min objective that every adversarial learner here plays, with tables or networks."""

from torch import Tensor

from tail_torch.numerics import inner, total

__all__ = ["inner", "objective", "total"]


def objective(reward: Tensor, expert: Tensor, learner: Tensor) -> Tensor:
    """f = ⟨w, d_expert − d_learner⟩, which the reward maximises and the policy minimises.

    The arguments are [B, ...], and the result is [B]. The two measures weigh the points at which
    `reward` was evaluated: every (h, s, a) of a table, or the samples of a batch.
    """
    return inner(reward, expert - learner)
