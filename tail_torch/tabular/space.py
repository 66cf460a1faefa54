"""The sizes of a batch of tabular problems, and the tables that live on them."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from tail_torch.errors import require, require_count, require_memory

MAX_HORIZON = 100_000
MAX_STATES = 10_000_000
MAX_ACTIONS = 10_000
MAX_ENTRIES = 2**31 - 1  # Tables are indexed by 32-bit integers.
MEMORY_ORDER = 1, 0, 3, 2  # Of a table's axes. Permuting by it twice undoes it.
TABLES_IN_USE = 24  # The most that any learner holds at once, with the allocator's waste.


def require_sizes(
    horizon: int,
    states: int,
    actions: int,
    batch: int = 1,
    width: int = 8,
    device: torch.device | str = "cpu",
) -> None:
    """Refuse sizes past the limits, or whose tables of `width`-byte numbers cannot fit."""
    require_count("horizon", horizon, most=MAX_HORIZON)
    require_count("states", states, most=MAX_STATES)
    require_count("actions", actions, most=MAX_ACTIONS)
    entries = batch * horizon * states * actions
    work = f"a run of {batch:,} seeds × {horizon:,} steps × {states:,} states × {actions:,} actions"
    require_memory(TABLES_IN_USE * entries * width, work, device)
    require(entries <= MAX_ENTRIES, f"{work} is past the limit of {MAX_ENTRIES:,} entries")


@dataclass(frozen=True)
class Space:
    """B seeds, H steps, S states and A actions.

    A *table* is a tensor [B, H, S, A]. Those made here lie in memory as [H, B, A, S], so that a
    step is one block and a maximum over actions is vectorised; elementwise torch keeps that order.
    """

    batch: int
    horizon: int
    states: int
    actions: int
    absorbing: bool = False
    """Whether the last state is the extra one that ended episodes enter. It has only action 0."""
    dtype: torch.dtype = torch.float64
    device: torch.device | str = "cpu"
    features: Tensor | None = field(default=None, compare=False, repr=False)
    """[B, S, F], each state's columns."""
    stationary: bool = True
    """Whether the task declares that its transitions are the same at every step."""
    feature_names: Sequence[str] | None = field(default=None, compare=False, repr=False)
    check: InitVar[bool] = True

    def __post_init__(self, check: bool) -> None:
        if check:
            require_sizes(*self.shape[1:], self.batch, self.dtype.itemsize, self.device)

    def select(self, seeds: Tensor) -> "Space":
        """The space of the seeds at these places. Its memory was allowed for with the batch's."""
        features = None if self.features is None else self.features[seeds]
        return replace(self, batch=len(seeds), features=features, check=False)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.horizon, self.states, self.actions

    @property
    def own_states(self) -> int:
        """The number of states without the absorbing one."""
        return self.states - self.absorbing

    def empty(self, steps: int | None = None) -> Tensor:
        """A table, or one with another number of `steps`: 1 for what all steps share."""
        size = self.batch, steps or self.horizon, self.states, self.actions
        return torch.empty_permuted(size, MEMORY_ORDER, dtype=self.dtype, device=self.device)

    def zeros(self, steps: int | None = None) -> Tensor:
        return self.empty(steps).zero_()

    def table(self, values: Tensor) -> Tensor:
        """A new table of `values`, which may be broadcast."""
        return self.empty().copy_(values)

    @cached_property
    def uniform(self) -> Tensor:
        """The uniformly random policy; a broadcast view, not to be written to."""
        policy = self.empty(1).fill_(1 / self.actions)
        if self.absorbing:
            policy[:, :, -1] = 0
            policy[:, :, -1, 0] = 1
        return policy.expand(self.shape)

    def normalise(self, weights: Tensor, fallback: Tensor | None = None) -> Tensor:
        """The policy ∝ `weights`; where they are all zero, `fallback` or else uniform."""
        mass = over_actions(weights)
        unweighted = mass == 0
        fallback = self.uniform if fallback is None else fallback
        return (weights / (mass + unweighted)).addcmul_(fallback, unweighted.to(self.dtype))

    def index(self, states: Tensor, actions: Tensor, pooled: bool = False) -> Tensor:
        """Where the pairs [B, m, H] lie in `flatten(table)`; if `pooled`, in a one-step table."""
        starts = self._starts[..., :1] if pooled else self._starts[..., : states.shape[-1]]
        return states.add(actions, alpha=self.states).add_(starts)

    @cached_property
    def _starts(self) -> Tensor:
        """[B, 1, H] where each seed's step begins in a flat table."""
        blocks = torch.arange(self.horizon * self.batch, dtype=torch.int32, device=self.device)
        return blocks.view(self.horizon, 1, self.batch).transpose(0, 2) * (
            self.actions * self.states
        )


def flatten(table: Tensor) -> Tensor:
    """A table's entries in memory order: a view, if a `Space` made the table."""
    return table.permute(MEMORY_ORDER).reshape(-1)


def in_table_order(values: Tensor) -> Tensor:
    """The same [B, K, S, A], lying in memory as a table does; gradients pass."""
    return values.permute(MEMORY_ORDER).contiguous().permute(MEMORY_ORDER)


def softmax_over_actions(table: Tensor) -> Tensor:
    """`table.softmax(-1)`, which stays in a table's memory order."""
    return table.permute(MEMORY_ORDER).softmax(2).permute(MEMORY_ORDER)


def select_seeds(values: Tensor, seeds: Tensor) -> Tensor:
    """values[seeds], for ascending `seeds`. A table keeps its memory order; all are not copied."""
    if len(seeds) == len(values):
        return values
    if values.dim() < 4:
        return values[seeds]
    return values.permute(MEMORY_ORDER).index_select(1, seeds).permute(MEMORY_ORDER)


def over_actions(table: Tensor) -> Tensor:
    """Σ_a table[b, h, s, a] as [B, H, S, 1], with its steps apart in memory as the table's are."""
    return table.transpose(0, 1).sum(-1, keepdim=True).transpose(0, 1)
