"""Between a file's episodes and a task's trajectories."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from tail_torch.errors import InputError, require_count, require_memory
from tail_torch.io.endings import stated_endings, told_endings
from tail_torch.io.episodes import CUT_OFF, ENDED, Episodes, locate
from tail_torch.io.labels import Logged, Vocabulary, inferred
from tail_torch.io.support import Support
from tail_torch.protocols import checked_seeds
from tail_torch.tabular.sampling import BYTES_A_STEP
from tail_torch.tabular.space import MAX_ACTIONS, MAX_HORIZON, MAX_STATES, Space
from tail_torch.tabular.task import TabularTask
from tail_torch.trajectories import UNOBSERVED, Trajectories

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
) -> TabularTask:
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
        hint = "" if state_names else ". If the states' numbers are ids, list them in env.states"
        raise InputError(f"{episodes.source}: {error}{hint}") from error
    return TabularTask(space, seeds, state_names=state_names, action_names=action_names)


def encode(episodes: Episodes, task: TabularTask, check_dynamics: bool = True) -> Trajectories:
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
    if task.dynamics is None:
        finals, ended = stated_endings(episodes, space, finals)
    else:
        support, last = Support(task.dynamics), lengths.cumsum() - 1
        finals, ended = told_endings(episodes, support, states[last], actions[last], finals)
        if check_dynamics:
            _require_possible(episodes, task, support, states, actions, finals)

    state_rows = _padded(states, lengths, np.where(ended, finals, UNOBSERVED), space.horizon + 1)
    state_rows[np.arange(len(episodes)), lengths] = finals
    action_rows = _padded(actions, lengths, np.where(ended, 0, UNOBSERVED), space.horizon)

    def shared(rows: np.ndarray) -> torch.Tensor:
        return torch.tensor(rows, device=space.device).expand(space.batch, *rows.shape)

    cut = (action_rows[:, -1] == UNOBSERVED).any()
    return Trajectories(
        space, shared(state_rows), shared(action_rows), shared(lengths) if cut else None
    )


def decode(trajectories: Trajectories, task: TabularTask, run: int = 0) -> Episodes:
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


def _numbered(episodes: Episodes, task: TabularTask) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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


def _padded(values: np.ndarray, lengths: np.ndarray, filling: np.ndarray, width: int) -> np.ndarray:
    rows = filling.astype(np.int32)[:, None].repeat(width, axis=1)
    rows[np.arange(width) < lengths[:, None]] = values
    return rows


def _require_possible(
    episodes: Episodes,
    task: TabularTask,
    support: Support,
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
