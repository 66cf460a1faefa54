"""Between a file's episodes and a task's trajectories."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tail_torch.errors import InputError, require, require_count, require_memory
from tail_torch.io.endings import stated_endings, told_endings
from tail_torch.io.episodes import CUT_OFF, ENDED, Episodes, locate
from tail_torch.io.labels import Logged, Vocabulary, inferred
from tail_torch.io.readers.names import spelling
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


@dataclass(frozen=True)
class Completed(Trajectories):
    """A log whose endings the task's dynamics have filled in."""

    logged: Trajectories | None = None
    """What the file alone says. A learner that does not know the dynamics must get this."""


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
    episodes.require_actions()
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
        raise InputError(f"{episodes.source}: {error}") from error
    return TabularTask(space, seeds, state_names=state_names, action_names=action_names)


def encode(episodes: Episodes, task: TabularTask, check_dynamics: bool = True) -> Trajectories:
    """Check `episodes` against `task`, and give each of its seeds all of them.

    With `check_dynamics`, known dynamics must allow each step, and tell how episodes ended.
    Without it, the result holds nothing of them.
    """
    space = task.space
    episodes.require_actions()
    _require_horizon(episodes, space.horizon, "env.horizon")
    require_memory(
        space.batch * len(episodes) * space.horizon * BYTES_A_STEP,
        f"{episodes.source}, as {len(episodes):,} episodes of {space.horizon:,} steps "
        f"for each of {space.batch:,} seeds,",
    )
    states, actions, finals = _numbered(episodes, task)
    steps = space, episodes.lengths, states, actions
    stated = stated_endings(episodes, space, finals, insist=task.dynamics is None)
    if task.dynamics is None or not check_dynamics:
        return _trajectories(*steps, *stated)
    support, last = Support(task.dynamics), episodes.lengths.cumsum() - 1
    told = told_endings(episodes, support, states[last], actions[last], finals)
    _require_possible(episodes, task, support, states, actions, told[0])
    whole = _trajectories(*steps, *told)
    if all(map(np.array_equal, stated, told)):
        return whole
    logged = _trajectories(*steps, *stated)
    return Completed(space, whole.states, whole.actions, whole.lengths, logged=logged)


def _trajectories(
    space: Space,
    lengths: np.ndarray,
    states: np.ndarray,
    actions: np.ndarray,
    finals: np.ndarray,
    ended: np.ndarray,
) -> Trajectories:
    state_rows = _padded(states, lengths, np.where(ended, finals, UNOBSERVED), space.horizon + 1)
    state_rows[np.arange(len(lengths)), lengths] = finals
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
    states = _state_vocabulary(episodes, task).number(Logged(episodes, "state"))
    actions = Vocabulary(space.actions, task.action_names).number(Logged(episodes, "action"))
    finals = np.full(len(episodes), UNOBSERVED)
    finals[episodes.has_final] = states[len(actions) :]
    return states[: len(actions)], actions, finals


def _state_vocabulary(episodes: Episodes, task: TabularTask) -> Vocabulary:
    """A log's named columns are the task's features of those names, or else all, in order."""
    space, count = task.space, task.space.own_states
    if space.features is None:
        return Vocabulary(count, task.state_names)
    features = space.features[0, :count].numpy(force=True)
    theirs = list(map(spelling, space.feature_names or ()))
    ours = [spelling(column.name) for column in episodes.columns or ()]
    if ours and set(ours) <= set(theirs):
        return Vocabulary(count, None, features[:, list(map(theirs.index, ours))])
    require(
        all(theirs.index(name) == place for place, name in enumerate(ours) if name in theirs),
        f"demos.columns.state lists {', '.join(ours)}, but the task's features are "
        f"{', '.join(theirs)}. Use those names, or that order",
    )
    return Vocabulary(count, task.state_names, features)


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
    if (impossible := ~support.starts[states[firsts]]).any():
        episode = int(impossible.argmax())
        fault = f"starting in state {named(states[firsts[episode]])} has probability 0"
        raise episodes.refusal(episode, f"{fault}. {UNKNOWN_TRANSITIONS}")
    steps = np.arange(len(states)) - firsts.repeat(lengths)
    successors = np.roll(states, -1)
    successors[firsts + lengths - 1] = finals
    allowed = support.allows(steps, states, actions, successors.clip(0))
    if (impossible := ~allowed & (successors != UNOBSERVED)).any():
        row = impossible.argmax()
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
