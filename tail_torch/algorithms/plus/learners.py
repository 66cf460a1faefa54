"""The default learners: a starting policy, which the game corrects where the data refutes it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import torch
from torch import Tensor

from tail_torch.algorithms.base import Adversarial
from tail_torch.algorithms.plus.action_scores import ACTION_SCORES
from tail_torch.algorithms.plus.held_out import Models
from tail_torch.algorithms.plus.starting_policy import StartingPolicy
from tail_torch.columns.findings import ColumnResult, Findings
from tail_torch.columns.log import Log
from tail_torch.errors import require, require_choice, require_count, require_number
from tail_torch.estimators import CrossFitted
from tail_torch.game import Anchor, Game
from tail_torch.monitor import Monitor
from tail_torch.numerics import total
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
    clues: Sequence[str] = tuple(ACTION_SCORES)
    columns: Literal["auto"] | bool = "auto"
    """Whether to use a task's features. With "auto", where held-out episodes show a need."""
    margin: float = 5.0
    """By how many standard errors the estimate must differ from the start to overrule it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_share_steps(self.share_steps)
        require_number("margin", self.margin)
        self._starting_policy()

    def _starting_policy(self) -> StartingPolicy:
        return StartingPolicy(bool(self.share_steps), self.clues, self.columns)

    def start(
        self, demos: Trajectories, models: Models, streams: Streams, plans: bool = True
    ) -> tuple[Anchor, list[Findings]]:
        return self._starting_policy()(demos, models, streams.child("guess"), plans)

    def imitate(
        self,
        demos: Trajectories,
        models: Models,
        streams: Streams,
        monitor: Monitor,
        plans: bool = True,
    ) -> Result:
        """Play the game for the point nearest the start's occupancy that the estimate allows."""
        (anchor, findings), dynamics = self.start(demos, models, streams, plans), models(None)
        estimate, error = CrossFitted(self.share_steps).with_error(
            demos, partial(occupancy, dynamics), streams.child("estimator")
        )
        slack = error.mul_(self.margin).nan_to_num_(0)
        target = occupancy(dynamics, anchor.policy).clamp_(estimate - slack, slack.add_(estimate))
        del error, slack  # The game needs the room.
        result = self.solve(Game(dynamics, target, anchor), streams, monitor)
        # A user's own solver need not say where its policy goes.
        reached = (
            occupancy(dynamics, result.policy) if result.occupancy is None else result.occupancy
        )
        distance = total(estimate.sub_(reached).abs_())
        result = replace(result, estimate_distance=distance, occupancy=reached)
        return _with_findings(result, findings) if findings else result


@dataclass(frozen=True, kw_only=True)
class TAILPlus(_Plus):
    transitions: Literal["auto", "known", "demos"] = "auto"
    """With "auto", the task's transitions if it has them, and else the demonstrations' own."""
    reads_columns: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("transitions", self.transitions, ("auto", "known", "demos"))

    def learn(
        self, demos: Trajectories | Log, access: Dynamics | None, streams: Streams, monitor: Monitor
    ) -> Result:
        if isinstance(demos, Log):  # With no table there is no occupancy to match, so no game.
            from tail_torch.columns.learning import learn_from_log

            require(
                self.columns and self.share_steps,
                "a log with columns has nothing else to learn from: leave algo.columns and "
                "algo.share_steps at auto",
            )
            return learn_from_log(demos, streams)
        if access is None:
            return self.imitate(
                demos, LearnedModel.of(demos).without, streams, monitor, plans=False
            )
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
        self, demos: Trajectories, simulator: Simulator, streams: Streams, monitor: Monitor
    ) -> Result:
        model = LearnedModel.of(demos)

        def preview() -> Tensor:
            return self.start(demos, model.without, streams)[0].policy

        def refit(others: Trajectories) -> Tensor:
            theirs = copy.deepcopy(model, {id(model.space): model.space})
            theirs.add(demos, times=-1)
            theirs.add(others)
            return self.imitate(others, theirs.without, streams, Monitor()).policy

        guide = Anchor.copying(demos.space, demos.counts()) if self.guided else None
        explore = RFExpress(self.bonus, self.replans, previews=2)  # Each costs most of a fit.
        explore(simulator, model, self.episodes, monitor, preview, guide)
        result = self.imitate(demos, model.without, streams, monitor)
        monitor.policy("episodes", simulator.spent, result.policy)
        return replace(result, episodes=simulator.spent, refit=refit)


def _with_findings(result: Result, findings: list[Findings]) -> ColumnResult:
    """A recovered reward takes the place of the game's w, which only corrects the start."""
    reward = result.reward
    recovered = {run: own.reward for run, own in enumerate(findings) if own.reward is not None}
    if recovered:
        reward = torch.zeros_like(result.policy) if reward is None else reward.detach().clone()
        for run, own in recovered.items():
            reward[run] = reward.new_tensor(own)
    return ColumnResult(**vars(result) | {"reward": reward}, findings=findings)
