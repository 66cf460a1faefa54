"""The one place where a Gymnasium task is reset and stepped."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import gymnasium

from tail_torch.envs.gym.spaces import Flat
from tail_torch.io.episodes import ended_early

Env = gymnasium.Env[Any, Any]


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outside in, and then the environment itself."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)


def time_limit(env: Env) -> float:
    """The most steps that an episode can take; infinite if the task states no limit."""
    limits: list[float] = [
        layer._max_episode_steps
        for layer in layers(env)
        if isinstance(layer, gymnasium.wrappers.TimeLimit)
    ]
    if not limits or hasattr(env.unwrapped, "terminal"):  # seals ends episodes at its `horizon`.
        limits.append(getattr(env.unwrapped, "horizon", None) or math.inf)
    return min(limits)


class Played(NamedTuple):
    """An episode: T + 1 observations as rows of numbers, and T actions as the task took them."""

    observations: list[list[Any]]
    actions: list[Any]
    total: float
    """Its return."""
    ended: bool
    """Whether it terminated, and was not cut off."""


class Stepper:
    """One copy of a task, and the episode that it is playing."""

    def __init__(self, env: Env):
        self.env, self.limit, self._flat = env, time_limit(env), Flat(env.observation_space)
        self.running = False

    def reset(self, seed: int) -> None:
        self.observation, _ = self.env.reset(seed=seed)
        self.observations = [self._flat.numbers(self.observation)]
        self.actions: list[Any] = []
        self.total, self.ended, self.running = 0.0, False, True

    def step(self, action: Any) -> None:
        self.observation, reward, terminated, truncated, _ = self.env.step(action)
        self.observations.append(self._flat.numbers(self.observation))
        self.actions.append(action)
        self.total += float(reward)
        self.ended = ended_early(bool(terminated), len(self.actions), self.limit)
        self.running = not (terminated or truncated) and len(self.actions) < self.limit

    def played(self) -> Played:
        return Played(self.observations, self.actions, self.total, self.ended)


Actor = Callable[[Sequence[Stepper]], Iterable[Any]]
"""The copies that are still running → an action for each."""


def play(steppers: Sequence[Stepper], actor: Actor, seeds: Iterable[int]) -> Iterator[Played]:
    """A whole episode from each of `seeds`. The copies go side by side, sharing actor calls."""
    remaining = iter(seeds)
    while wave := list(zip(steppers, islice(remaining, len(steppers)), strict=False)):
        for stepper, seed in wave:
            stepper.reset(seed)
        running = started = [stepper for stepper, _ in wave]
        while running:
            for stepper, action in zip(running, actor(running), strict=True):
                stepper.step(action)
            running = [stepper for stepper in running if stepper.running]
        yield from (stepper.played() for stepper in started)
