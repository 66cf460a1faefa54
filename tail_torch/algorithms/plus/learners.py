"""The default learners: a validated guess, which the game corrects where the data refutes it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

from torch import Tensor

from tail_torch.algorithms.base import Adversarial
from tail_torch.algorithms.plus.action_scores import CLUES
from tail_torch.algorithms.plus.starting_policy import Models, ValidatedGuess
from tail_torch.errors import require_choice, require_count, require_number
from tail_torch.estimators import CrossFitted
from tail_torch.game import Anchor, Game
from tail_torch.monitor import Monitor
from tail_torch.objective import total
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.simulator import Simulator
from tail_torch.solvers import RegretMatching, Solver
from tail_torch.tabular.cloning import require_share_steps
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.exploration import RFExpress
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import occupancy
from tail_torch.trajectories import Trajectories


@dataclass(frozen=True, kw_only=True)
class _Plus(Adversarial):
    solver: Solver = RegretMatching()
    share_steps: Literal["auto"] | bool = "auto"
    clues: Sequence[str] = tuple(CLUES)
    margin: float = 5.0
    """By how many standard errors the estimate must differ from the guess to overrule it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_share_steps(self.share_steps)
        require_number("margin", self.margin)
        ValidatedGuess(bool(self.share_steps), self.clues)

    def guess(self, demos: Trajectories, models: Models, streams: Streams) -> Anchor:
        return ValidatedGuess(bool(self.share_steps), self.clues)(
            demos, models, streams.child("guess")
        )

    def imitate(
        self, demos: Trajectories, models: Models, streams: Streams, monitor: Monitor
    ) -> Result:
        """Play the game for the point nearest the guess's occupancy that the estimate allows."""
        anchor, dynamics = self.guess(demos, models, streams), models(None)
        estimate, error = CrossFitted(self.share_steps).with_error(
            demos, partial(occupancy, dynamics), streams.child("estimator")
        )
        slack = error.mul_(self.margin).nan_to_num_(0)
        target = occupancy(dynamics, anchor.policy).clamp_(estimate - slack, slack.add_(estimate))
        del error, slack  # The game needs the room.
        result = self.solve(Game(dynamics, target, anchor), streams, monitor)
        reached = occupancy(dynamics, result.policy)
        distance = total(estimate.sub_(reached).abs_())
        return replace(result, estimate_distance=distance, occupancy=reached)


@dataclass(frozen=True, kw_only=True)
class TAILPlus(_Plus):
    transitions: Literal["auto", "known", "demos"] = "auto"
    """With "auto", the task's transitions if it has them, and else the demonstrations' own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("transitions", self.transitions, ("auto", "known", "demos"))

    def learn(
        self, demos: Trajectories, access: Dynamics | None, streams: Streams, monitor: Monitor
    ) -> Result:
        if access is None:
            return self.imitate(demos, LearnedModel.of(demos).without, streams, monitor)
        return self.imitate(demos, lambda held: access, streams, monitor)


@dataclass(frozen=True, kw_only=True)
class MBTAILPlus(_Plus):
    """`TAILPlus` in a model of the demonstrations, and of episodes where the expert would go."""

    episodes: int = 2000
    bonus: float | Literal["theory"] = 0.1
    replans: int = 40
    guided: bool = True
    """Whether exploration copies the expert in the cells that were demonstrated."""
    transitions: ClassVar = "simulator"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("episodes", self.episodes)
        require_choice("guided", self.guided, (True, False))
        RFExpress(self.bonus, self.replans)

    def learn(
        self, demos: Trajectories, access: Simulator, streams: Streams, monitor: Monitor
    ) -> Result:
        model = LearnedModel.of(demos)

        def preview() -> Tensor:
            return self.guess(demos, model.without, streams).policy

        def refit(others: Trajectories) -> Tensor:
            theirs = copy.deepcopy(model, {id(model.space): model.space})
            theirs.add(demos, times=-1)
            theirs.add(others)
            return self.imitate(others, theirs.without, streams, Monitor()).policy

        guide = Anchor.copying(demos.space, demos.counts()) if self.guided else None
        explore = RFExpress(self.bonus, self.replans, previews=2)  # Each costs most of a fit.
        explore(access, model, self.episodes, monitor, preview, guide)
        result = self.imitate(demos, model.without, streams, monitor)
        monitor.policy("episodes", access.spent, result.policy)
        return replace(result, episodes=access.spent, refit=refit)
