"""Replay estimation (Swamy et al. 2022): the transition-aware estimator without a table."""

from collections.abc import Callable

import numpy as np
import torch

from tail_torch.monitor import Monitor
from tail_torch.neural.cloning import clone
from tail_torch.neural.policy import Policy
from tail_torch.neural.simulator import Simulator
from tail_torch.neural.transitions import Transitions, join

NewPolicy = Callable[[np.random.Generator], Policy]

MEMBERS, UPDATES, RATE = 4, 400, 5e-3
TOLERANCE = 0.25
"""The disagreement at which membership reaches 0, in units of encoded actions."""
FEWEST_ROLLOUTS, MOST_ROLLOUTS = 8, 25


class Ensemble:
    """Clones of resampled demonstrations. Where they agree, the expert's action is known."""

    def __init__(self, demos: Transitions, new_policy: NewPolicy, stream: np.random.Generator):
        samples = [
            demos.select(rows) for rows in stream.integers(demos.size, size=(MEMBERS, demos.size))
        ]
        self.members = [
            clone(new_policy(stream), sample, UPDATES, RATE, stream, Monitor())
            for sample in samples
        ]

    def __call__(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members' joint action [N, K], and the membership α [N] of each observation."""
        actions = self.members[0].actions
        means = torch.stack([actions.mean(member(observations)) for member in self.members])
        votes = means.cpu().numpy()
        joint = actions.encode(actions.decode(votes.mean(0)))
        disagreement = np.abs(votes - joint).mean(0).max(-1)
        return joint, (1 - disagreement / TOLERANCE).clip(0, 1)


def replay_estimate(
    demos: Transitions,
    simulator: Simulator,
    budget: int,
    new_policy: NewPolicy,
    stream: np.random.Generator,
) -> Transitions:
    """The expert's side of the game, for at most `budget` steps of `simulator`.

    An ensemble cloned from one half of the episodes is rolled out n times. With ᾱ the lowest
    membership so far in an episode, and m episodes in the other half,

        estimate = c · mean of roll-outs, weighted by ᾱ + mean of the other half, by 1 − c·ᾱ.

    The paper has c = 1. Here c = n / (n + m), since roll-outs cost steps and may be few. Then the
    halves change roles, so that no demonstration is lost.
    """
    folds = _folds(demos, stream)
    allowance = budget // len(folds)
    # Beyond the demonstrated steps there is nothing to estimate.
    reach = min(int(demos.times.max()) + 1, allowance // FEWEST_ROLLOUTS)
    if reach == 0:
        return demos
    parts = []
    for training, held_out in folds:
        ensemble = Ensemble(training, new_policy, stream)
        limit, rollouts = simulator.steps + allowance, list[Transitions]()
        while len(rollouts) < MOST_ROLLOUTS and simulator.steps + reach <= limit:
            rollouts.append(_roll_out(ensemble, simulator, reach))
        n, m = len(rollouts), held_out.episode_count
        # A lone demonstration vouches for its own clone, so it keeps at least half of the weight.
        trust = 0.5 if training is held_out else n / (n + m)
        inside = _inside(ensemble, held_out) * (held_out.times < reach)
        parts.append(held_out._replace(weights=held_out.weights * (1 - trust * inside)))
        parts += [part._replace(weights=part.weights * trust * m / n) for part in rollouts]
    estimate = join(parts)
    return estimate.select(estimate.weights > 0)


def _folds(
    demos: Transitions, stream: np.random.Generator
) -> list[tuple[Transitions, Transitions]]:
    """Pairs of (training, held-out) episodes, in which each episode is held out once."""
    episodes = stream.permutation(np.unique(demos.episodes))
    if len(episodes) == 1:
        return [(demos, demos)]
    in_first = np.isin(demos.episodes, episodes[::2])
    first, second = demos.select(in_first), demos.select(~in_first)
    return [(first, second), (second, first)]


def _roll_out(ensemble: Ensemble, simulator: Simulator, reach: int) -> Transitions:
    """A fresh episode, weighted by ᾱ. It stops where ᾱ is 0, since no later step would count."""
    memberships = [1.0]

    def behaviour(observation: np.ndarray) -> np.ndarray:
        action, membership = ensemble(observation)
        memberships.append(min(memberships[-1], membership[0]))
        return action[0]

    simulator.cut_off()
    steps = [simulator.collect(behaviour, 1)]
    while simulator.running and len(steps) < reach and memberships[-1] > 0:
        steps.append(simulator.collect(behaviour, 1))
    simulator.cut_off()
    return join(steps)._replace(weights=np.array(memberships[1:]))


def _inside(ensemble: Ensemble, demos: Transitions) -> np.ndarray:
    """ᾱ for each demonstrated step: [N]."""
    _, memberships = ensemble(demos.observations)
    episodes = np.split(memberships, np.flatnonzero(np.diff(demos.episodes)) + 1)
    return np.concatenate([np.minimum.accumulate(episode) for episode in episodes])
