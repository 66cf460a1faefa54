"""From an expert's or a file's episodes to the steps that a learner gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tail_torch.errors import require, require_count, require_memory
from tail_torch.io.episodes import ENDED, UNSTATED, Episodes, ended_early, locate
from tail_torch.neural.actions import Actions, Amounts
from tail_torch.neural.observations import Observations
from tail_torch.neural.steps import Steps

COPIES = 5  # Of the kept steps, while they are padded, scaled and packed.


@dataclass(frozen=True)
class Recordings:
    """The user's side of the demonstrations: whole episodes for each seed, and what to keep."""

    episodes: Sequence[Episodes]
    expert_returns: np.ndarray | None = None
    """Of a file's whole episodes, empty if it has none. None if the task's own expert played."""
    length: int | None = None
    stride: int = 1

    def __post_init__(self) -> None:
        require_count("demos.stride", self.stride)
        require_count("demos.length", 1 if self.length is None else self.length)

    def __len__(self) -> int:
        return len(self.episodes[0])

    def select(self, chosen: Tensor) -> "Recordings":
        """The episodes numbered `chosen` [B, k]."""
        pairs = zip(self.episodes, chosen.numpy(force=True), strict=True)
        return replace(self, episodes=[episodes.select(own) for episodes, own in pairs])

    def thinned(self, *, length: int | None = None, stride: int = 1) -> "Recordings":
        """Keep every `stride`th of the first `length` transitions of each episode.

        They are counted back from the last, so that an ending survives.
        """
        return replace(self, length=length, stride=stride)


@dataclass(frozen=True)
class Demonstrations:
    """The learner's side: R kept steps for each seed, episode after episode."""

    observed: Observations
    actions: Actions
    steps: Steps
    """With zeros for the actions, if the demonstrations have none."""
    weights: Tensor
    """[B, R] how many steps each one stands for; 0 pads the seeds that have fewer."""


def demonstrations_of(
    recordings: Recordings,
    observed: Observations,
    actions: Actions,
    limit: float,
    pairs_only: bool,
    device: torch.device | str,
) -> Demonstrations:
    """With `pairs_only`, it does not matter if the file leaves open where the last action led."""
    rows = sum(int(own.lengths.sum()) // recordings.stride for own in recordings.episodes)
    require_memory(COPIES * 4 * rows * (2 * observed.width + actions.width), "the demonstrations")
    distinct = {id(episodes): episodes for episodes in recordings.episodes}
    kept = {
        key: _kept(episodes, recordings, observed, actions, limit, pairs_only)
        for key, episodes in distinct.items()
    }
    *fields, weights = (
        pad_sequence(list(field), batch_first=True).to(device)
        for field in zip(*(kept[id(episodes)] for episodes in recordings.episodes), strict=True)
    )
    return Demonstrations(observed, actions, Steps(*fields), weights)


def check_episodes(episodes: Episodes, observed: Observations, actions: Actions) -> None:
    """Refuse episodes that cannot have come from a task with these spaces."""
    source, count = episodes.source, len(episodes.states)
    require(
        episodes.state_names is None
        and episodes.action_names is None
        and not any(column.categories for column in episodes.columns or ()),
        f"{source}: the neural learners need numbers, not names, for observations and actions",
    )
    parts: list[tuple[str, np.ndarray, Observations | Actions]] = [
        ("observation", episodes.states, observed)
    ]
    if episodes.actions.size:
        parts.append(("action", episodes.actions, actions))
    for name, values, kind in parts:
        rows = values.reshape(count, -1)
        found, wanted = rows.shape[1], kind.flat.width
        require(
            found == wanted, f"{source}: an {name} has {found} numbers; the task's has {wanted}"
        )
        if not (valid := kind.valid(rows)).all():
            episode, step = locate(valid.argmin(), episodes.lengths)
            fault = f"the {name} {rows[valid.argmin()]} is not in {kind.flat.space}"
            raise episodes.refusal(episode, fault, step)
    if isinstance(actions, Amounts) and episodes.actions.size:
        rows = episodes.actions.reshape(count, -1)
        # A Gaussian policy's unclipped draws pass a bound half the time at most, and not by far.
        sizes = abs(actions.scaled(rows))
        require(
            (sizes > 3).mean(0).max() <= 0.25 and (sizes > 1.01).sum() <= 0.9 * sizes.size + 2,
            f"{source}: its actions run from {rows.min():g} to {rows.max():g}, far outside "
            f"{actions.flat.space}. Convert them to the task's units",
        )


def _kept(
    episodes: Episodes,
    recordings: Recordings,
    observed: Observations,
    actions: Actions,
    limit: float,
    pairs_only: bool,
) -> list[Tensor]:
    """One seed's fields of `Steps`, and its weights."""
    lengths, stride = episodes.lengths, recordings.stride
    ended = ended_early(episodes.endings == ENDED, lengths, limit)
    kept = np.minimum(lengths, recordings.length or lengths.max())
    if not pairs_only:
        episodes.refuse_any(
            (episodes.endings == UNSTATED) & (lengths < limit) & (kept == lengths),
            "the file does not say whether it ended or was cut off. Add a `terminated` column, or "
            "name the one that says so with demos.columns.terminated or demos.columns.truncated",
        )
        kept = np.minimum(kept, lengths - (~ended & ~episodes.has_final))
        require(kept.any(), f"{episodes.source} holds no step with a next observation")

    owners = np.arange(len(lengths)).repeat(lengths)
    times = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
    to_go = kept[owners] - 1 - times
    rows = np.flatnonzero((to_go >= 0) & (to_go % stride == 0))
    owners, times = owners[rows], times[rows]
    last = times == lengths[owners] - 1

    states = episodes.states.reshape(len(episodes.states), -1)
    successors = states[rows + ~last].astype(float)
    final = last & episodes.has_final[owners]
    successors[final] = episodes.final_states.reshape(len(lengths), -1)[owners[final]]
    taken = np.zeros((len(rows), actions.width))
    if episodes.actions.size:
        taken = actions.encode(episodes.actions.reshape(len(states), -1)[rows])
    fields = observed.encode(states[rows]), taken, observed.encode(successors), last & ended[owners]
    weights = np.minimum(stride, times + 1)
    return [
        torch.tensor(field, dtype=torch.float32, device="cpu")
        for field in (*fields, times, np.ones(len(rows)), weights)
    ]
