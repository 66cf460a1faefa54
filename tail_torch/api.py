"""Tasks, fitting and evaluation from Python, without Hydra and without writing files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tail_torch.abstraction import Abstraction
from tail_torch.algorithms import Algorithm, TAILPlus
from tail_torch.errors import require
from tail_torch.evaluation import Evaluator, Scores, Scoring, agreement, support_scores
from tail_torch.monitor import Monitor
from tail_torch.policy import Policy
from tail_torch.result import Result
from tail_torch.task import Task, checked_seeds, draw_task
from tail_torch.trajectories import Trajectories

HELD_OUT_SHARE = 0.2
DEMONSTRATIONS_SUFFICE = (
    "bc and tail_plus need only demonstrations, as do fem and gtal with algo.transitions=demos"
)


@dataclass(frozen=True)
class Fit:
    policy: Policy
    runs: list[dict[str, Any]]
    """What is known of each seed's policy, by the names of `result.json`."""
    notes: list[str]
    """What a user should know before trusting it."""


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


def load_demos(path: Path | str, task: Task, check_dynamics: bool = True) -> Trajectories:
    """Read demonstrations of `task`, in any of the supported formats."""
    from tail_torch.io.demonstrations import read_episodes
    from tail_torch.io.encoding import encode

    return encode(read_episodes(path), task, check_dynamics=check_dynamics)


def load_log(
    path: Path | str,
    seeds: Iterable[int] = (0,),
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float64,
    *,
    states: int | Sequence[str] | None = None,
    actions: int | Sequence[str] | None = None,
    horizon: int | None = None,
) -> tuple[Task, Trajectories]:
    """Read demonstrations that come with no MDP. Sizes that are left out come from the data."""
    from tail_torch.io.demonstrations import read_episodes
    from tail_torch.io.encoding import encode, task_from_episodes

    episodes = read_episodes(path)
    task = task_from_episodes(episodes, seeds, device, dtype, states, actions, horizon)
    return task, encode(episodes, task)


def fit(
    task: Task,
    demos: Trajectories,
    algorithm: Algorithm | None = None,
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
    algorithm, monitor = algorithm or TAILPlus(), monitor or Monitor()
    require(demos.space == task.space, "the demonstrations were made for another task")
    seen, notes = task, []
    group: Callable[[Trajectories], Trajectories] = _same
    lift: Callable[[Tensor], Tensor] = _same
    if groups is not None:
        abstraction = Abstraction(groups, task)
        seen = abstraction.task(with_dynamics=algorithm.transitions in ("known", "auto"))
        group, lift, notes = abstraction.group, abstraction.lift, abstraction.contradictions(demos)

    def learn(given: Trajectories, watcher: Monitor) -> Result:
        return algorithm.fit(
            group(given), _world(seen, algorithm), task.streams("learner"), watcher
        )

    evaluator = Evaluator(task, noise)
    scoring = Scoring(monitor, evaluator, lift)
    result = learn(demos, scoring)
    policy = lift(result.policy)
    reached = evaluator.occupancy(policy)
    scores = evaluator.scores(policy, reached) | scoring.scores() | _learner_scores(result)
    scores |= support_scores(policy, reached, demos)
    if "value" not in scores and len(demos) > 1:
        # A second fit, so that the policy itself loses no demonstration.
        held, rest = demos.split(
            task.streams("held out"), max(round(HELD_OUT_SHARE * len(demos)), 1)
        )
        scores["held_out_agreement"] = agreement(lift(learn(rest, Monitor()).policy), held)

    pictures = {"policy": policy, "occupancy": reached, "expert": evaluator.expert_occupancy}
    for name, table in pictures.items():
        if table is not None:
            monitor.picture(name, table)
    if result.converged is not None and (short := int((~result.converged).sum())):
        notes.append(
            f"{short} of {task.space.batch} seeds reached the iteration limit short of the "
            "tolerance: raise algo.iterations for a tighter certificate."
        )
    return Fit(Policy.from_table(task, policy), _rows(task, scores), notes)


def evaluate(task: Task, policy: Policy, noise: float = 0) -> list[dict[str, Any]]:
    """The policy's value, gap and distance from the expert for each seed, as far as known."""
    evaluator, table = Evaluator(task, noise), policy.table(task)
    return _rows(task, evaluator.scores(table, evaluator.occupancy(table)))


def _world(task: Task, algorithm: Algorithm) -> Any:
    """All that the algorithm may know of the transitions."""
    name = type(algorithm).__name__
    others = DEMONSTRATIONS_SUFFICE
    if algorithm.transitions == "simulator":
        require(task.player, f"{name} needs an environment to play episodes in: set env. {others}")
        return task.simulator()
    if algorithm.transitions == "known":
        if task.player:
            others = f"mbtail_plus, mbtail and oal learn them from episodes; {others}"
        require(task.dynamics, f"{name} needs known transitions, and this task has none. {others}")
    return None if algorithm.transitions == "demos" else task.dynamics


def _same(value: Any) -> Any:
    return value


def _learner_scores(result: Result) -> Scores:
    values = {field.name: getattr(result, field.name) for field in fields(result)[1:]}
    batch, device = result.policy.shape[:1], result.policy.device
    return {
        name: torch.as_tensor(value, device=device).expand(batch)
        for name, value in values.items()
        if value is not None
    }


def _rows(task: Task, scores: Scores) -> list[dict[str, Any]]:
    columns = {"seed": task.seeds} | {name: values.tolist() for name, values in scores.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
