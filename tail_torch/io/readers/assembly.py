"""The last step of every reader: from rows in order to checked `Episodes`."""

from collections.abc import Sequence

import numpy as np

from tail_torch.errors import InputError, require
from tail_torch.io.episodes import Episodes, locate, refusal
from tail_torch.io.readers.cells import distinct_rows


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
) -> Episodes:
    """Episode i has `lengths[i]` actions and `counts[i]` observations: as many, or one more."""
    require(len(lengths), f"{source} holds no episodes")
    has_final = counts == lengths + 1
    for episode in np.flatnonzero((lengths < 1) | ~has_final & (counts != lengths))[:1]:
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
        for row in np.flatnonzero(~np.isfinite(rows).all(-1))[:1]:
            episode, step = locate(row, sizes)
            fault = f"the {kind} {values[row]} is not finite"
            raise refusal(source, ids[episode], fault, step + first_step)
        return (values if values.ndim == 1 else rows), names

    observations, state_names = checked("state", observations, counts, state_names)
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
    )
