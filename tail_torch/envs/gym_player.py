"""Gymnasium tasks with finite spaces and no table, which can only be played."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from tail_torch.envs.gym_spaces import Numbering
from tail_torch.errors import require_memory
from tail_torch.randomness import Streams
from tail_torch.sampling import BYTES_A_STEP
from tail_torch.space import MAX_ACTIONS, MAX_STATES, Space
from tail_torch.task import Task, checked_seeds
from tail_torch.trajectories import UNOBSERVED, Trajectories


def played_task(
    env: gymnasium.Env[Any, Any],
    horizon: int,
    seeds: Iterable[int],
    device: torch.device | str,
    dtype: torch.dtype,
) -> Task:
    seeds = checked_seeds(seeds)
    states = Numbering(env.observation_space, MAX_STATES - 1)
    actions = Numbering(env.action_space, MAX_ACTIONS)
    space = Space(len(seeds), horizon, states.size + 1, actions.size, True, dtype, device)
    player = _Player(env, space, states, actions.elements())
    return Task(
        space,
        seeds,
        player=lambda policy, count, streams: player.play(policy, count, streams)[0],
        returns=lambda policy, count, streams: player.play(policy, count, streams)[1],
        state_names=states.names(),
        action_names=actions.names(),
    )


class _Player:
    """Plays one episode at a time, each from a seed of its own, so none depends on the last."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], space: Space, states: Numbering, actions: list[Any]
    ):
        self._env, self._space, self._states, self._actions = env, space, states, actions

    def play(self, policy: Tensor, count: int, streams: Streams) -> tuple[Trajectories, Tensor]:
        """`count` trajectories for each seed, and their returns [B, count]."""
        space = self._space
        require_memory(
            space.batch * count * space.horizon * BYTES_A_STEP,
            f"{count:,} episodes of {space.horizon:,} steps for each of {space.batch:,} seeds",
        )
        states = np.full((space.batch, count, space.horizon + 1), UNOBSERVED, np.int32)
        actions = states[..., 1:].copy()
        lengths, returns = np.zeros(states.shape[:2], np.int64), np.zeros(states.shape[:2])
        tables = policy.numpy(force=True)
        for place in np.ndindex(space.batch, count):
            table, stream = tables[place[0]], streams.generators[place[0]]
            lengths[place], returns[place] = self._fill(
                table, stream, states[place], actions[place]
            )
        parts = [torch.from_numpy(part).to(space.device) for part in (states, actions)]
        cut = (actions[..., -1] == UNOBSERVED).any()
        played = Trajectories(
            space, parts[0], parts[1], torch.from_numpy(lengths).to(space.device) if cut else None
        )
        return played, torch.from_numpy(returns).to(space.device, space.dtype)

    def _fill(
        self,
        table: np.ndarray,
        stream: np.random.Generator,
        states: np.ndarray,
        actions: np.ndarray,
    ) -> tuple[int, float]:
        """Play one episode into `states` and `actions`; return its length and its return."""
        observation, _ = self._env.reset(seed=int(stream.integers(2**32)))
        states[0], total = self._states.number(observation), 0.0
        for step in range(len(actions)):
            cumulative = table[step, states[step]].cumsum(dtype=float)
            action = actions[step] = cumulative.searchsorted(
                stream.random() * cumulative[-1], side="right"
            )
            observation, reward, terminated, truncated, _ = self._env.step(self._actions[action])
            total += float(reward)
            if terminated:
                states[step + 1 :], actions[step + 1 :] = self._space.own_states, 0
                break
            states[step + 1] = self._states.number(observation)
            if truncated:
                break
        return step + 1, total
