"""The learning curve: the greedy policy's return at even intervals, outside the budget."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tail_torch.io.archive import replacing
from tail_torch.monitor import Monitor, Stateful
from tail_torch.neural.collector import Collector
from tail_torch.result import Scores

RECENT_EPISODES = 5


class CurveMonitor(Monitor):
    """Scores the policies that a learner reports, and gives each seed curves of its own."""

    def __init__(
        self,
        monitor: Monitor,
        seeds: Sequence[int],
        points: int,
        values: Callable[[Any], list[float]],
        collector: Collector,
    ):
        self._monitor, self._seeds, self._values, self._collector = (
            monitor,
            seeds,
            values,
            collector,
        )
        # Nobody sees the curve of a plain `Monitor`.
        self._points = points if monitor.due(1, 1) else 0
        self._curve: dict[int, list[float]] = {}
        self._at_point = False

    def loop(self, name: str, total: int, /, **state: Tensor | Stateful) -> Iterator[int]:
        for index in self._monitor.loop(name, total, curve=self, **state):
            passed = (index + 1) * self._points // total > index * self._points // total
            self._at_point = bool(self._points) and (passed or index == 0) and index + 1 < total
            yield index

    def due(self, done: int, total: int) -> bool:
        return self._at_point or self._monitor.due(done, total)

    def scalars(self, step: int, values: Mapping[str, Tensor | float]) -> None:
        for run, seed in enumerate(self._seeds):
            own = {
                name: value[run] if isinstance(value, Tensor) else value
                for name, value in values.items()
            }
            if self._collector.returns and (returns := self._collector.returns[run]):
                own["training_return"] = fmean(returns[-RECENT_EPISODES:])
            self._monitor.scalars(step, {f"{name}/seed-{seed}": own[name] for name in own})

    def policy(self, axis: str, step: int, policy: Any) -> None:
        if self._at_point:
            self._add(step, self._values(policy))

    def finish(self, steps: int, scores: Scores) -> Callable[[Path], None]:
        """End the curve at the result. Returns what writes it as a table."""
        self._add(steps, scores["value"].tolist())
        floor, ceiling = (scores[name].numpy() for name in ("random_value", "expert_value"))
        span = np.where(ceiling > floor, ceiling - floor, np.nan)
        normalised = {step: (values - floor) / span for step, values in self._curve.items()}
        for step, values in normalised.items():
            if np.isfinite(values).all():
                self._monitor.scalars(step, {"evaluation/normalised_value": values.mean()})
        lines = ["seed,steps,value,normalised_value\n"] + [
            f"{seed},{step},{values[run]},{normalised[step][run]}\n".replace("nan", "")
            for run, seed in enumerate(self._seeds)
            for step, values in self._curve.items()
        ]

        def write(path: Path) -> None:
            with replacing(path) as scratch:
                scratch.write_text("".join(lines), encoding="utf-8")

        return write

    def _add(self, step: int, values: list[float]) -> None:
        self._curve[step] = values
        self._monitor.scalars(step, {"evaluation/value": torch.tensor(values, device="cpu")})

    def state_dict(self) -> dict[str, Any]:
        return {"curve": self._curve}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._curve = state["curve"]
