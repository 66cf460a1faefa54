"""A policy over named columns, and its file."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tail_torch.columns.additive import Additive
from tail_torch.columns.bases import Basis
from tail_torch.columns.decisions import nearness_of_end
from tail_torch.columns.mixture import Mixture, chunks
from tail_torch.columns.networks import Networks
from tail_torch.columns.novelty import Familiar
from tail_torch.columns.trees import Questions, Trees
from tail_torch.errors import InputError, require, require_count
from tail_torch.io.archive import save_state
from tail_torch.io.episodes import Column
from tail_torch.protocols import Policy
from tail_torch.tabular.naming import CODE


@dataclass(frozen=True)
class Clock:
    horizon: int
    usual: int
    """The log's median step. It stands in for one that is not given, or is past the horizon."""


@dataclass(frozen=True)
class Adviser:
    """One seed's policy, on the columns' numbers."""

    mixture: Mixture
    slip: float
    clock: Clock | None
    """None if the step makes no difference."""
    familiar: Familiar

    def chances(self, values: np.ndarray, steps: np.ndarray | None = None) -> np.ndarray:
        """[N, D], and [N] steps that may be NaN → the probability of each action, [N, A]."""
        if self.clock is not None:
            steps = np.full(len(values), np.nan) if steps is None else steps
            steps = np.where(steps < self.clock.horizon, steps, self.clock.usual)
            values = np.column_stack([values, nearness_of_end(steps, self.clock.horizon)])
        meant = self.mixture.chances(values).astype(float)
        return (1 - self.slip) / meant.sum(1, keepdims=True) * meant + self.slip / meant.shape[1]

    def choose(
        self, values: np.ndarray, steps: np.ndarray, stream: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """[N] the likeliest actions or, with `stream`, drawn ones; and the largest chances."""
        actions, confidence = [], []
        for chances in map(self.chances, chunks(values), chunks(steps)):
            actions.append(
                (chances if stream is None else stream.multinomial(1, chances)).argmax(1)
            )
            confidence.append(chances.max(1))
        return np.concatenate(actions), np.concatenate(confidence)


@dataclass(frozen=True, eq=False)
class ColumnPolicy(Policy):
    seeds: Sequence[int]
    columns: Sequence[Column]
    action_names: Sequence[str] | None
    advisers: Sequence[Adviser]
    first_step: int = 0
    """Whether the log counted its steps from 0 or from 1."""

    def act(
        self,
        state: Any,
        step: ArrayLike | None = None,
        stream: np.random.Generator | None = None,
        run: int = 0,
    ) -> Any:
        """The likeliest action for a row, or one drawn from `stream`. A table gets a list of them.

        A row is a mapping from the columns' names, or a sequence in their order. A table is a
        mapping of columns, a list of rows, a 2-D array, a data frame or an Arrow table.
        """
        values, is_row = self._numbers(state)
        numbers, _ = self._adviser(run).choose(values, _steps(step, len(values)), stream)
        actions = [self._action(number) for number in numbers.tolist()]
        return actions[0] if is_row else actions

    def advise(
        self, table: Any, steps: ArrayLike | None = None, run: int = 0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The likeliest actions' numbers, their probabilities, and whether each case is novel."""
        adviser, (values, _) = self._adviser(run), self._numbers(table)
        return *adviser.choose(values, _steps(steps, len(values))), adviser.familiar.novel(values)

    def _adviser(self, run: int) -> Adviser:
        require_count("run", run, least=0, most=len(self.seeds) - 1)
        return self.advisers[run]

    def _action(self, number: int) -> Any:
        return number if self.action_names is None else self._labels[number]

    @cached_property
    def _labels(self) -> list[Any]:
        """Actions that the log gave as numbers come back as numbers."""
        names = list(self.action_names or ())
        coded = all(re.fullmatch(CODE, name) for name in names)
        return list(map(ast.literal_eval, names)) if coded else names

    def _numbers(self, state: Any) -> tuple[np.ndarray, bool]:
        """[N, D], and whether `state` is a single row."""
        from tail_torch.io.tables import column_numbers

        names = [column.name for column in self.columns]
        if hasattr(state, "column_names"):
            return column_numbers(state, self.columns), False
        if isinstance(state, Sequence) and state and all(hasattr(row, "keys") for row in state):
            keys = {key: None for row in state for key in row}
            state = {key: [row.get(key) for row in state] for key in keys}
        if not hasattr(state, "keys"):
            cells = state if isinstance(state, np.ndarray) else np.array(state, dtype=object)
            require(
                state is not None
                and cells.ndim <= 2
                and np.atleast_1d(cells).shape[-1] == len(names),
                f"a state has the columns {', '.join(names)}, by name or in that order, "
                f"not {state!r:.200}",
            )
            state = dict(zip(names, np.atleast_1d(cells).T, strict=True))
        table = dict(state)
        is_row = not any(np.ndim(cells) for cells in table.values())
        lists = {key: cells if np.ndim(cells) else [cells] for key, cells in table.items()}
        return column_numbers(lists, self.columns, "the state"), is_row

    def save(self, path: Path | str) -> None:
        save_state(path, {"column_policies": _plain(self)})

    @classmethod
    def restore(cls, state: Mapping[str, Any], path: Path) -> "ColumnPolicy":
        try:
            policy = _built(state["column_policies"])
            for _, adviser in zip(policy.seeds, policy.advisers, strict=True):
                trial = np.zeros((1, len(policy.columns)))
                adviser.chances(trial), adviser.familiar.novel(trial)
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error!r}") from error
        return policy


STORED: tuple[type, ...] = (ColumnPolicy, Column, Adviser, Clock, Familiar, Basis)
STORED += (Mixture, Trees, Questions, Additive, Networks)
"""The only classes that a file can name."""


def _plain(node: Any) -> Any:
    if is_dataclass(node):
        parts = {field.name: _plain(getattr(node, field.name)) for field in fields(node)}
        return {"class": type(node).__name__, **parts}
    if isinstance(node, Mapping):
        return {key: _plain(value) for key, value in node.items()}
    return [_plain(item) for item in node] if isinstance(node, list | tuple) else node


def _built(node: Any) -> Any:
    if isinstance(node, dict):
        parts = {key: _built(value) for key, value in node.items() if key != "class"}
        kinds = {kind.__name__: kind for kind in STORED}
        return kinds[node["class"]](**parts) if "class" in node else parts
    return [_built(item) for item in node] if isinstance(node, list) else node


def _steps(given: ArrayLike | None, count: int) -> np.ndarray:
    """[N], with NaN where none is given."""
    steps = np.asarray(np.nan if given is None else given)
    valid = steps.dtype.kind in "iuf" and steps.shape in ((), (count,))
    require(
        valid and not ((steps < 0) | (steps % 1 > 0)).any(),
        f"step must be a whole number from 0, or one for each row, not {given!r:.100}",
    )
    return np.broadcast_to(steps, count)
