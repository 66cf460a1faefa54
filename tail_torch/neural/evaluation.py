"""Whole episodes of an expert or a policy, and their returns."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from tail_torch.envs.gym.spaces import Flat
from tail_torch.envs.gym.stepping import Actor, Env, Played, Stepper, play
from tail_torch.errors import InputError, require_count
from tail_torch.io.episodes import CUT_OFF, ENDED, Episodes
from tail_torch.neural.actions import Actions
from tail_torch.randomness import generator

EPISODES = 20
MakeEnv = Callable[[], Env]


@dataclass(frozen=True)
class Agent:
    """Whoever plays: an expert, a policy or chance."""

    act: Actor
    side_by_side: int = EPISODES
    """How many episodes it may play at once."""

    @classmethod
    def of_function(cls, function: Callable[[Any], Any]) -> "Agent":
        """It plays one episode at a time, since a user's function may remember the past."""
        return cls(_Function(function), side_by_side=1)

    @classmethod
    def random(cls, actions: Actions, stream: np.random.Generator) -> "Agent":
        return cls(lambda running: [_random_action(actions, stream) for _ in running])

    def with_noise(self, noise: float, actions: Actions, stream: np.random.Generator) -> "Agent":
        """With probability `noise`, its action is uniformly random."""

        def act(running: Sequence[Stepper]) -> list[Any]:
            chosen = list(self.act(running))
            for place in np.flatnonzero(stream.random(len(chosen)) < noise):
                chosen[place] = _random_action(actions, stream)
            return chosen

        return Agent(act, self.side_by_side)


class Arena(ExitStack):
    """Copies of a task for whole episodes, made as they are needed and closed with it."""

    def __init__(self, make_env: MakeEnv):
        super().__init__()
        self._make_env, self._steppers = make_env, list[Stepper]()

    def steppers(self, count: int) -> list[Stepper]:
        while len(self._steppers) < count:
            self._steppers.append(Stepper(self.enter_context(self._make_env())))
        return self._steppers[:count]

    def play(
        self, agent: Agent, count: int, seed: int, purpose: str = "evaluation"
    ) -> list[Played]:
        """Every agent meets the same starts for one `seed` and `purpose`."""
        starts = generator(seed, purpose).integers(2**31, size=count).tolist()
        return list(play(self.steppers(min(count, agent.side_by_side)), agent.act, starts))

    def episodes(self, played: Sequence[Played], source: str) -> Episodes:
        (stepper,) = self.steppers(1)
        numbers = Flat(stepper.env.action_space).numbers
        actions = np.array([numbers(action) for episode in played for action in episode.actions])
        return Episodes(
            source=source,
            ids=range(len(played)),
            lengths=np.array([len(episode.actions) for episode in played]),
            states=np.concatenate([episode.observations[:-1] for episode in played]),
            actions=actions if stepper.env.action_space.shape != () else actions[:, 0],
            final_states=np.array([episode.observations[-1] for episode in played]),
            has_final=np.ones(len(played), dtype=bool),
            endings=np.array([ENDED if episode.ended else CUT_OFF for episode in played]),
            returns=np.array([episode.total for episode in played]),
        )


def record(make_env: MakeEnv, expert: Callable[[Any], Any], count: int, seed: int) -> Episodes:
    """`count` whole episodes of `expert`, a function of one observation or of a batch of them."""
    require_count("count", count)
    with Arena(make_env) as arena:
        played = arena.play(Agent.of_function(expert), count, seed, "demonstrations")
        return arena.episodes(played, "the expert's episodes")


def mean_return(
    make_env: MakeEnv, actor: Callable[[Any], Any], seed: int, episodes: int = EPISODES
) -> float:
    """The mean over fresh episodes of `actor`, a function as for `record`."""
    with Arena(make_env) as arena:
        return mean_total(arena.play(Agent.of_function(actor), episodes, seed))


def mean_total(played: Iterable[Played]) -> float:
    return float(np.mean([episode.total for episode in played]))


def _random_action(actions: Actions, stream: np.random.Generator) -> Any:
    return actions.flat.element(actions.decode(actions.random(stream)))


class _Function:
    """Calls a function of one observation, or of a batch. Its first call shows which it is."""

    def __init__(self, function: Callable[[Any], Any]):
        self._function = function
        self._batched: bool | None = None

    def __call__(self, running: Sequence[Stepper]) -> list[Any]:
        (stepper,) = running
        if self._batched is None:
            self._actions = Flat(stepper.env.action_space)
            return [self._first_call(stepper.observation)]
        return [self._call(stepper.observation, self._batched)]

    def _first_call(self, observation: Any) -> Any:
        failures = []
        for batched in False, True:
            try:
                action = self._call(observation, batched)
            except Exception as error:  # Whatever the wrong form of its argument makes it raise.
                failures.append(error)
            else:
                self._batched = batched
                return action
        raise InputError(
            f"the expert must map an observation to an action in {self._actions.space}. Given one "
            f"it fails with {failures[0]!r:.200}, and given a batch with {failures[1]!r:.200}"
        ) from failures[0]

    def _call(self, observation: Any, batched: bool) -> Any:
        action = (
            self._function(np.array([observation]))[0] if batched else self._function(observation)
        )
        if np.ndim(action) and self._actions.space.shape == ():
            (action,) = action
        return self._actions.element(self._actions.numbers(action))
