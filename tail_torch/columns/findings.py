"""What a learner found out about the columns, besides its policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tail_torch.columns.decisions import Decisions
from tail_torch.result import Result
from tail_torch.tabular.agreement import HeldOut


@dataclass(frozen=True)
class Findings:
    """Of one seed."""

    decisions: Decisions
    steps: np.ndarray | None
    """[N] the decisions' steps, if the policy may depend on them."""
    advised: np.ndarray
    """[n] for `decisions.held_out`: the likeliest action of a fit that did not see the decision."""
    weights: Mapping[str, float]
    """Each part's share in the policy."""
    reward: np.ndarray | None = None
    """[S, A] the reward that was recovered, in nats."""

    @property
    def held_out(self) -> HeldOut:
        held = self.decisions.held_out
        stretches = np.unique(held.stretches, return_inverse=True)[1]
        return HeldOut(stretches, held.actions, (self.advised == held.actions).astype(float))

    def recalls(self) -> tuple[np.ndarray, np.ndarray]:
        """For each action: how many held-out decisions took it, and how many were advised it."""
        actions, choices = self.decisions.held_out.actions, self.decisions.choices
        found = actions[actions == self.advised]
        return np.bincount(actions, minlength=choices), np.bincount(found, minlength=choices)


@dataclass(frozen=True)
class ColumnResult(Result):
    findings: Sequence[Findings] = ()
    """For each seed."""

    @property
    def held_out(self) -> list[HeldOut]:
        """The learner has cross-validated already, which spares the task further fits."""
        return [own.held_out for own in self.findings]
