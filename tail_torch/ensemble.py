"""The transition-aware estimator for network policies, which know more cells than they saw."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from tail_torch.errors import require_count, require_number
from tail_torch.estimators import Estimator, Propagate, TransitionAware
from tail_torch.models.features import require_octaves
from tail_torch.models.networks import MLP, NetworkFactory, require_factory
from tail_torch.models.players import DEEP, is_deep
from tail_torch.models.tables import StateNetworks
from tail_torch.optim.adaptive import OptimisticRMS
from tail_torch.randomness import Streams
from tail_torch.solvers import Gradient, Solver
from tail_torch.tabular.space import Space, over_actions
from tail_torch.trajectories import Trajectories


@dataclass(frozen=True)
class Ensemble(TransitionAware):
    """A cell that D1 never visits is known too, if networks cloned from D1 agree on its action.

    They can agree and be wrong, so a guess must also be surer than every guess that D2 refutes.
    Of n + 1 demonstrations any one is as likely to refute the surest, so with n in D2 the expert
    meets a wrong guess with probability at most 1/(n + 1), on average over D2, however poor the
    networks are.
    """

    network: NetworkFactory | None = None
    """Left out, this and `octaves` are those of the solver's deep policy, or else the MLP's."""
    members: int = 5
    agreement: float = 0.9
    """Every member must give the action more than this probability; with 1 nothing is guessed."""
    updates: int = 100
    rate: float = 3e-3
    octaves: int | None = None
    witnesses: Trajectories | None = field(default=None, repr=False, compare=False)
    """The demonstrations that guesses are checked against; `estimate` sets them."""

    def __post_init__(self) -> None:
        require_count("members", self.members)
        require_number("agreement", self.agreement, 0.5, 1)
        require_count("updates", self.updates)
        require_number("rate", self.rate)
        require_octaves(self.octaves or 0)
        require_factory("network", self.network)

    def estimate(
        self, demos: Trajectories, propagate: Propagate, streams: Streams
    ) -> tuple[Tensor, Tensor]:
        # D1 may be among the witnesses: its cells are copied, so it refutes no guess.
        checked = replace(self, witnesses=demos)
        clone, estimate = TransitionAware.estimate(checked, demos, propagate, streams)
        # The two terms need not add up to a step's mass: one demonstration of D2 that stays inside
        # takes its whole weight away. The true mass is known, so that noise can be divided out.
        mass = estimate.sum((2, 3), True).clamp_min_(torch.finfo(estimate.dtype).tiny)
        return clone, estimate.div_(mass).mul_(demos.weights.sum(1)[..., None, None])

    def clone(self, first: Trajectories, streams: Streams) -> Tensor:
        copied = super().clone(first, streams)
        space, counts = first.space, first.counts().sum(1)
        votes = torch.stack([self._member(space, counts, streams) for _ in range(self.members)])
        sureness = space.table(votes.amin(0)[:, None]) * (over_actions(copied) == 0)
        bar = sureness.new_full((space.batch, 1, 1, 1), self.agreement)
        if self.witnesses is not None:
            taken = self.witnesses.counts()
            refuted = over_actions(taken) > taken
            bar = bar.maximum((sureness * refuted).amax((1, 2, 3), True))
        return copied + (sureness > bar)

    def _member(self, space: Space, counts: Tensor, streams: Streams) -> Tensor:
        """π(a|s) [B, S, A] of a fresh network, fitted by cross-entropy to `counts` of all steps."""
        octaves = DEEP.octaves if self.octaves is None else self.octaves
        logits = StateNetworks(space, self.network or MLP, space.actions, octaves, streams)
        optimizer = OptimisticRMS(logits.parameters(), self.rate, maximize=True)
        # Each state weighs the same, or one in which the expert lingers would drown the rest.
        shares = counts / counts.sum(-1, True).clamp_min(1)
        for _ in range(self.updates):
            optimizer.zero_grad()
            (shares * logits().log_softmax(-1)).sum().backward()
            optimizer.step()
        return logits().detach().softmax(-1)


def estimator_for(solver: Solver, estimator: Estimator | None) -> Estimator:
    """`estimator`, with what it leaves out taken from `solver`; for None, the one that suits it."""
    if not (isinstance(solver, Gradient) and is_deep(solver.policy)):
        return estimator or TransitionAware()
    estimator = estimator or Ensemble()
    if not isinstance(estimator, Ensemble) or estimator.network is not None:
        return estimator
    octaves = (
        solver.tuning(solver.policy).octaves if estimator.octaves is None else estimator.octaves
    )
    return replace(estimator, network=solver.policy, octaves=octaves)
