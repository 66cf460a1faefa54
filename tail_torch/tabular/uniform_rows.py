"""Sparse transitions in which some pairs lead to every state alike."""

from torch import Tensor

from tail_torch.tabular.dynamics import Transitions
from tail_torch.tabular.space import flatten, select_seeds


class WithUniformRows(Transitions):
    """Those rows are one rank-one term beside the `listed` ones, so the matrix stays sparse."""

    def __init__(self, listed: Transitions, uniform: Tensor):
        """`uniform` [B, 1 or H, S, A] marks the pairs, which `listed` leaves empty."""
        space = listed.space
        super().__init__(space, listed.steps, (-1,), listed.probabilities)
        self._listed, self._uniform = listed, uniform
        spread = flatten(uniform).to(space.dtype) / space.states
        self._spread = spread.view(self.steps, space.batch, -1).unbind()

    def add_expectation(self, step: int, q: Tensor, value: Tensor, discount: float = 1) -> None:
        self._listed.add_expectation(step, q, value, discount)
        spread = self._spread[step % self.steps]
        q.view_as(spread).addcmul_(spread, value.sum(1), value=discount)

    def push(self, step: int, occupancy: Tensor) -> Tensor:
        spread = self._spread[step % self.steps]
        everywhere = (occupancy.view_as(spread) * spread).sum(1).view(-1, 1, 1)
        return self._listed.push(step, occupancy).add_(everywhere)

    def gradient(self, occupancy: Tensor, value: Tensor) -> Tensor:
        return self._listed.gradient(occupancy, value)

    def entries(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        raise NotImplementedError("listing uniform rows would make them dense: split them off")

    def select(self, seeds: Tensor) -> Transitions:
        return WithUniformRows(self._listed.select(seeds), select_seeds(self._uniform, seeds))

    def split_off_uniform_rows(self) -> tuple[Transitions, Tensor]:
        return self._listed, self._uniform
