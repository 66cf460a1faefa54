"""Steps in the real task: what a neural learner's simulator runs. Rewards stop here."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from tail_torch.envs.gym.copies import Copies, Moment
from tail_torch.neural.actions import Actions
from tail_torch.neural.observations import Observations
from tail_torch.neural.steps import Steps
from tail_torch.randomness import Streams

NOT_BEGUN = Moment([], 0, 0, ended=False, running=False)


class Behaviour(NamedTuple):
    act: Callable[[np.ndarray, int], np.ndarray]
    """(observations [B, D], the step's number within the call) → encoded actions [B, K]"""
    lengths: Sequence[float]
    """For each seed, the steps after which an episode is cut off."""
    fresh: bool = True
    """Whether it begins with new episodes. If not, it goes on with the open ones."""


class Collector:
    """One copy of the task for each seed. An episode goes on from one call to the next."""

    def __init__(self, copies: Copies, count: int, observed: Observations, actions: Actions):
        self._copies, self._observed, self._actions = copies, observed, actions
        self._moments = dict.fromkeys(range(count), NOT_BEGUN)
        self._seeds = [0] * count
        self._taken: list[list[np.ndarray]] = [[] for _ in range(count)]
        self.returns: list[list[float]] = [[] for _ in range(count)]
        """Of each seed's past episodes, whole or cut off, for the task's logs."""
        self.episodes = [0] * count
        """How many each seed has begun."""

    def __call__(self, behaviour: Behaviour, count: int, streams: Streams) -> Steps:
        columns: list[tuple[Any, ...]] = []
        for index in range(count):
            self._begin_episodes(behaviour.lengths, behaviour.fresh and index == 0, streams)
            observations = self._observations()
            actions = behaviour.act(observations, index)
            self._step(dict(enumerate(self._actions.decode(actions))))
            ended = [moment.ended for moment in self._moments.values()]
            times = [moment.time - 1 for moment in self._moments.values()]
            columns.append(
                (observations, actions, self._observations(), ended, times, [0] * len(times))
            )
        fields = (np.array(field, np.float32) for field in zip(*columns, strict=True))
        return Steps(
            *(torch.from_numpy(field).transpose(0, 1).to(streams.device) for field in fields)
        )

    def _begin_episodes(self, lengths: Sequence[float], anew: bool, streams: Streams) -> None:
        fresh = [
            run
            for run, moment in self._moments.items()
            if anew or not moment.running or moment.time >= lengths[run]
        ]
        for run in fresh:
            if self._moments[run].time:
                self.returns[run].append(self._moments[run].total)
            self.episodes[run] += 1
            self._seeds[run] = int(streams.generators[run].integers(2**31))
        self._reset(fresh)

    def _reset(self, runs: Sequence[int]) -> None:
        self._moments |= self._copies.call("reset", {run: self._seeds[run] for run in runs})
        for run in runs:
            self._taken[run] = []

    def _step(self, rows: Mapping[int, np.ndarray]) -> None:
        element = self._actions.flat.element
        self._moments |= self._copies.call("step", {run: element(rows[run]) for run in rows})
        for run, row in rows.items():
            self._taken[run].append(row)

    def _observations(self) -> np.ndarray:
        return self._observed.encode([moment.observation for moment in self._moments.values()])

    def state_dict(self) -> dict[str, Any]:
        return {
            "seeds": self._seeds,
            "taken": [
                np.array(taken) if moment.running else None
                for taken, moment in zip(self._taken, self._moments.values(), strict=True)
            ],
            "returns": self.returns,
            "episodes": self.episodes,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Gymnasium cannot save a state, so each open episode is played again from its seed."""
        self._seeds, self.returns = state["seeds"], state["returns"]
        self.episodes, self._moments = state["episodes"], dict.fromkeys(self._moments, NOT_BEGUN)
        taken = {run: rows for run, rows in enumerate(state["taken"]) if rows is not None}
        self._reset(list(taken))
        # A task that its seed does not fix may end sooner.
        while rows := {
            run: taken[run][moment.time]
            for run, moment in self._moments.items()
            if moment.running and moment.time < len(taken[run])
        }:
            self._step(rows)
