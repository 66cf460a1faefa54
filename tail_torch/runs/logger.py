"""The monitor of a run with a folder: TensorBoard, progress bars and checkpoints."""

import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams
from tqdm import tqdm

from tail_torch.errors import InputError
from tail_torch.io.archive import load_state, save_state
from tail_torch.monitor import Monitor, Stateful
from tail_torch.report.pictures import table_picture, visits_picture

REPORTS = 20
OCCUPANCIES = "occupancy", "expert", "estimate"


class RunMonitor(Monitor):
    """A loop is saved every `checkpoint_seconds` and at its end, and resumed from there."""

    def __init__(self, folder: Path, checkpoint_seconds: float | None):
        self._writer = SummaryWriter(str(folder))
        self._checkpoints, self._interval = folder / "checkpoints", checkpoint_seconds
        self.grid: np.ndarray | None = None
        """A map to draw occupancies on."""

    def loop(self, name: str, total: int, /, **state: Tensor | Stateful) -> Iterator[int]:
        path = self._checkpoints / f"{name}.npz"
        start = _restore(path, state) if path.exists() else 0
        saved_at, saving_took = time.monotonic(), 0.0
        # A bar that is not on a terminal goes into a log, where each redraw stays.
        pause = 0.2 if sys.stderr.isatty() else 10
        bar = tqdm(desc=name, total=total, initial=start, delay=1, leave=False, mininterval=pause)
        with bar:
            for index in range(start, total):
                yield index
                bar.update()
                if self._interval is None:
                    continue
                now = time.monotonic()
                # Large states are saved less often, so that saving stays a small part of the run.
                if index + 1 == total or now - saved_at >= self._interval * max(saving_took, 1):
                    _save(path, index + 1, state)
                    saved_at = time.monotonic()
                    saving_took = saved_at - now

    def due(self, done: int, total: int) -> bool:
        """At 1, 3, 10, 30, … for loops that stop early, at even intervals, and at the end."""
        early = str(done).strip("0") in ("1", "3")
        regular = done > 0 and done % max(total // REPORTS, 1) == 0
        return early or regular or done == total

    def scalars(self, step: int, values: Mapping[str, Tensor | float]) -> None:
        for name, value in values.items():
            mean = value.detach().double().mean().item() if isinstance(value, Tensor) else value
            self._writer.add_scalar(name, mean, step)

    def picture(self, name: str, table: Tensor) -> None:
        if name in OCCUPANCIES and self.grid is not None and self.grid.size == table.shape[2]:
            self.image(name, visits_picture(self.grid, table[0]))
        else:
            self.image(name, table_picture(table[0]))

    def image(self, name: str, pixels: np.ndarray) -> None:
        self._writer.add_image(f"pictures/{name}", pixels, dataformats="HWC")

    def conclude(self, settings: dict[str, Any], results: dict[str, float]) -> None:
        """Write the hyperparameters into this run; `add_hparams` would start another."""
        results = {f"result/{name}": value for name, value in results.items()}
        for summary in hparams(settings, results):
            self._writer._get_file_writer().add_summary(summary)
        self.scalars(0, results)

    def close(self) -> None:
        self._writer.close()


def _save(path: Path, done: int, state: Mapping[str, Tensor | Stateful]) -> None:
    parts = {
        name: part if isinstance(part, Tensor) else part.state_dict()
        for name, part in state.items()
    }
    save_state(path, {"done": done, "parts": parts})


@torch.no_grad()
def _restore(path: Path, state: Mapping[str, Tensor | Stateful]) -> int:
    saved = load_state(path)
    try:
        for name, part in state.items():
            if isinstance(part, Tensor):
                part.copy_(saved["parts"][name])
            else:
                part.load_state_dict(saved["parts"][name])
    except (KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is from other code ({error!r}): delete {path.parent} to start again"
        ) from error
    return saved["done"]
