"""The policy that the game starts from: a guess in every cell, weighed on held-out episodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from tail_torch.algorithms.plus.action_scores import ACTION_SCORES, ActionScore, Evidence
from tail_torch.algorithms.plus.features import FeatureUse
from tail_torch.algorithms.plus.held_out import Models, weigh_scores
from tail_torch.algorithms.plus.relevance import telling_features
from tail_torch.algorithms.plus.smoothing import disagreement, smoothed_policy
from tail_torch.columns.findings import Findings
from tail_torch.errors import require, require_choice
from tail_torch.game import Anchor
from tail_torch.randomness import Streams
from tail_torch.tabular.cloning import DECAYS
from tail_torch.tabular.planning import FORBIDDEN, backward, maximising
from tail_torch.tabular.space import softmax_over_actions
from tail_torch.trajectories import Trajectories

STRAYING = 0.3
"""The price in nats of a step in a state that no demonstration visits."""
HEDGE = 0.5
"""Actions within this many nats of the best share the probability."""
PLAINLY_STOCHASTIC = 0.1
"""The rate of disagreement within cells from which an expert counts as wholly stochastic."""


@dataclass(frozen=True)
class StartingPolicy:
    """Scores actions by L = Σ_i θ_i score_i, plans with L, and then consults the features."""

    share_steps: bool = True
    clues: Sequence[str] = tuple(ACTION_SCORES)
    columns: Literal["auto"] | bool = "auto"

    def __post_init__(self) -> None:
        is_list = isinstance(self.clues, Sequence) and not isinstance(self.clues, str)
        require(is_list, f"clues must be a list, not {self.clues!r}")
        for name in self.clues:
            require_choice("clues", name, ACTION_SCORES)
        require(self._usable(), "clues must name one that this setting of share_steps can use")
        require_choice("columns", self.columns, ("auto", True, False))
        require(
            self.share_steps or self.columns is not True,
            "columns=true carries actions between steps, which share_steps=false forbids",
        )

    def __call__(
        self, demos: Trajectories, models: Models, streams: Streams, plans: bool = True
    ) -> tuple[Anchor, list[Findings]]:
        """The policy, which is free to change in unseen cells, and in all for a stochastic expert.

        On a task with features, each seed's findings come with it. `plans` says whether the models
        know more than the demonstrations do, so that a reward can be recovered in them.
        """
        space, usable = demos.space, self._usable()
        evidence = Evidence(models(None), demos.counts(), demos.endings(), self.share_steps)
        stochastic = (disagreement(evidence.counts) / PLAINLY_STOCHASTIC).clamp_max(1)
        features = telling_features(space) if self.columns and self.share_steps else None
        decays: Sequence[float] = DECAYS[:1] if features is not None else ()
        if smooths := bool(stochastic.any()):
            decays = DECAYS if self.share_steps else DECAYS[:1]
        theta, folds = weigh_scores(demos, evidence, usable, models, decays, streams)

        scores = space.zeros()
        for score, weights in zip(usable, theta.unbind(-1), strict=True):
            strange, familiar = weights.view(2, -1, 1, 1, 1)
            scores.addcmul_(score.table(evidence), torch.lerp(strange, familiar, evidence.familiar))
        scores[:, :, space.own_states :, 1:] = FORBIDDEN
        policy, findings = _plan(evidence, scores), []

        if features is not None:
            use = FeatureUse(evidence, folds, scores, policy, self.columns is True, plans)
            findings = use.revise(features, streams.child("features"))
        stochastic = stochastic.view(-1, 1, 1, 1)
        if smooths:
            policy.lerp_(smoothed_policy(space, evidence.counts, scores, folds, decays), stochastic)
        return Anchor(policy, 1 - evidence.seen * (1 - stochastic)), findings

    def _usable(self) -> list[ActionScore]:
        named = (ACTION_SCORES[name] for name in self.clues)
        return [score for score in named if self.share_steps or not score.borrows_steps]


def _plan(evidence: Evidence, scores: Tensor) -> Tensor:
    """Copy seen cells. Elsewhere plan, trading the scores against steps in unvisited states.

    A guess that is likely in each cell can still be ruinous if it never leads back. Where the
    model cannot tell what leads back, the policy draws from softmax(scores), and so tries all.
    """
    anchor, visited = Anchor(evidence.clone, 1 - evidence.seen), evidence.seen.amax(1, True)
    reward = (scores - scores.amax(-1, True)).mul_(anchor.freedom)
    reward += STRAYING * (visited - 1)
    q, _ = backward(evidence.dynamics, reward, anchor.restrict(maximising))
    near_best = q.sub_(q.amax(-1, True)).add_(HEDGE).clamp_min_(0)
    planned = evidence.dynamics.space.normalise(near_best)
    uncharted = (1 - visited) * (1 - evidence.dynamics.is_charted())
    return anchor.mix(planned.lerp_(softmax_over_actions(scores), uncharted))
