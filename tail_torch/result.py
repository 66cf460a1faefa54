"""What a learner returns, and what a user gets of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

if TYPE_CHECKING:
    from tail_torch.protocols import Policy

Scores = dict[str, Tensor]
"""A number or an interval for each seed, by its name in `result.json`. NaN is unknown."""

FIGURES = "iterations", "estimate_distance", "duality_gap", "converged", "episodes", "steps"


@dataclass(frozen=True)
class Result:
    """The `FIGURES` hold a number for each seed, or one for all."""

    policy: Any
    """A table [B, H, S, A] on a tabular task, and else a `Policy`."""
    iterations: Tensor | int | None = None
    estimate_distance: Tensor | None = None
    """‖estimate − d^π‖₁, in the dynamics that the learner had."""
    duality_gap: Tensor | None = None
    """The most by which another policy could improve the game's objective."""
    converged: Tensor | None = None
    """Whether the tolerance was reached, if there was one."""
    episodes: Tensor | int | None = None
    steps: int | None = None
    reward: Any = None
    """The reward w that was learned: a table [B, H or 1, S, A], or else a callable."""
    occupancy: Any = None
    """Where the policy goes, in the dynamics that the learner had: a table, or else samples."""
    refit: Callable[[Any], Any] | None = None
    """From a learner that explored: other demonstrations → the policy that it would learn from
    them in the model that it has, without another episode."""
    files: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)
    """Whatever else it learned, as for `Fit.files`."""

    def scores(self, batch: int) -> Scores:
        known = {name: getattr(self, name) for name in FIGURES if getattr(self, name) is not None}
        return {name: torch.as_tensor(known[name], device="cpu").expand(batch) for name in known}


@dataclass(frozen=True)
class Fit:
    policy: "Policy"
    runs: list[dict[str, Any]]
    """What is known of each seed's policy, by the names of `result.json`."""
    notes: list[str]
    """What a user should know before trusting it."""
    reward: Any = None
    """The learned reward w: an array [seeds, H, S, A], or a callable for networks."""
    occupancy: Any = None
    """The policy's occupancy: an array [seeds, H, S, A], or samples of it for networks."""
    files: Mapping[str, Callable[[Path], None]] = field(default_factory=dict, repr=False)
    """What a run's folder gets beside the policy: each file's name, and what writes it."""


def rows(seeds: Sequence[int], scores: Scores) -> list[dict[str, Any]]:
    """`scores` seed by seed, without those that are unknown."""
    columns = {"seed": seeds} | {name: values.tolist() for name, values in scores.items()}
    return [
        {name: value for name, value in zip(columns, row, strict=True) if value == value}
        for row in zip(*columns.values(), strict=True)
    ]
