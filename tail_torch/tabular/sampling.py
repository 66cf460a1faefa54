"""Roll-outs in known dynamics, and what they estimate."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from tail_torch.errors import require_memory
from tail_torch.numerics import reading_is_free
from tail_torch.randomness import Streams
from tail_torch.simulator import Simulator
from tail_torch.tabular.dynamics import Dynamics
from tail_torch.tabular.space import Space
from tail_torch.trajectories import Trajectories

RESOLUTION = 2**32
STEPS_AT_ONCE = 2**21  # Over all seeds, which bounds the random numbers held in memory.
STRETCH = 16  # Steps between looks at whether all episodes have ended.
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
        self.space = space = dynamics.space
        initial = dynamics.initial[..., 0]
        seeds, states = initial.nonzero(as_tuple=True)
        self._start = _Categorical(seeds, states, initial[seeds, states])
        self._steps = dynamics.transitions.steps
        self._successor = cache(lambda step: _Categorical(*dynamics.transitions.entries(step)))
        # Each seed's first row among the starts, and then at each step among the pairs.
        rows = torch.arange(space.batch, device=space.device).repeat(space.horizon + 1, 1)
        rows[1:] *= space.actions * space.states
        self._offsets = rows[..., None, None] * RESOLUTION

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
        at_once = max(STEPS_AT_ONCE // (space.batch * space.horizon), 1)
        for start in range(0, count, at_once):
            some = slice(None), slice(start, start + at_once)
            self._fill(policy, streams, states[some], actions[some])
        return Trajectories(space, states, actions)

    @torch.inference_mode()
    def _fill(self, policy: Tensor, streams: Streams, states: Tensor, actions: Tensor) -> None:
        space = self.space
        action_draws, (first, *points) = self._draw(streams, states.shape[1], policy.dtype)
        visited, taken = [self._start(first)], []
        may_end = space.absorbing and reading_is_free(first)
        steps = zip(policy.unbind(1), action_draws, points, strict=True)
        for step, (choices, action_draw, point) in enumerate(steps):
            state = visited[-1]
            if may_end and step % STRETCH == STRETCH - 1 and state.min() == space.own_states:
                states[..., step:], actions[..., step:] = space.own_states, 0
                break
            cumulative = choices.gather(1, state.expand(-1, -1, space.actions)).cumsum_(-1)
            action = torch.searchsorted(cumulative, action_draw, right=True)
            point.add_(action, alpha=space.states * RESOLUTION).add_(state, alpha=RESOLUTION)
            taken.append(action)
            visited.append(self._successor(step % self._steps)(point))
        for whole, played in (states, visited), (actions, taken):
            whole[..., : len(played)] = torch.stack(played)[..., 0].permute(1, 2, 0)

    def _draw(self, streams: Streams, count: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Each step's [B, count, 1]: a fraction for its action, and a point for its state."""
        space = self.space
        uniform = np.empty((space.batch, count, 2 * space.horizon + 1, 1))
        for stream, own in zip(streams.generators, uniform, strict=True):
            stream.random(out=own)
        # As a matrix, which torch transposes block by block: four times as fast.
        matrix = torch.from_numpy(uniform).to(space.device).flatten(0, 1)[..., 0]
        draws = matrix.T.contiguous().view(-1, space.batch, count, 1)
        # Scaled to stay below a row's sum, however that was rounded.
        fractions = draws[1::2].mul_(1 - 4 * space.actions * torch.finfo(dtype).eps).to(dtype)
        return fractions, draws[::2].mul_(RESOLUTION).long().add_(self._offsets)


def sampled_occupancy(
    space: Space, simulator: Simulator[Trajectories], episodes: int, policy: Tensor
) -> Tensor:
    """An unbiased estimate of `policy`'s occupancy; its rows may sum to less than 1."""
    rollouts = simulator.rollout(space.normalise(policy), episodes)
    return rollouts.tally(rollouts.weights, lambda part: part.survival(policy))
