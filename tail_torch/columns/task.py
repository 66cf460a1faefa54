"""The task that a log alone describes, when its states are columns. It has no table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike

from tail_torch.columns.findings import ColumnResult, Findings
from tail_torch.columns.log import Log
from tail_torch.columns.report import Subject, write_report
from tail_torch.columns.trees import LARGEST
from tail_torch.errors import InputError, require, require_count, require_memory
from tail_torch.io.episodes import UNKNOWN_CATEGORY, Column, Episodes
from tail_torch.io.labels import Logged, Vocabulary, inferred, meaning
from tail_torch.monitor import Monitor
from tail_torch.protocols import Learner, Lesson, Policy, Task
from tail_torch.randomness import Streams
from tail_torch.result import Fit, Result, Scores, rows
from tail_torch.tabular.agreement import agreement_scores

MAX_COLUMNS = 1000
MAX_ACTIONS = 500
LITTLE_GAIN = 0.25
"""A policy that mends less than this part of the commonest action's mistakes gets a note."""
OFTEN_WRONG = 0.7
MOST_NAMED = 5


@dataclass(frozen=True)
class ColumnTask(Task):
    seeds: Sequence[int]
    columns: Sequence[Column]
    choices: int
    action_names: Sequence[str] | None
    horizon: int

    @classmethod
    def of(
        cls,
        episodes: Episodes,
        seeds: Sequence[int],
        actions: int | Sequence[str] | None = None,
        horizon: int | None = None,
    ) -> "ColumnTask":
        episodes.require_actions()
        columns = _columns(episodes)
        require_count("the number of the state's columns", len(columns), most=MAX_COLUMNS)
        if horizon is not None:
            require_count("env.horizon", horizon)
            episodes.refuse_any(
                episodes.lengths > horizon, f"is longer than env.horizon, {horizon}"
            )
        choices, names = inferred(Logged(episodes, "action"), actions, MAX_ACTIONS)
        return cls(seeds, columns, choices, names, horizon or int(episodes.lengths.max()))

    def streams(self, purpose: str) -> Streams:
        return Streams(self.seeds, purpose)

    def demonstrate(self, count: int, noise: float = 0) -> Log:
        raise InputError("a log alone has no expert to draw demonstrations from")

    def encode(self, episodes: Episodes, check_dynamics: bool = True) -> Log:
        episodes.require_actions()
        theirs, names = _columns(episodes), [column.name for column in self.columns]
        require(
            [column.name for column in theirs] == names,
            f"{episodes.source}: the state's columns must be {', '.join(names)}",
        )
        values = episodes.states.reshape(len(episodes.states), -1).astype(float)
        require(
            not (abs(values) > LARGEST).any(),
            f"{episodes.source}: a state holds a number past ±{LARGEST:g}",
        )
        work = f"learning from {len(values):,} rows of {len(names):,} columns"
        require_memory(48 * values.size, work)
        for own, column, their in zip(values.T, self.columns, theirs, strict=True):
            if column != their:
                own[:] = _recoded(own, their, column, episodes.source)
        actions = Vocabulary(self.choices, self.action_names).number(Logged(episodes, "action"))
        numbered = replace(
            episodes,
            states=values,
            actions=actions.astype(np.int64),
            action_names=self.action_names,
            returns=None,
        )
        return Log(numbered, self.columns, self.choices, self.horizon)

    def decode(self, demos: Log, run: int = 0) -> Episodes:
        return demos.of_run(run)

    def lesson(
        self, demos: Log, learner: Learner, monitor: Monitor, groups: ArrayLike | None, noise: float
    ) -> Lesson:
        own = isinstance(demos, Log) and demos.columns == self.columns
        require(own, "the demonstrations were made for another task")
        require(groups is None, "a log whose states are columns takes no abstraction")
        require(
            getattr(learner, "reads_columns", False) and learner.transitions != "known",
            f"{type(learner).__name__} needs a table of all states, or their transitions, and this "
            "log's states are columns. Use algo=tail_plus, or give the task with env=",
        )
        return Lesson(demos, None, monitor, partial(self._review, demos))

    def evaluate(self, policy: Policy, noise: float = 0) -> Scores:
        """A log alone has no rewards, and no expert to ask."""
        return {}

    def _review(self, log: Log, result: Result) -> Fit:
        assert isinstance(result, ColumnResult)
        steps = torch.tensor([len(own.decisions) for own in result.findings], device="cpu")
        scores = {"demonstrations": torch.full_like(steps, len(log)), "demonstrated_steps": steps}
        scores |= agreement_scores(result.held_out)
        first, adviser = result.findings[0], result.policy.advisers[0]
        names = self.action_names or list(map(str, range(self.choices)))
        notes = _notes(first, names)
        subject = Subject(self.columns, names, first, adviser.chances, len(log), self.seeds, notes)
        files = {"report.html": partial(write_report, subject)}
        return Fit(result.policy, rows(self.seeds, scores), notes, files=files)


def _columns(episodes: Episodes) -> list[Column]:
    width = episodes.states[0].size
    return list(episodes.columns or (Column(f"obs_{axis}") for axis in range(width)))


def _recoded(codes: np.ndarray, theirs: Column, ours: Column, source: str) -> np.ndarray:
    """Another file numbers its categories in its own way."""
    if theirs.categories is None or ours.categories is None:
        raise InputError(f"{source}: the column {ours.name!r} is not of the kind that the task has")
    known = {meaning(name): code for code, name in enumerate(ours.categories)}
    table = [known.get(meaning(name), UNKNOWN_CATEGORY) for name in theirs.categories]
    return np.array([*table, np.nan])[np.nan_to_num(codes, nan=len(table)).astype(int)]


def _notes(findings: Findings, names: Sequence[str]) -> list[str]:
    taken, found = findings.recalls()
    if not taken.any():
        return ["The log is too short to hold any of it out, so the policy is untested."]
    agreement, commonest = found.sum() / taken.sum(), taken.max() / taken.sum()
    if commonest == 1:
        return ["The expert took only one action, so the policy always advises it."]
    if agreement - commonest < LITTLE_GAIN * (1 - commonest) or agreement < OFTEN_WRONG:
        return [
            f"The policy will often be guessing: it agrees with {agreement:.0%} of the held-out "
            f"decisions, and always taking the commonest action agrees with {commonest:.0%}. Log "
            "more decisions, or add to demos.columns.state whatever else the expert looks at."
        ]
    missed = [
        f"{names[action]!r} in {found[action]:,} of {taken[action]:,}"
        for action in np.flatnonzero(2 * found < taken)[:MOST_NAMED]
    ]
    if not missed:
        return []
    return [
        "The policy misses most uses of some actions. Of the held-out decisions that took them, it "
        f"advised {', '.join(missed)}. Log more such cases before you rely on it for them."
    ]
