"""Reward-free exploration by RF-Express (Ménard et al., arXiv 2007.13442)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from tail_torch.errors import require_count, require_number
from tail_torch.game import Anchor
from tail_torch.monitor import Monitor
from tail_torch.simulator import Simulator
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import forbid_missing_actions, spread_greedy
from tail_torch.tabular.recursions import run_backward
from tail_torch.tabular.space import Space

FAILURE_PROBABILITY = 0.1


@dataclass(frozen=True)
class RFExpress:
    """Act greedily, ties at random, for the bound on the model's error

    W_h(s,a) = min(H, b(n) + (1 + 1/H) Σ_s' P̂(s'|s,a) max_a' W_{h+1}(s',a')), H where n = 0.
    """

    bonus: float | Literal["theory"] = 0.1
    """b(n) = bonus / n, or the published 15H²(log(3SAH/δ) + S log(8e(n + 1))) / n."""
    replans: int | None = None
    """How often to plan; left out, before every episode."""
    previews: int = 4
    """How many policies to report: half-way, a quarter of the way, and so on."""

    def __post_init__(self) -> None:
        if self.bonus != "theory":
            require_number("bonus, unless it is theory,", self.bonus)
        if self.replans is not None:
            require_count("replans", self.replans)

    def __call__(
        self,
        simulator: Simulator,
        model: LearnedModel,
        episodes: int,
        monitor: Monitor,
        preview: Callable[[], Tensor],
        anchor: Anchor | None = None,
    ) -> None:
        """Add `episodes` to `model`. `preview` gives a policy to report on along the way."""
        rounds = min(self.replans or episodes, episodes)
        previewed = {rounds >> halvings for halvings in range(1, self.previews + 1)}
        for index in monitor.loop("exploration", rounds, simulator=simulator, model=model):
            count = (index + 1) * episodes // rounds - index * episodes // rounds
            model.add(simulator.rollout(self.policy(model, anchor), count))
            if monitor.due(index + 1, rounds):
                monitor.scalars(simulator.spent, {"exploration/coverage": model.coverage()})
            if index + 1 in previewed and monitor.due(rounds, rounds):
                monitor.policy("episodes", simulator.spent, preview())

    @torch.inference_mode()
    def policy(self, model: LearnedModel, anchor: Anchor | None = None) -> Tensor:
        cap = model.space.horizon
        bonus = self._bonus(model.space, model.visits).nan_to_num_(cap, posinf=cap)  # Where n = 0.
        if model.space.absorbing:
            bonus[:, :, -1].zero_()

        def backup(step: int, bound: Tensor) -> Tensor:
            return bound.amax(-1, True).clamp_max_(cap)  # Actions past the cap then tie as best.

        # An untried pair is at the cap wherever it leads.
        transitions = model.transitions(untried_is_uniform=False)
        bound = forbid_missing_actions(model.space, model.space.table(bonus))
        if anchor is None:
            return spread_greedy(bound, run_backward(transitions, bound, backup, 1 + 1 / cap))
        run_backward(transitions, bound, anchor.restrict(backup), 1 + 1 / cap)
        return anchor.mix(spread_greedy(bound, bound.amax(-1, True).clamp_max_(cap)))

    def _bonus(self, space: Space, visits: Tensor) -> Tensor:
        if self.bonus != "theory":
            return self.bonus / visits
        confidence = math.log(3 * math.prod(space.shape[1:]) / FAILURE_PROBABILITY)
        width = confidence + space.states * torch.log(8 * math.e * (visits + 1))
        return 15 * space.horizon**2 * width / visits
