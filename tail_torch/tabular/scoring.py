"""The monitor that scores the policies a learner reports along the way."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

from tail_torch.monitor import Monitor, Stateful
from tail_torch.result import Scores
from tail_torch.tabular.evaluation import Evaluator


class Scoring(Monitor):
    """Turns the policies that a learner reports into value gaps for `monitor`."""

    def __init__(self, monitor: Monitor, evaluator: Evaluator, lift: Callable[[Tensor], Tensor]):
        self._monitor, self._evaluator, self._lift = monitor, evaluator, lift
        space = evaluator.task.space
        self._gaps = torch.zeros(space.batch, dtype=space.dtype, device=space.device)
        self._played = torch.zeros((), dtype=torch.int64, device="cpu")

    def scores(self) -> Scores:
        return {"mixture_gap": self._gaps / int(self._played)} if self._played else {}

    def loop(self, name: str, total: int, /, **state: Tensor | Stateful) -> Iterable[int]:
        return self._monitor.loop(name, total, gaps=self._gaps, played=self._played, **state)

    def due(self, done: int, total: int) -> bool:
        return self._monitor.due(done, total)

    def scalars(self, step: int, values: Mapping[str, Tensor | float]) -> None:
        self._monitor.scalars(step, values)

    def picture(self, name: str, table: Tensor) -> None:
        self._monitor.picture(name, table)

    def image(self, name: str, pixels: np.ndarray) -> None:
        self._monitor.image(name, pixels)

    def policy(self, axis: str, step: int, policy: Tensor) -> None:
        if self.due(step, step) and (gap := self._evaluator.gap(self._lift(policy))) is not None:
            self.scalars(step, {f"evaluation/value_gap_by_{axis}": gap})

    def played(self, policy: Tensor) -> None:
        if (gap := self._evaluator.gap(self._lift(policy))) is not None:
            self._gaps += gap
            self._played += 1
