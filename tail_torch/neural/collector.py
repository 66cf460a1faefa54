"""Steps in the real task: what a neural learner's simulator runs. Rewards stop here."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from tail_torch.envs.gym.stepping import Stepper
from tail_torch.neural.actions import Actions
from tail_torch.neural.observations import Observations
from tail_torch.neural.steps import Steps
from tail_torch.randomness import Streams


class Behaviour(NamedTuple):
    act: Callable[[np.ndarray, int], np.ndarray]
    """(observations [B, D], the step's number within the call) → encoded actions [B, K]"""
    lengths: Sequence[float] | None = None
    """If given, each seed plays fresh episodes, and cuts them off after so many steps."""


class Collector:
    """One copy of the task for each seed. An episode goes on from one call to the next."""

    def __init__(self, steppers: Sequence[Stepper], observed: Observations, actions: Actions):
        self._steppers, self._observed, self._actions = steppers, observed, actions
        self._seeds = [0] * len(steppers)
        self.returns: list[list[float]] = [[] for _ in steppers]
        """Of each seed's finished episodes, for the task's logs."""
        self.episodes = [0] * len(steppers)
        """How many each seed has begun."""

    def __call__(self, behaviour: Behaviour, count: int, streams: Streams) -> Steps:
        columns: list[tuple[Any, ...]] = []
        for index in range(count):
            self._begin_episodes(behaviour.lengths, index == 0, streams)
            observations = self._observations()
            actions = behaviour.act(observations, index)
            for run, row in enumerate(self._actions.decode(actions)):
                stepper = self._steppers[run]
                stepper.step(self._actions.flat.element(row))
                if not stepper.running:
                    self.returns[run].append(stepper.total)
            ended = [stepper.ended for stepper in self._steppers]
            times = [len(stepper.actions) - 1 for stepper in self._steppers]
            columns.append(
                (observations, actions, self._observations(), ended, times, [0] * len(times))
            )
        fields = (np.array(field, np.float32) for field in zip(*columns, strict=True))
        return Steps(
            *(torch.from_numpy(field).transpose(0, 1).to(streams.device) for field in fields)
        )

    def _begin_episodes(
        self, lengths: Sequence[float] | None, first: bool, streams: Streams
    ) -> None:
        for run, stepper in enumerate(self._steppers):
            cut = lengths and (first or len(stepper.actions) >= lengths[run])
            if cut or not stepper.running:
                self.episodes[run] += 1
                self._seeds[run] = int(streams.generators[run].integers(2**31))
                stepper.reset(self._seeds[run])

    def _observations(self) -> np.ndarray:
        return self._observed.encode([stepper.observations[-1] for stepper in self._steppers])

    def state_dict(self) -> dict[str, Any]:
        flat = self._actions.flat
        taken = [
            np.array([flat.numbers(action) for action in stepper.actions])
            if stepper.running
            else None
            for stepper in self._steppers
        ]
        return {
            "seeds": self._seeds,
            "taken": taken,
            "returns": self.returns,
            "episodes": self.episodes,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Gymnasium cannot save a state, so each open episode is played again from its seed."""
        self._seeds, self.returns, self.episodes = (
            state["seeds"],
            state["returns"],
            state["episodes"],
        )
        for stepper, seed, taken in zip(self._steppers, self._seeds, state["taken"], strict=True):
            stepper.running = False
            if taken is not None:
                stepper.reset(seed)
                for row in taken:
                    if stepper.running:  # A task that its seed does not fix may end sooner.
                        stepper.step(self._actions.flat.element(row))
