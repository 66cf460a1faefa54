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
        steppers, actions = self._steppers, self._actions
        observations, taken, outcomes = [], [], []
        for index in range(count):
            for run, stepper in enumerate(steppers):
                cut = behaviour.lengths and (
                    not index or len(stepper.actions) >= behaviour.lengths[run]
                )
                if cut or not stepper.running:
                    self.episodes[run] += 1
                    self._seeds[run] = int(streams.generators[run].integers(2**31))
                    stepper.reset(self._seeds[run])
            observations.append(self._observed.encode([own.observations[-1] for own in steppers]))
            taken.append(behaviour.act(observations[-1], index))
            for stepper, row, returns in zip(
                steppers, actions.decode(taken[-1]), self.returns, strict=True
            ):
                stepper.step(actions.flat.element(row))
                if not stepper.running:
                    returns.append(stepper.total)
            outcomes.append(
                [(own.observations[-1], own.ended, len(own.actions) - 1) for own in steppers]
            )
        successors, ended, times = (
            [[own[part] for own in step] for step in outcomes] for part in range(3)
        )
        fields = (
            observations,
            taken,
            self._observed.encode(successors),
            ended,
            times,
            np.zeros_like(times),
        )  # type: ignore[arg-type]
        return Steps(
            *(
                torch.from_numpy(np.array(field, np.float32)).transpose(0, 1).to(streams.device)
                for field in fields
            )
        )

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
