"""Between a file's episodes and a task's trajectories."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from tail_torch.episodes import CUT_OFF, ENDED, UNSTATED, Episodes, locate
from tail_torch.errors import InputError, require_count, require_memory
from tail_torch.io.labels import Logged, Vocabulary, inferred
from tail_torch.sampling import BYTES_A_STEP
from tail_torch.space import MAX_ACTIONS, MAX_HORIZON, MAX_STATES, Space
from tail_torch.task import Task, checked_seeds
from tail_torch.trajectories import UNOBSERVED, Trajectories

if TYPE_CHECKING:
    from tail_torch.io.support import Support

UNKNOWN_TRANSITIONS = (
    "If the model is only approximate, use an algorithm that does not rely on it: "
    "algo=mbtail_plus, mbtail, oal or bc, or algo.transitions=demos"
)


def task_from_episodes(
    episodes: Episodes,
    seeds: Iterable[int] = (0,),
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float64,
    states: int | Sequence[str] | None = None,
    actions: int | Sequence[str] | None = None,
    horizon: int | None = None,
) -> Task:
    """The task that a log alone describes. `states` and `actions` are counts or lists of names."""
    seeds = checked_seeds(seeds)
    if horizon is None:
        _require_horizon(episodes, MAX_HORIZON, "the limit")
        horizon = int(episodes.lengths.max())
    require_count("env.horizon", horizon, most=MAX_HORIZON)
    absorbing = bool((episodes.endings == ENDED).any())
    states, state_names = inferred(Logged(episodes, "state"), states, MAX_STATES - absorbing)
    actions, action_names = inferred(Logged(episodes, "action"), actions, MAX_ACTIONS)
    try:
        space = Space(len(seeds), horizon, states + absorbing, actions, absorbing, dtype, device)
    except InputError as error:
        hint = "" if state_names else ". States that are numbers count from 0; ids can be names"
        raise InputError(f"{episodes.source}: {error}{hint}") from error
    return Task(space, seeds, state_names=state_names, action_names=action_names)


def encode(episodes: Episodes, task: Task, check_dynamics: bool = True) -> Trajectories:
    """Check `episodes` against `task`, and give each of its seeds all of them.

    Known dynamics also tell how episodes ended. With `check_dynamics`, they must allow each step.
    """
    space, lengths = task.space, episodes.lengths
    _require_horizon(episodes, space.horizon, "env.horizon")
    require_memory(
        space.batch * len(episodes) * space.horizon * BYTES_A_STEP,
        f"{episodes.source}, as {len(episodes):,} episodes of {space.horizon:,} steps "
        f"for each of {space.batch:,} seeds,",
    )
    states, actions, finals = _numbered(episodes, task)
    support = None
    if task.dynamics is None:
        finals, ended = _stated_endings(episodes, space, finals)
    else:
        from tail_torch.io.support import Support  # SciPy is slow to import.

        support = Support(task.dynamics)
        last = lengths.cumsum() - 1
        finals, ended = _told_endings(episodes, task, support, states[last], actions[last], finals)
    if support is not None and check_dynamics:
        _require_possible(episodes, task, support, states, actions, finals)

    logged = np.arange(space.horizon + 1) < lengths[:, None]
    state_rows = np.where(ended, finals, UNOBSERVED).astype(np.int32).repeat(space.horizon + 1)
    state_rows = state_rows.reshape(logged.shape)
    state_rows[logged] = states
    state_rows[np.arange(len(episodes)), lengths] = finals
    action_rows = np.where(ended, 0, UNOBSERVED).astype(np.int32).repeat(space.horizon)
    action_rows = action_rows.reshape(-1, space.horizon)
    action_rows[logged[:, :-1]] = actions

    def shared(rows: np.ndarray) -> torch.Tensor:
        return torch.tensor(rows, device=space.device).expand(space.batch, *rows.shape)

    cut = (action_rows[:, -1] == UNOBSERVED).any()
    return Trajectories(
        space, shared(state_rows), shared(action_rows), shared(lengths) if cut else None
    )


def decode(trajectories: Trajectories, task: Task, run: int = 0) -> Episodes:
    """The trajectories of the `run`th seed, up to where each ended or was cut off."""
    require_count("run", run, least=0, most=task.space.batch - 1)
    states = trajectories.states[run].numpy(force=True)
    actions = trajectories.actions[run].numpy(force=True)
    extra = states == task.space.own_states
    running = (actions != UNOBSERVED) & ~extra[:, :-1]
    lengths = running.sum(-1)
    finals = states[np.arange(len(states)), lengths]
    ended = extra.any(-1)
    return Episodes(
        source="the demonstrations",
        ids=range(len(states)),
        lengths=lengths,
        states=states[:, :-1][running],
        actions=actions[running],
        final_states=finals,
        has_final=~ended & (finals != UNOBSERVED),
        endings=np.where(ended, ENDED, CUT_OFF),
        state_names=task.state_names,
        action_names=task.action_names,
    )


def _require_horizon(episodes: Episodes, horizon: int, name: str) -> None:
    longest = int(episodes.lengths.argmax())
    if (length := episodes.lengths[longest]) > horizon:
        raise episodes.refusal(longest, f"it has {length:,} steps, but {name} is {horizon:,}")


def _numbered(episodes: Episodes, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The states [N], actions [N] and final states [m] in the task's numbering."""
    space = task.space
    features = None if space.features is None else space.features[0, : space.own_states]
    states = Vocabulary(
        space.own_states, task.state_names, None if features is None else features.numpy(force=True)
    ).number(Logged(episodes, "state"))
    actions = Vocabulary(space.actions, task.action_names).number(Logged(episodes, "action"))
    finals = np.full(len(episodes), UNOBSERVED)
    finals[episodes.has_final] = states[len(actions) :]
    return states[: len(actions)], actions, finals


