"""Roll-outs in known dynamics, and what they estimate."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from tail_torch.errors import require_memory
from tail_torch.randomness import Streams
from tail_torch.simulator import Simulator
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.space import Space
from tail_torch.trajectories import Trajectories

RESOLUTION = 2**32
STEPS_AT_ONCE = 2**18  # For each seed, which bounds the random numbers held in memory.
BYTES_A_STEP = 40  # A trajectory's step with its index, weights and copies in halves or folds.

Player = Callable[[Tensor, int, Streams], Trajectories]
"""(policy, episodes for each seed, streams) → trajectories"""


class _Categorical:
    """Many distributions, sampled by one search in their cumulative sums laid end to end.

    Row r covers the integers from r·RESOLUTION up to (r + 1)·RESOLUTION. Integers keep a row's
    draws exact wherever in the batch it lies.
    """

    def __init__(self, rows: Tensor, outcomes: Tensor, probabilities: Tensor):
        widths = (probabilities.double() * RESOLUTION).round().long()
        sizes = torch.bincount(rows)
        ends = widths.cumsum(0)
        last = sizes.cumsum(0) - 1
        ends -= (ends - widths)[last - sizes + 1][rows]
        ends[last] = RESOLUTION
        self.ends, self.outcomes = ends.clamp_max_(RESOLUTION) + rows * RESOLUTION, outcomes

    def __call__(self, points: Tensor) -> Tensor:
        return self.outcomes.take(torch.searchsorted(self.ends, points, right=True))


class Sampler:
    """Plays policies in known dynamics, all seeds and episodes at once."""

    def __init__(self, dynamics: Dynamics):
        self.space = dynamics.space
        initial = dynamics.initial[..., 0]
        seeds, states = initial.nonzero(as_tuple=True)
        self._start = _Categorical(seeds, states, initial[seeds, states])
        self._steps = dynamics.transitions.steps
        self._successor = cache(lambda step: _Categorical(*dynamics.transitions.entries(step)))

    def __call__(self, policy: Tensor, count: int, streams: Streams) -> Trajectories:
        space = self.space
        require_memory(
            space.batch * count * space.horizon * BYTES_A_STEP,
            f"{count:,} episodes of {space.horizon:,} steps for each of {space.batch:,} seeds",
            space.device,
        )
        new = partial(torch.empty, dtype=torch.int32, device=space.device)
        states = new(space.batch, count, space.horizon + 1)
        actions = new(space.batch, count, space.horizon)
        at_once = max(STEPS_AT_ONCE // space.horizon, 1)
        for part in zip(states.split(at_once, 1), actions.split(at_once, 1), strict=True):
            self._fill(policy, streams, *part)
        return Trajectories(space, states, actions)

    @torch.inference_mode()
    def _fill(self, policy: Tensor, streams: Streams, states: Tensor, actions: Tensor) -> None:
        space, count = self.space, states.shape[1]
        draws = streams.draw(lambda stream: stream.random((count, 2 * space.horizon + 1, 1)))
        draws = draws.permute(2, 0, 1, 3)
        # Scaled to stay below a row's sum, however that was rounded.
        below_one = 1 - 4 * space.actions * torch.finfo(policy.dtype).eps
        action_draws = (draws[1::2] * below_one).to(policy.dtype).contiguous()
        points = (draws[::2] * RESOLUTION).long().contiguous()
        seeds = torch.arange(space.batch, device=space.device).view(-1, 1, 1) * RESOLUTION
        points[1:] += seeds * (space.actions * space.states)

        visited, taken = [self._start(points[0] + seeds)], []
        steps = zip(policy.unbind(1), action_draws.unbind(), points[1:].unbind(), strict=True)
        for step, (choices, action_draw, point) in enumerate(steps):
            state = visited[-1]
            cumulative = choices.gather(1, state.expand(-1, -1, space.actions)).cumsum_(-1)
            action = torch.searchsorted(cumulative, action_draw, right=True)
            point.add_(action, alpha=space.states * RESOLUTION).add_(state, alpha=RESOLUTION)
            taken.append(action)
            visited.append(self._successor(step % self._steps)(point))
        states.copy_(torch.stack(visited)[..., 0].permute(1, 2, 0))
        actions.copy_(torch.stack(taken)[..., 0].permute(1, 2, 0))


def sampled_occupancy(
    space: Space, simulator: Simulator[Trajectories], episodes: int, policy: Tensor
) -> Tensor:
    """An unbiased estimate of `policy`'s occupancy; its rows may sum to less than 1."""
    rollouts = simulator.rollout(space.normalise(policy), episodes)
    return rollouts.tally(rollouts.survival(policy) * rollouts.weights)
