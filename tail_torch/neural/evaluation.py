"""Whole episodes of an actor, and their returns: the only reader of the true reward."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from tail_torch.neural.actions import Actions
from tail_torch.neural.experts import Actor
from tail_torch.randomness import generator

EPISODES = 20

MakeEnv = Callable[[], gymnasium.Env[Any, Any]]


class Played(NamedTuple):
    """One episode: T + 1 observations, T actions and T rewards."""

    observations: list[np.ndarray]
    actions: list[np.ndarray]
    rewards: list[float]
    ended: list[bool]


def play(
    make_env: MakeEnv, actor: Actor, count: int, stream: np.random.Generator
) -> Iterator[Played]:
    """Play `count` episodes to their end, several side by side to share the actor's calls."""
    seeds = stream.integers(2**31, size=count).tolist()
    with ExitStack() as stack:
        envs = [stack.enter_context(make_env()) for _ in range(min(count, EPISODES))]
        for first in range(0, count, len(envs)):
            running = [
                (env, Played([np.array(env.reset(seed=seed)[0])], [], [], []))
                for env, seed in zip(envs, seeds[first:], strict=False)
            ]
            episodes = [episode for _, episode in running]
            while running:
                actions = actor(np.array([episode.observations[-1] for _, episode in running]))
                running = [
                    pair
                    for pair, action in zip(running, actions, strict=True)
                    if _step(*pair, action)
                ]
            yield from episodes


def mean_return(make_env: MakeEnv, actor: Actor, seed: int, episodes: int = EPISODES) -> float:
    """The mean over fresh episodes. Every actor meets the same starts for one `seed`."""
    played = play(make_env, actor, episodes, generator(seed, "evaluation"))
    return float(np.mean([sum(episode.rewards) for episode in played]))


def with_noise(actor: Actor, noise: float, actions: Actions, stream: np.random.Generator) -> Actor:
    """`actor`, except that with probability `noise` the action is uniformly random."""

    def noisy(observations: np.ndarray) -> np.ndarray:
        chosen = actor(observations)
        for row in np.flatnonzero(stream.random(len(chosen)) < noise):
            chosen[row] = actions.decode(actions.random(stream))
        return chosen

    return noisy


def random_actor(actions: Actions, stream: np.random.Generator) -> Actor:
    return lambda observations: actions.decode(
        np.array([actions.random(stream) for _ in observations])
    )


def _step(env: gymnasium.Env[Any, Any], episode: Played, action: np.ndarray) -> bool:
    """Extend `episode` by one step, and say whether it goes on."""
    observation, reward, ended, cut_off, _ = env.step(action)
    for column, entry in zip(
        episode, (np.array(observation), action, float(reward), ended), strict=True
    ):
        column.append(entry)  # type: ignore[attr-defined]
    return not (ended or cut_off)
