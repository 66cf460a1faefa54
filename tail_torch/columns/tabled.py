"""The report of a tabular run whose states have features."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from tail_torch.columns.findings import ColumnResult, Findings
from tail_torch.columns.report import Subject, write_report
from tail_torch.io.episodes import Column
from tail_torch.result import Result
from tail_torch.tabular.policy import TabularPolicy
from tail_torch.tabular.space import Space


def report_files(
    space: Space, policy: TabularPolicy, result: Result, episodes: int, notes: Sequence[str]
) -> dict[str, Callable[[Path], None]]:
    """`report.html` and what writes it, if the learner looked at the features."""
    if not isinstance(result, ColumnResult):
        return {}
    return {"report.html": partial(_write, space, policy, result.findings[0], episodes, notes)}


def _write(
    space: Space,
    policy: TabularPolicy,
    findings: Findings,
    episodes: int,
    notes: Sequence[str],
    path: Path,
) -> None:
    from scipy.spatial import KDTree

    assert space.features is not None
    states = space.features[0, : space.own_states].numpy(force=True).astype(float)
    spreads = np.where(states.std(0) > 0, states.std(0), 1)
    nearest = KDTree(states / spreads, balanced_tree=False)

    def chances(values: np.ndarray, steps: np.ndarray | None) -> np.ndarray:
        """A row that is no state of the task stands for the nearest one."""
        assert steps is not None
        return policy.probabilities[0, steps.astype(int), nearest.query(values / spreads)[1]]

    names = space.feature_names or [f"feature {axis}" for axis in range(states.shape[1])]
    actions = policy.action_names or list(map(str, range(space.actions)))
    columns = [Column(name) for name in names]
    subject = Subject(columns, actions, findings, chances, episodes, policy.seeds, notes, states)
    write_report(subject, path)
