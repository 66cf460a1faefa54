"""Gymnasium tasks with finite spaces and no table, which can only be played."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from tail_torch.envs.gym.spaces import Numbering
from tail_torch.envs.gym.stepping import Played, Stepper, play
from tail_torch.errors import require_memory
from tail_torch.protocols import checked_seeds
from tail_torch.randomness import Streams
from tail_torch.tabular.sampling import BYTES_A_STEP
from tail_torch.tabular.space import MAX_ACTIONS, MAX_STATES, Space
from tail_torch.tabular.task import TabularTask
from tail_torch.trajectories import UNOBSERVED, Trajectories


def played_task(
    env: gymnasium.Env[Any, Any],
    horizon: int,
    seeds: Iterable[int],
    device: torch.device | str,
    dtype: torch.dtype,
) -> TabularTask:
    seeds = checked_seeds(seeds)
    states = Numbering(env.observation_space, MAX_STATES - 1)
    actions = Numbering(env.action_space, MAX_ACTIONS)
    space = Space(len(seeds), horizon, states.size + 1, actions.size, True, dtype, device)
    player = _Player(env, space, states, actions.elements())
    return TabularTask(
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
        self._stepper, self._space = Stepper(env), space
        self._states, self._actions = states, actions
        self._taken: list[int] = []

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
        for run, table in enumerate(policy.numpy(force=True)):
            for index, episode in enumerate(self._episodes(table, count, streams.generators[run])):
                place, length = (run, index), len(episode.actions)
                lengths[place], returns[place] = length, episode.total
                visited = episode.observations[: length + (not episode.ended)]
                states[place][: len(visited)] = list(map(self._states.number, visited))
                actions[place][:length] = self._taken
                if episode.ended:
                    states[place][length:], actions[place][length:] = space.own_states, 0
        parts = [torch.from_numpy(part).to(space.device) for part in (states, actions)]
        cut = (actions[..., -1] == UNOBSERVED).any()
        played = Trajectories(
            space, parts[0], parts[1], torch.from_numpy(lengths).to(space.device) if cut else None
        )
        return played, torch.from_numpy(returns).to(space.device, space.dtype)

    def _episodes(
        self, table: np.ndarray, count: int, stream: np.random.Generator
    ) -> Iterator[Played]:
        """Each is yielded while `_taken` holds the numbers of its actions."""

        def actor(running: Sequence[Stepper]) -> list[Any]:
            seen = running[0].observations
            del self._taken[len(seen) - 1 :]
            cumulative = table[len(seen) - 1, self._states.number(seen[-1])].cumsum(dtype=float)
            self._taken.append(cumulative.searchsorted(stream.random() * cumulative[-1], "right"))
            return [self._actions[self._taken[-1]]]

        return play([self._stepper], actor, (int(stream.integers(2**32)) for _ in range(count)))
