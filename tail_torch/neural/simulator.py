"""All that a learner gets of an environment."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from tail_torch.errors import InputError, require
from tail_torch.neural.actions import actions_of
from tail_torch.neural.transitions import Transitions
from tail_torch.randomness import generator

Behaviour = Callable[[np.ndarray], np.ndarray]
"""An observation [D] → an encoded action [K]."""


def observation_width(env: gymnasium.Env[Any, Any]) -> int:
    space = env.observation_space
    require(
        isinstance(space, gymnasium.spaces.Box),
        f"the neural learners need Box observations, not {space}; try a tabular algo",
    )
    return gymnasium.spaces.flatdim(space)


class Simulator:
    """Takes steps and counts them. The reward and the `info` are dropped here.

    Its episodes are numbered −1, −2, …, apart from the demonstrations' 0, 1, ….
    """

    def __init__(self, env: gymnasium.Env[Any, Any], seed: int):
        self.width, self.actions = observation_width(env), actions_of(env.action_space)
        self.steps = self.episodes = 0
        self._env, self._seed = env, seed
        self._observation: np.ndarray | None = None
        self._taken: list[np.ndarray] = []

    def collect(self, behaviour: Behaviour, steps: int) -> Transitions:
        """Take `steps` steps from where the last call stopped, starting episodes as needed."""
        rows = []
        for _ in range(steps):
            if self._observation is None:
                self.episodes += 1
                self._reset()
            observation, time = self._observation, len(self._taken)
            assert observation is not None
            action = behaviour(observation)
            successor, ended = self._step(action)
            rows.append((observation, action, successor, ended, -self.episodes, time, 1.0))
        self.steps += steps
        return Transitions(*map(np.array, zip(*rows, strict=True)))

    @property
    def running(self) -> bool:
        """Whether the next step continues an episode."""
        return self._observation is not None

    def cut_off(self) -> None:
        self._observation = None

    def state_dict(self) -> dict[str, Any]:
        taken = np.array(self._taken) if self.running else None
        return {"steps": self.steps, "episodes": self.episodes, "taken": taken}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Gymnasium cannot save a state, so the open episode is replayed from its seed."""
        self.steps, self.episodes = state["steps"], state["episodes"]
        self.cut_off()
        if state["taken"] is not None:
            self._reset()
            for action in state["taken"]:
                self._step(action)

    def _reset(self) -> None:
        seed = generator(self._seed, f"episode {self.episodes}").integers(2**31)
        observation, _ = self._env.reset(seed=int(seed))
        self._observation, self._taken = _vector(observation), []

    def _step(self, action: np.ndarray) -> tuple[np.ndarray, bool]:
        observation, _, ended, cut_off, _ = self._env.step(self.actions.decode(action))
        successor = _vector(observation)
        self._observation = None if ended or cut_off else successor
        self._taken.append(action)
        return successor, bool(ended)


def _vector(observation: Any) -> np.ndarray:
    vector = np.array(observation, np.float32).ravel()
    if not np.isfinite(vector).all():
        raise InputError(f"the environment gave the observation {vector}, which is not finite")
    return vector
