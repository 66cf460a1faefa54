"""What the learners that end in the game share."""

from dataclasses import dataclass, replace
from typing import Any

from tail_torch.game import Game
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.solvers import BestResponse, Solver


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