def _stated_endings(
    episodes: Episodes, space: Space, finals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each episode's last state, and whether it stays there, from the file's word alone."""
    short = episodes.lengths < space.horizon
    _require_stated(episodes, short & (episodes.endings == UNSTATED))
    ended = short & (episodes.endings == ENDED)
    if ended.any() and not space.absorbing:
        raise episodes.refusal(int(ended.argmax()), "it ended, but the task has no absorbing state")
    # Some recorders call the time limit an ending, so there it is not known what came next.
    finals = np.where(episodes.endings == ENDED, UNOBSERVED, finals)
    return np.where(ended, space.own_states, finals), ended


def _told_endings(
    episodes: Episodes,
    task: Task,
    support: "Support",
    states: np.ndarray,
    actions: np.ndarray,
    finals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The same from the file and the dynamics, given each episode's last state and action."""
    space, steps, has_final = task.space, episodes.lengths - 1, episodes.has_final
    short = episodes.lengths < space.horizon
    stated = short & (
        episodes.endings == ENDED
    )  # Not at the time limit, which some call an ending.
    exits, only_exit, may_go_on = support.exits(steps, states, actions)
    known_finals = np.where(has_final, finals, 0)
    if space.absorbing:
        # The table leads to the extra state where the log shows the one that the episode ended in.
        may_go_on = np.where(
            has_final, support.allows(steps, states, actions, known_finals), may_go_on
        )
        ended = stated | (exits > 0) & ~may_go_on
        finals = np.where(ended, space.own_states, finals)
    else:
        told = ~has_final & (exits == 1) & (stated | ~may_go_on)
        ended = told | has_final & support.sinks[known_finals]
        finals = np.where(told, only_exit, finals)
        for episode in np.flatnonzero(
            short & ~ended & (stated | ~has_final & ~may_go_on & (exits > 1))
        )[:1]:
            fault = "it ended, but its last step leads to no state that the MDP never leaves"
            if exits[episode] > 1 and not has_final[episode]:
                fault = "it ended in one of several states: add a last row with that state"
            raise episodes.refusal(int(episode), fault, steps[episode])
    open_ended = short & ~ended & ~has_final & (exits > 0)
    _require_stated(episodes, open_ended & (episodes.endings == UNSTATED))
    return finals, ended


def _require_stated(episodes: Episodes, unclear: np.ndarray) -> None:
    if unclear.any():
        episode = int(unclear.argmax())
        raise episodes.refusal(
            episode,
            f"it stops after {episodes.lengths[episode]} steps, before the horizon. The file does "
            "not say whether it ended or was cut off, and no dynamics tell: add `terminated`, "
            "true on the last row of each episode that ended and false elsewhere",
        )


def _require_possible(
    episodes: Episodes,
    task: Task,
    support: "Support",
    states: np.ndarray,
    actions: np.ndarray,
    finals: np.ndarray,
) -> None:
    def named(number: int, names: Sequence[str] | None = task.state_names) -> str:
        return str(number) if names is None else repr(names[number])

    lengths = episodes.lengths
    firsts = lengths.cumsum() - lengths
    for episode in np.flatnonzero(~support.starts[states[firsts]])[:1]:
        fault = f"starting in state {named(states[firsts[episode]])} has probability 0"
        raise episodes.refusal(int(episode), f"{fault}. {UNKNOWN_TRANSITIONS}")
    steps = np.arange(len(states)) - firsts.repeat(lengths)
    successors = np.roll(states, -1)
    successors[firsts + lengths - 1] = finals
    allowed = support.allows(steps, states, actions, successors.clip(0))
    for row in np.flatnonzero(~allowed & (successors != UNOBSERVED))[:1]:
        episode, step = locate(row, lengths)
        ends = successors[row] == task.space.own_states
        outcome = "ending" if ends else f"reaching state {named(successors[row])}"
        raise episodes.refusal(
            episode,
            f"{outcome} from state "
            f"{named(states[row])} by action {named(actions[row], task.action_names)} "
            f"has probability 0. {UNKNOWN_TRANSITIONS}",
            step,
        )
