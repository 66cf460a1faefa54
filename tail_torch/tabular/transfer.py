"""A policy as a table of a task, which need not be the one that it was learned in."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from tail_torch.errors import InputError, require
from tail_torch.io.labels import Vocabulary, meaning
from tail_torch.tabular.task import TabularTask

if TYPE_CHECKING:
    from tail_torch.tabular.policy import TabularPolicy


def transfer(policy: "TabularPolicy", task: TabularTask) -> Tensor:
    """States and actions are matched by name. In the states that the policy lacks it is uniform."""
    space = task.space
    batch, horizon, *sizes = policy.probabilities.shape
    require(batch in (1, space.batch), f"the policy has {batch} seeds, the task {space.batch}")
    states = _places("state", policy, task, sizes[0], space.own_states)
    actions = _places("action", policy, task, sizes[1], space.actions)
    if states is None or actions is None or not (policy.partial or horizon == space.horizon):
        needed = [space.horizon, space.own_states, space.actions]
        raise InputError(
            f"the policy's [H, S, A] is {[horizon, *sizes]}, but the task's is {needed}"
        )
    table, pairs = space.table(space.uniform), (states[:, None], actions)
    if policy.partial:  # It knows no other actions.
        table[:, :, : space.own_states] = 0
        table[:, :, : space.own_states, actions] = 1 / len(actions)
    table[:, :, states] = 0
    table[:, :horizon, *pairs] = torch.tensor(policy.probabilities[:, : space.horizon]).to(table)
    if horizon < space.horizon:
        table[:, horizon:, *pairs] = torch.tensor(policy.without_step[:, None]).to(table)
    return table


def _places(
    kind: str, policy: "TabularPolicy", task: TabularTask, count: int, total: int
) -> np.ndarray | None:
    """Where a policy's `count` states or actions lie among a task's `total`; None if unclear."""
    ours, theirs = getattr(policy, f"{kind}_names"), getattr(task, f"{kind}_names")
    if ours is None and theirs is None:
        return np.arange(count) if count == total or (policy.partial and count < total) else None
    if not policy.partial and (ours is None or theirs is None):
        return np.arange(count) if count == total else None
    names = ours or [str(number) for number in range(count)]
    if policy.sorted_keys and task.spaces is not None and theirs is not None:
        from tail_torch.envs.gym.numbering import in_sorted_order

        theirs = in_sorted_order(theirs, task.spaces["observation" if kind == "state" else kind])
    features = task.space.features if kind == "state" and theirs is None else None
    if features is None:
        places = np.array([*map(Vocabulary(total, theirs).look_up, names)])
    else:  # A log may have shown the states as their features.
        vocabulary = Vocabulary(total, None, features[0, :total].numpy(force=True))
        places = np.array([vocabulary.look_up(_as_row(name)) for name in names])
    if (places < 0).any():
        raise InputError(
            f"the policy's {kind} {names[int(places.argmin())]!r} is not one of the task's"
        )
    return places if len(set(places)) == count else None


def _as_row(name: str) -> str | list[float]:
    key = meaning(name)
    return list(key) if isinstance(key, tuple) and len(key) > 1 else name
