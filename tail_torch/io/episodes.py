"""Episodes as a file holds them: of any length, and not yet tied to a task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tail_torch.errors import InputError

ENDED, CUT_OFF, UNSTATED = 1, 0, -1
UNKNOWN_CATEGORY = -1


def ended_early(ended: Any, length: Any, limit: float) -> Any:
    """Some tasks and recorders call the time limit an ending, so one there is not believed."""
    return ended & (length < limit)


@dataclass(frozen=True)
class Column:
    """One of the named columns that describe a state."""

    name: str
    categories: Sequence[str] | None = None
    """If its values have no order: what each of its numbers, from 0, stands for."""
    dates: bool = False
    """Whether its numbers are days since 1970."""


@dataclass(frozen=True)
class Episodes:
    """m episodes with N steps in all, one after another, each in the order of its steps."""

    source: str
    """Where they came from, for messages."""
    ids: Sequence[object] | np.ndarray
    """[m] each episode's name in the source."""
    lengths: np.ndarray
    """[m] the number of actions in each."""
    states: np.ndarray
    """[N] numbers, or [N, D] vectors: where each action was taken."""
    actions: np.ndarray
    """[N] numbers, or [N, K] vectors; [N, 0] if the source holds observations alone."""
    final_states: np.ndarray
    """[m] or [m, D]: where the last action led. Meaningless unless `has_final`."""
    has_final: np.ndarray
    """[m] booleans."""
    endings: np.ndarray
    """[m] of ENDED (the episode terminated), CUT_OFF or UNSTATED."""
    state_names: Sequence[str] | None = None
    """If the source names its states: `states` and `final_states` then index this list."""
    action_names: Sequence[str] | None = None
    first_step: int = 0
    """Whether the source counts steps from 0 or 1, so that messages count as it does."""
    returns: np.ndarray | None = None
    """[m] each episode's return, if the source gives it. It is for the evaluator alone."""
    columns: Sequence[Column] | None = None
    """If the user named the state's columns: `states` is then [N, D], with NaN where missing."""
    counted_steps: bool = False
    """Whether the source numbers the steps. Dates, or the order of the rows, only order them."""
    action_advice: str | None = None
    """If the source has no actions: what to tell a user whose learner needs them."""
    stated: Mapping[str, Sequence[range]] = field(default_factory=dict)
    """If the source states a finite space for "state" or "action": the range of each number."""

    def __len__(self) -> int:
        return len(self.lengths)

    def select(self, indices: ArrayLike) -> "Episodes":
        """The episodes at these places, in this order."""
        chosen = np.arange(len(self))[np.asarray(indices)]
        lengths = self.lengths[chosen]
        shifts = self.lengths.cumsum()[chosen] - lengths.cumsum()
        rows = np.arange(lengths.sum()) + shifts.repeat(lengths)
        return replace(
            self,
            ids=[self.ids[episode] for episode in chosen],
            lengths=lengths,
            states=self.states[rows],
            actions=self.actions[rows],
            final_states=self.final_states[chosen],
            has_final=self.has_final[chosen],
            endings=self.endings[chosen],
            returns=None if self.returns is None else self.returns[chosen],
        )

    def require_actions(self, otherwise: str = "") -> None:
        if self.actions.shape[1:] == (0,):
            advice = self.action_advice or f"{self.source} holds no actions"
            raise InputError(f"{advice}{otherwise}")

    def refusal(self, episode: int, fault: str, step: int | None = None) -> InputError:
        counted = None if step is None else step + self.first_step
        return refusal(self.source, self.ids[episode], fault, counted)

    def refuse_any(self, wrong: np.ndarray, fault: str) -> None:
        """Refuse the first episode for which `wrong` [m] is true."""
        if wrong.any():
            raise self.refusal(int(wrong.argmax()), fault)


def refusal(source: object, episode: object, fault: str, step: int | None = None) -> InputError:
    place = "" if step is None else f", step {step}"
    return InputError(f"{source}: episode {episode}{place}: {fault}")


def locate(row: int | np.integer, counts: np.ndarray) -> tuple[int, int]:
    """The episode and the step of a row, if the episodes have `counts` rows, one after another."""
    ends = counts.cumsum()
    episode = int(ends.searchsorted(row, side="right"))
    return episode, int(row - ends[episode] + counts[episode])


def tuple_name(digits: Sequence[float]) -> str:
    """The name of a state or an action that is a row of whole numbers: `(14, 10, 0)`, or `-2`."""
    listed = ", ".join(str(int(digit)) for digit in digits)
    return listed if len(digits) == 1 else f"({listed})"
