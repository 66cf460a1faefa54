"""The last step of every reader: from rows in order to checked `Episodes`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tail_torch.errors import InputError, require
from tail_torch.io.episodes import CUT_OFF, ENDED, UNSTATED, Episodes, locate, refusal
from tail_torch.io.readers.cells import BLANK, NO, YES, distinct_rows


def endings_of(terminated: np.ndarray, truncated: np.ndarray, done: Any = BLANK) -> np.ndarray:
    """From each episode's last flags, each YES, NO or BLANK. `done` alone does not say how."""
    cut = (terminated == NO) | (truncated == YES) | (done == NO)
    told = (done == YES) & (truncated == NO)
    return np.select([terminated == YES, cut, told], [ENDED, CUT_OFF, ENDED], UNSTATED)


def assemble(
    source: object,
    ids: Sequence[object] | np.ndarray,
    observations: np.ndarray,
    counts: np.ndarray,
    actions: np.ndarray,
    lengths: np.ndarray,
    endings: np.ndarray,
    state_names: Sequence[str] | None = None,
    action_names: Sequence[str] | None = None,
    first_step: int = 0,
    returns: np.ndarray | None = None,
    **others: Any,
) -> Episodes:
    """Episode i has `lengths[i]` actions and `counts[i]` observations: as many, or one more.

    `returns` are kept only if all are finite. `others` are further fields of `Episodes`.
    """
    require(len(lengths), f"{source} holds no episodes")
    has_final = counts == lengths + 1
    if (wrong := (lengths < 1) | ~has_final & (counts != lengths)).any():
        episode = wrong.argmax()
        fault = f"it has {counts[episode]} states and {lengths[episode]} actions"
        raise refusal(source, ids[episode], fault)

    def checked(
        kind: str, values: np.ndarray, sizes: np.ndarray, names: Sequence[str] | None
    ) -> tuple[np.ndarray, Sequence[str] | None]:
        if values.dtype.kind in "US" and values.ndim == 1:
            found, places = distinct_rows(values)
            order = found.argsort()
            return order.argsort()[places], found[order].astype(str).tolist()
        if values.dtype.kind not in "biuf" or not values.size:
            raise InputError(f"{source}: each {kind} must be a number, a vector or a name")
        rows = values.reshape(len(values), -1)
        if (wrong := ~np.isfinite(rows).all(-1)).any():
            episode, step = locate(wrong.argmax(), sizes)
            fault = f"the {kind} {values[wrong.argmax()]} is not finite"
            raise refusal(source, ids[episode], fault, step + first_step)
        return (values if values.ndim == 1 else rows), names

    if others.get("columns") is None:
        observations, state_names = checked("state", observations, counts, state_names)
    if actions.shape[1:] != (0,):
        actions, action_names = checked("action", actions, lengths, action_names)
    last = counts.cumsum() - 1
    return Episodes(
        source=str(source),
        ids=ids,
        lengths=lengths,
        states=np.delete(observations, last[has_final], 0) if has_final.any() else observations,
        actions=actions,
        final_states=observations[last],
        has_final=has_final,
        endings=endings,
        state_names=state_names,
        action_names=action_names,
        first_step=first_step,
        returns=returns if returns is not None and np.isfinite(returns).all() else None,
        **others,
    )


def summed(rewards: np.ndarray | None, lengths: np.ndarray) -> np.ndarray | None:
    """Each episode's return, if there is a number for every step."""
    if rewards is None or rewards.dtype.kind not in "biuf" or (lengths < 1).any():
        return None
    if rewards.size != lengths.sum() or not rewards.size:
        return None
    return np.add.reduceat(rewards.ravel(), lengths.cumsum() - lengths, dtype=float)
