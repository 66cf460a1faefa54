"""A learned tabular policy, in the user's own numbering and names."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from tail_torch.errors import InputError, require, require_count
from tail_torch.protocols import Policy
from tail_torch.tabular import policy_file
from tail_torch.tabular.naming import Naming
from tail_torch.tabular.task import TabularTask
from tail_torch.tabular.transfer import transfer


@dataclass(frozen=True, eq=False)
class TabularPolicy(Policy):
    probabilities: np.ndarray
    """[seeds, H, S, A]"""
    seeds: Sequence[int]
    state_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None
    _: KW_ONLY
    pooled: np.ndarray | None = None
    """[seeds, S, A] the policy without a step; left out, it is pooled from `probabilities`."""
    shown: np.ndarray | None = None
    """[seeds, S] whether a demonstration acted in the state, or in its group."""
    features: np.ndarray | None = None
    """[S, F]"""
    feature_names: Sequence[str] | None = None
    spaces: Mapping[str, Any] | None = None
    """A Gymnasium task's "observation" and "action" spaces, described."""
    partial: bool = False
    """Whether it is from a log alone, which shows only a part of a task. It is then uniform in the
    states that it lacks, and pooled past its horizon."""
    sorted_keys: bool = False
    """Whether its names list the parts of a dict by sorted key, as format 1 did."""

    @classmethod
    def from_table(
        cls, task: TabularTask, table: Tensor, visits: Tensor | None = None
    ) -> "TabularPolicy":
        """`visits` [B, H, S, 1] counts the demonstrations' steps."""
        space, features = task.space, task.space.features
        own = table[:, :, : space.own_states].numpy(force=True)
        counts = None if visits is None else visits[:, :, : space.own_states, 0].numpy(force=True)
        shared = features is not None and bool((features == features[:1]).all())
        columns = features[0, : space.own_states] if features is not None and shared else None
        return cls(
            own,
            task.seeds,
            task.state_names,
            task.action_names,
            pooled=None if counts is None else _pool(own, counts),
            shown=None if counts is None else counts.sum(1) > 0,
            features=None if columns is None else columns.numpy(force=True),
            feature_names=space.feature_names if shared else None,
            spaces=task.spaces,
            partial=task.dynamics is None and task.player is None,
        )

    def act(
        self,
        state: Any,
        step: int | None = None,
        stream: np.random.Generator | None = None,
        run: int = 0,
    ) -> Any:
        """The likeliest action at `step` (from 0), or one drawn from `stream`.

        `state` is a number, a name, or an observation as the task gives it. Without a step, the
        policy is pooled over the steps. `run` is the seed's place in the batch.
        """
        number = self._naming.state_number(state)
        if step is not None:
            require_count("step", step, least=0)
        row = self._rows(np.array([number]), None if step is None else np.array([step]), run)[0]
        action = row.argmax() if stream is None else stream.choice(len(row), p=row / row.sum())
        return self._naming.action(int(action))

    def advise(
        self, states: ArrayLike, steps: ArrayLike | None = None, run: int = 0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The likeliest actions' numbers, their probabilities, and whether each state is novel.

        `states` are [N] numbers or names, or [N, D] rows of digits or features; `steps` is [N].
        """
        numbers = self._naming.state_numbers(np.asarray(states))
        if steps is not None:
            steps = np.asarray(steps)
            whole = steps.dtype.kind in "iuf" and ((steps >= 0) & (steps % 1 == 0)).all()
            require(whole and steps.shape == numbers.shape, "each state needs a step from 0")
        rows = self._rows(numbers, steps, run)
        shown = True if self.shown is None else self.shown[run, numbers]
        return rows.argmax(1), rows.max(1), ~((numbers >= 0) & shown)

    def table(self, task: TabularTask) -> Tensor:
        """The policy on `task`, with its absorbing state. One seed's policy serves any batch."""
        return transfer(self, task)

    @cached_property
    def without_step(self) -> np.ndarray:
        """[seeds, S, A]"""
        if self.pooled is not None:
            return self.pooled
        # Without the demonstrations' visits, a step weighs as much as it prefers some action.
        return _pool(self.probabilities, np.ptp(self.probabilities, axis=-1))

    def _rows(self, states: np.ndarray, steps: np.ndarray | None, run: int) -> np.ndarray:
        """[N, A] the probabilities in `states`, of which those that the policy lacks are < 0."""
        runs, horizon, _, actions = self.probabilities.shape
        require_count("run", run, least=0, most=runs - 1)
        known = states.clip(0)
        if steps is None:
            rows = self.without_step[run, known]
        else:
            rows = self.probabilities[run, steps.clip(0, horizon - 1).astype(int), known]
            if (late := steps >= horizon).any():
                if not self.partial:
                    raise InputError(f"step must be from 0 to {horizon - 1}, not {steps.max()}")
                rows[late] = self.without_step[run, known[late]]
        return np.where(states[:, None] < 0, 1 / actions, rows.astype(float))

    @cached_property
    def _naming(self) -> Naming:
        return Naming(self)

    def axes(self) -> dict[str, Any]:
        """What labels the axes of its table, by the names of its file."""
        lists = {key: getattr(self, key) for key in ("seeds", "state_names", "action_names")}
        return {key: labels for key, labels in lists.items() if labels is not None}

    def save(self, path: Path | str) -> None:
        policy_file.write(self, path)

    @classmethod
    def restore(cls, arrays: Mapping[str, np.ndarray], path: Path) -> "TabularPolicy":
        return cls(**policy_file.fields(arrays, path))


def _pool(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean over steps with `weights` [seeds, H, S]; the plain one where they are all 0."""
    sums = np.einsum("bhs,bhsa->bsa", weights + ~weights.any(1, keepdims=True), probabilities)
    return sums / sums.sum(-1, keepdims=True)
