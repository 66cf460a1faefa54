"""Estimate the expert's occupancy, then match it: the algorithms differ only in their parts."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

from torch import Tensor

from tail_torch.algorithms.base import Adversarial
from tail_torch.ensemble import estimator_for
from tail_torch.errors import require, require_choice, require_count
from tail_torch.estimators import Estimator, Frequencies, TransitionAware
from tail_torch.game import Anchor, Game
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.simulator import Simulator
from tail_torch.solvers import (
    FrankWolfe,
    LinearProgram,
    MultiplicativeWeights,
    RegretMatching,
    Solver,
)
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.exploration import RFExpress
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.sampling import sampled_occupancy
from tail_torch.tabular.space import over_actions
from tail_torch.trajectories import Trajectories

PREVIEW = RegretMatching(iterations=10)
"""Solves the game roughly, to show how far exploration has come."""


@dataclass(frozen=True, kw_only=True)
class TAIL(Adversarial):
    """Xu, Li and Yu, arXiv 2106.10424v2: Algorithm 1 on the transition-aware estimate."""

    estimator: Estimator | None = None
    """Left out, `TransitionAware`, or for a deep policy an `Ensemble` of its network."""
    transitions: Literal["known", "demos"] = "known"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("transitions", self.transitions, ("known", "demos"))

    def learn(
        self, demos: Trajectories, dynamics: Dynamics | None, streams: Streams, monitor: Monitor
    ) -> Result:
        dynamics = dynamics or LearnedModel.of(demos).dynamics().compacted()
        estimator = estimator_for(self.solver, self.estimator)
        target = estimator(demos, partial(occupancy, dynamics), streams.child("estimator"))
        return self.solve(Game(dynamics, target), streams, monitor)


@dataclass(frozen=True, kw_only=True)
class VAIL(TAIL):
    """Algorithm 1 on plain frequencies."""

    estimator: Estimator | None = Frequencies()


@dataclass(frozen=True, kw_only=True)
class FEM(VAIL):
    """Feature expectation matching: Abbeel and Ng 2004."""

    solver: Solver = FrankWolfe()


@dataclass(frozen=True, kw_only=True)
class GTAL(VAIL):
    """Game-theoretic apprenticeship learning: Syed and Schapire 2007."""

    solver: Solver = MultiplicativeWeights()


@dataclass(frozen=True)
class MimicMD:
    """Rajaraman et al. 2020: TAIL's estimate, matched exactly by a policy that copies D1."""

    transitions: ClassVar = "known"

    def learn(
        self, demos: Trajectories, dynamics: Dynamics, streams: Streams, monitor: Monitor
    ) -> Result:
        clone, target = TransitionAware().estimate(
            demos, partial(occupancy, dynamics), streams.child("estimator")
        )
        unknown = (over_actions(clone) == 0).to(clone.dtype)
        anchor = Anchor(demos.space.normalise(clone), freedom=unknown)
        return LinearProgram()(Game(dynamics, target, anchor), streams, monitor)


@dataclass(frozen=True, kw_only=True)
class MBTAIL(Adversarial):
    """Xu, Li, Yu and Luo, UAI 2023: TAIL in a model from reward-free exploration.

    A fifth of the episodes rolls out the clone for the estimate, and the rest explores.
    """

    estimator: Estimator | None = None
    episodes: int = 2000
    bonus: float | Literal["theory"] = 0.1
    transitions: ClassVar = "simulator"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("episodes", self.episodes, least=2)
        RFExpress(self.bonus)

    def learn(
        self, demos: Trajectories, simulator: Simulator, streams: Streams, monitor: Monitor
    ) -> Result:
        def propagate(policy: Tensor, source: Tensor | None = None) -> Tensor:
            require(not simulator.spent, "mbtail's budget lets an estimator propagate only once")
            require(source is None, "this estimator needs a model, not roll-outs: use mbtail_plus")
            return sampled_occupancy(demos.space, simulator, max(self.episodes // 5, 1), policy)

        estimator = estimator_for(self.solver, self.estimator)
        target = estimator(demos, propagate, streams.child("estimator"))
        model = LearnedModel(demos.space)

        def preview() -> Tensor:
            return PREVIEW(Game(model.dynamics(), target), streams, Monitor()).policy

        RFExpress(self.bonus)(simulator, model, self.episodes - simulator.spent, monitor, preview)
        dynamics = model.dynamics().compacted()
        result = self.solve(Game(dynamics, target), streams, monitor)

        def refit(others: Trajectories) -> Tensor:
            known = TAIL(solver=self.solver, estimator=self.estimator)
            return known.learn(others, dynamics, streams, Monitor()).policy

        monitor.policy("episodes", simulator.spent, result.policy)
        return replace(result, episodes=simulator.spent, refit=refit)
