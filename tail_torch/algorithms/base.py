"""What an algorithm is: it names the access to transitions that it needs, and fits."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

from tail_torch.game import Game
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.solvers import BestResponse, Solver
from tail_torch.trajectories import Trajectories


class Algorithm(Protocol):
    @property
    def transitions(self) -> str:
        """Decides `world`: "known" gives `Dynamics`, "simulator" a `Simulator`, "demos" None."""

    def fit(
        self, demos: Trajectories, world: Any, streams: Streams, monitor: Monitor
    ) -> Result: ...


@dataclass(frozen=True, kw_only=True)
class Adversarial:
    """An algorithm that ends in the game. Its limits, if given, replace the solver's own."""

    solver: Solver = BestResponse()
    iterations: int | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        limits: dict[str, Any] = {"iterations": self.iterations, "tolerance": self.tolerance}
        given = {name: value for name, value in limits.items() if value is not None}
        object.__setattr__(self, "solver", replace(self.solver, **given))

    def solve(self, game: Game, streams: Streams, monitor: Monitor) -> Result:
        return self.solver(game, streams.child("solver"), monitor)
