"""The three roles that tables, networks and columns all fill.

Task ── lesson ──► Learner.learn ──► Result ──► the task's review ──► Fit, with its Policy
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from tail_torch.errors import require_count
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Fit, Result, Scores

if TYPE_CHECKING:
    from tail_torch.io.episodes import Episodes
    from tail_torch.models.networks import NetworkFactory

MAX_SEEDS = 100_000


class Learner(Protocol):
    """Learns a policy for each seed of a batch. It has no files, and never sees a reward.

    One that takes observations as rows of numbers says so with `needs_table = False`, and
    one that can learn from a log with columns with `reads_columns = True`.
    """

    @property
    def transitions(self) -> str:
        """Decides `access`: "known" gives the dynamics, "simulator" a `Simulator`, "demos" None,
        and "auto" the dynamics if the task has them."""

    def learn(self, demos: Any, access: Any, streams: Streams, monitor: Monitor) -> Result: ...


class Policy(ABC):
    """What was learned for each of `seeds`, in the user's own states and actions."""

    seeds: Sequence[int]

    @abstractmethod
    def act(
        self,
        state: Any,
        step: int | None = None,
        stream: np.random.Generator | None = None,
        run: int = 0,
    ) -> Any:
        """The likeliest action at `step` (from 0), or one drawn from `stream`.

        `run` is the seed's place in the batch.
        """

    @abstractmethod
    def save(self, path: Path | str) -> None:
        """Write an `.npz` that holds all that acting needs, without pickle."""

    @staticmethod
    def load(path: Path | str, network: "NetworkFactory | None" = None) -> "Policy":
        """The policy in a file of any kind, or in a run's folder.

        A file never names code to import, so a network of your own is passed as `network`.
        """
        from tail_torch.io.policies import read_policy

        return read_policy(path, network)


@dataclass(frozen=True)
class Lesson:
    """What a task hands a learner, and `review`, which stays with the task."""

    demos: Any
    access: Any
    monitor: Monitor
    """It may know rewards, so the learner gets it sealed."""
    review: Callable[[Result], Fit]
    """Turns the learner's result into the user's policy and figures."""


class Task(ABC):
    """A problem for a batch of seeds. It alone knows the rewards and the expert."""

    seeds: Sequence[int]

    @abstractmethod
    def streams(self, purpose: str) -> Streams: ...

    @abstractmethod
    def demonstrate(self, count: int, noise: float = 0) -> Any:
        """`count` of the expert's episodes a seed; with chance `noise` it acts at random."""

    @abstractmethod
    def encode(self, episodes: "Episodes", check_dynamics: bool = True) -> Any:
        """A file's episodes as demonstrations for every seed, checked against the task."""

    @abstractmethod
    def decode(self, demos: Any, run: int = 0) -> "Episodes":
        """The demonstrations of the `run`th seed, as a file would hold them."""

    @abstractmethod
    def lesson(
        self, demos: Any, learner: Learner, monitor: Monitor, groups: ArrayLike | None, noise: float
    ) -> Lesson:
        """Refuses a learner that needs what the task lacks, before anything is learned."""

    @abstractmethod
    def evaluate(self, policy: Policy, noise: float = 0) -> Scores:
        """The policy's value and its gap to the expert, as far as the task knows them."""


def needs_table(user: Learner | Policy | None) -> bool:
    """Whether a learner or a policy goes by states' numbers, unless it says otherwise."""
    return getattr(user, "needs_table", True)


def checked_seeds(seeds: Iterable[int]) -> list[int]:
    listed = list(seeds)
    require_count("seeds", len(listed), most=MAX_SEEDS)
    for seed in listed:
        require_count("seed", seed, least=0)
    return listed
