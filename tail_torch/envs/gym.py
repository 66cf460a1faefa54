"""Gymnasium tasks. Gymnasium is imported only when one is used."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from tail_torch.errors import InputError, require, require_count
from tail_torch.mdp import MDP, sparse_transitions
from tail_torch.task import Task, draw_task

if TYPE_CHECKING:
    import gymnasium


@dataclass(frozen=True)
class Gym:
    id: str
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    horizon: int | None = None
    """The task's own time limit if left out."""

    def __post_init__(self) -> None:
        require(isinstance(self.id, str), f"id must name a Gymnasium task, not {self.id!r}")
        if self.horizon is not None:
            require_count("horizon", self.horizon)

    def make(self) -> "gymnasium.Env":
        """The environment, cut off at the horizon."""
        import gymnasium

        try:
            env = gymnasium.make(self.id, max_episode_steps=self.horizon, **self.kwargs)
        except (gymnasium.error.Error, ImportError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"env.id={self.id} with env.kwargs={self.kwargs}: {error}") from error
        require(
            env.spec and env.spec.max_episode_steps, f"{self.id} has no time limit: set env.horizon"
        )
        return env

    def task(self, seeds: Iterable[int], device: torch.device | str, dtype: torch.dtype) -> Task:
        env = self.make()
        assert env.spec and env.spec.max_episode_steps
        require(hasattr(env.unwrapped, "P"), f"{self.id} has no transition table")
        mdp = _read_table(env.unwrapped, env.spec.max_episode_steps)
        return draw_task(mdp, seeds, device, dtype)


def _read_table(env: Any, horizon: int) -> MDP:
    """Read `P[s][a]`, lists of (probability, next, reward, terminated).

    Termination belongs to the transition, not to the state that it names.
    """
    require(
        not getattr(env, "fickle_passenger", False),
        "fickle_passenger is not reflected in Taxi's transition table",
    )
    ended, actions = int(env.observation_space.n), int(env.action_space.n)
    entries = [(ended, action, ended, 1.0, 0.0) for action in range(actions)] + [
        (state, action, ended if terminated else successor, probability, reward)
        for state in range(ended)
        for action in range(actions)
        for probability, successor, reward, terminated in env.P[state][action]
    ]
    state, action, successor, probability, reward = map(np.array, zip(*entries, strict=True))
    rewards = np.zeros((ended + 1, actions))
    np.add.at(rewards, (state, action), probability * reward)
    shape = ended + 1, actions, ended + 1
    return MDP(
        sparse_transitions((state, action, successor), probability, shape),
        np.append(env.initial_state_distrib, 0),
        horizon,
        rewards,
        absorbing=True,
    )
