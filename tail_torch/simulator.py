"""The simulator: all that a learner with unknown transitions may touch of a task."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tail_torch.monitor import Stateful
from tail_torch.randomness import Streams
from tail_torch.sealing import sealed

Experience = TypeVar("Experience")


class Simulator(Generic[Experience]):
    """Plays a policy and counts what that costs. It shows no reward and no probability.

    `player(policy, count, streams)` plays `count` episodes of a table on a tabular task, and
    `count` steps of a function on any other.
    """

    def __init__(self, player: Callable[[Any, int, Streams], Experience], streams: Streams):
        self.spent = 0
        """The episodes, or the steps, that each seed has used."""
        self._engine = sealed(_Engine(player, streams), _Engine)

    def rollout(self, policy: Any, count: int = 1) -> Experience:
        self.spent += count
        return self._engine.play(policy, count)

    def state_dict(self) -> dict[str, Any]:
        return {"spent": self.spent, **self._engine.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.spent = state["spent"]
        self._engine.load_state_dict(state)


class _Engine:
    def __init__(self, player: Any, streams: Streams):
        self._player, self._streams = player, streams
        self._parts: dict[str, Stateful] = {"streams": streams}
        if hasattr(player, "state_dict"):  # It leaves episodes open between calls.
            self._parts["player"] = player

    def play(self, policy: Any, count: int) -> Any:
        return self._player(policy, count, self._streams)

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
