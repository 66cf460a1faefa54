"""Tasks, fitting and evaluation from Python, without Hydra and without writing files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import torch
from numpy.typing import ArrayLike

from tail_torch.algorithms import TAILPlus
from tail_torch.errors import require
from tail_torch.io.episodes import Episodes
from tail_torch.io.layout import ColumnNames, Layout
from tail_torch.monitor import Monitor
from tail_torch.protocols import Learner, Policy, Task, checked_seeds, needs_table
from tail_torch.result import Fit, rows
from tail_torch.sealing import sealed
from tail_torch.tabular.task import TabularTask, draw_task


def make_task(
    environment: Any,
    seeds: Iterable[int] = (0,),
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float64,
) -> Task:
    """An `MDP`, or an environment such as those of `tail_torch.envs`, for a batch of seeds."""
    if hasattr(environment, "task"):
        return environment.task(checked_seeds(seeds), device, dtype)
    require(hasattr(environment, "draw"), f"{type(environment).__name__} is not an environment")
    return draw_task(environment, seeds, device, dtype)


def load_demos(
    path: Path | str,
    task: Task,
    check_dynamics: bool = True,
    *,
    columns: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Any:
    """Read demonstrations of `task`, in any of the supported formats."""
    return task.encode(_read(path, columns, encoding, sheet), check_dynamics)


def load_log(
    path: Path | str,
    seeds: Iterable[int] = (0,),
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float64,
    *,
    states: int | Sequence[str] | None = None,
    actions: int | Sequence[str] | None = None,
    horizon: int | None = None,
    columns: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> tuple[Task, Any]:
    """Read demonstrations that come with no MDP. Sizes that are left out come from the data."""
    from tail_torch.io.logs import task_of_log

    episodes = _read(path, columns, encoding, sheet)
    task = task_of_log(episodes, checked_seeds(seeds), device, dtype, states, actions, horizon)
    return task, task.encode(episodes)


def fit(
    task: Task,
    demos: Any,
    algorithm: Learner | None = None,
    *,
    groups: ArrayLike | None = None,
    noise: float = 0,
    monitor: Monitor | None = None,
) -> Fit:
    """Learn a policy for each seed, and score it.

    Args:
        algorithm: `TAILPlus()` if left out.
        groups: a state abstraction, [S] or [H, S].
        noise: that of the expert to score against. The learner is not told.
    """
    learner = algorithm or TAILPlus()
    if (suited := suited_task(task, learner)) is not task:
        from tail_torch.neural.untabled import recordings_of

        task, demos = suited, recordings_of(demos, cast(TabularTask, task))
    lesson = task.lesson(demos, learner, monitor or Monitor(), groups, noise)
    watcher = sealed(lesson.monitor, Monitor)
    return lesson.review(
        learner.learn(lesson.demos, lesson.access, task.streams("learner"), watcher)
    )


def evaluate(task: Task, policy: Policy, noise: float = 0) -> list[dict[str, Any]]:
    """The policy's value, gap and distance from the expert for each seed, as far as known."""
    return rows(task.seeds, suited_task(task, policy).evaluate(policy, noise))


def suited_task(task: Task, user: Learner | Policy | None) -> Task:
    """`task`, or for a neural learner or policy the same task without its table."""
    if needs_table(user) or not isinstance(task, TabularTask):
        return task
    from tail_torch.neural.untabled import without_table

    return without_table(task)


def _read(
    path: Path | str, columns: Mapping[str, Any] | None, encoding: str | None, sheet: str | None
) -> Episodes:
    from tail_torch.io.demonstrations import read_episodes

    return read_episodes(path, Layout(ColumnNames.of(columns), encoding, sheet))
