"""A finite Gymnasium task as a neural learner sees it: by its observations, without its table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tail_torch.envs.gym.numbering import Numbering
from tail_torch.envs.gym.spaces import Flat
from tail_torch.envs.gym.stepping import Stepper
from tail_torch.errors import InputError
from tail_torch.neural.demonstrations import Recordings
from tail_torch.neural.evaluation import Agent
from tail_torch.neural.task import VectorTask
from tail_torch.tabular.space import MAX_ACTIONS, MAX_STATES
from tail_torch.tabular.task import TabularTask
from tail_torch.trajectories import Trajectories


def without_table(task: TabularTask) -> VectorTask:
    """The table's expert, if it has one, still gives the demonstrations."""
    if task.gym is None:
        raise InputError(
            "the neural algorithms need a Gymnasium task: set env=gym. For networks on a tabular "
            "task, use solver=gradient reward=mlp policy=mlp"
        )
    untabled = task.gym.vector_task(task.seeds, task.space.device)
    if task.expert is None:
        return untabled
    observations, actions = _rows(task)
    states = {row.tobytes(): state for state, row in enumerate(observations.astype(np.float32))}
    best = task.expert[0].argmax(-1).numpy(force=True)

    def act(running: Sequence[Stepper]) -> list[Any]:
        seen = np.array([stepper.observations[-1] for stepper in running], np.float32)
        chosen = best[len(running[0].actions), [states[row.tobytes()] for row in seen]]
        return list(map(Flat(running[0].env.action_space).element, actions[chosen]))

    return replace(untabled, expert=Agent(act))


def recordings_of(demos: Trajectories, task: TabularTask) -> Recordings:
    observations, actions = _rows(task)
    episodes = [task.decode(demos, run) for run in range(len(task.seeds))]
    return Recordings(
        [
            replace(
                own,
                states=observations[own.states],
                actions=actions[own.actions],
                final_states=observations[own.final_states * own.has_final],
                state_names=None,
                action_names=None,
            )
            for own in episodes
        ]
    )


def _rows(task: TabularTask) -> tuple[np.ndarray, np.ndarray]:
    """Each state's observation [S, W], and each action's numbers [A, K]."""
    assert task.gym is not None
    with task.gym.make() as env:
        actions = np.array(list(Numbering(env.action_space, MAX_ACTIONS).rows()))
        if Flat(env.observation_space).whole.all():
            return np.array(list(Numbering(env.observation_space, MAX_STATES).rows())), actions
    assert task.space.features is not None  # As in seals, which shows a state by its features.
    return task.space.features[0, : task.space.own_states].numpy(force=True), actions
