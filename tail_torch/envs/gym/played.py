"""Gymnasium tasks with finite spaces and no table, which can only be played."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tail_torch.envs.gym.numbering import Numbering, describe_spaces, features_of
from tail_torch.envs.gym.stepping import Env, Stepper
from tail_torch.errors import InputError, require_memory
from tail_torch.protocols import checked_seeds
from tail_torch.randomness import Streams
from tail_torch.tabular.sampling import BYTES_A_STEP
from tail_torch.tabular.space import MAX_ACTIONS, MAX_STATES, Space
from tail_torch.tabular.task import TabularTask
from tail_torch.trajectories import UNOBSERVED, Trajectories


def played_task(
    env: Env, horizon: int, seeds: Iterable[int], device: torch.device | str, dtype: torch.dtype
) -> TabularTask:
    seeds, player = checked_seeds(seeds), TablePlayer(env)
    states, actions = player.states, player.actions
    space = Space(len(seeds), horizon, states.size + 1, actions.size, True, dtype, device)
    digits, names = features_of(states)
    if digits is not None:
        features = torch.zeros(space.states, states.width, dtype=dtype, device=device)
        features[:-1] = torch.from_numpy(digits)
        space = replace(space, features=features.expand(len(seeds), -1, -1), feature_names=names)
    return TabularTask(
        space,
        seeds,
        player=lambda policy, count, streams: player.play(space, policy, count, streams)[0],
        scored_player=lambda policy, count, streams: player.play(space, policy, count, streams),
        state_names=states.names(),
        action_names=actions.names(),
        spaces=describe_spaces(env.observation_space, env.action_space),
    )


class Walk(NamedTuple):
    """An episode of T steps, in a table's numbers."""

    states: list[int]
    """[T + 1]; the last is the absorbing state if the episode ended."""
    actions: list[int]
    totals: list[float]
    """[T + 1] the return so far."""


class TablePlayer:
    """Plays one episode at a time, each from a seed of its own, so none depends on the last."""

    def __init__(self, env: Env):
        self.states = Numbering(env.observation_space, MAX_STATES - 1)
        self.actions = Numbering(env.action_space, MAX_ACTIONS)
        self._stepper, self._elements = Stepper(env), self.actions.elements()

    def walk(self, policy: np.ndarray, stream: np.random.Generator) -> Walk:
        """An episode of `policy` [H, S, A]."""
        stepper = self._stepper
        stepper.reset(int(stream.integers(2**32)))
        walk = Walk([self._state()], [], [0.0])
        while stepper.running:
            cumulative = policy[len(walk.actions), walk.states[-1]].cumsum(dtype=float)
            action = int(cumulative.searchsorted(stream.random() * cumulative[-1], "right"))
            stepper.step(self._elements[action])
            walk.states.append(self._state())
            walk.actions.append(action)
            walk.totals.append(stepper.total)
        return walk

    def play(
        self, space: Space, policy: Tensor, count: int, streams: Streams
    ) -> tuple[Trajectories, np.ndarray]:
        """`count` trajectories for each seed, and their returns [B, count]."""
        require_memory(
            space.batch * count * space.horizon * BYTES_A_STEP,
            f"{count:,} episodes of {space.horizon:,} steps for each of {space.batch:,} seeds",
        )
        states = np.full((space.batch, count, space.horizon + 1), UNOBSERVED, np.int32)
        actions = states[..., 1:].copy()
        lengths, returns = np.zeros(states.shape[:2], np.int64), np.zeros(states.shape[:2])
        tables = policy.numpy(force=True)
        for place in np.ndindex(space.batch, count):
            walk = self.walk(tables[place[0]], streams.generators[place[0]])
            lengths[place] = length = len(walk.actions)
            returns[place] = walk.totals[-1]
            states[place][: length + 1], actions[place][:length] = walk.states, walk.actions
            if walk.states[-1] == space.own_states:
                states[place][length:], actions[place][length:] = space.own_states, 0
        parts = [torch.from_numpy(part).to(space.device) for part in (states, actions, lengths)]
        cut = (actions[..., -1] == UNOBSERVED).any()
        return Trajectories(space, parts[0], parts[1], parts[2] if cut else None), returns

    def _state(self) -> int:
        if self._stepper.ended:
            return self.states.size
        try:
            return self.states.number(self._stepper.observations[-1])
        except InputError:
            if self._stepper.running:
                raise
            return UNOBSERVED  # Nothing acts on it, and a clock often runs one past its space.
