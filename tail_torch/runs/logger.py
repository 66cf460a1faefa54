"""The monitor of a run with a folder: TensorBoard, progress bars and checkpoints."""

import sys
import time
from collections.abc import Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams
from tqdm import tqdm

from tail_torch.errors import InputError, require
from tail_torch.io.archive import save_state
from tail_torch.monitor import Monitor, Stateful
from tail_torch.report.pictures import table_picture, visits_picture
from tail_torch.runs.console import say
from tail_torch.runs.folder import CHECKPOINTS, RunFolder
from tail_torch.runs.migration import read_checkpoint

REPORTS = 20
EVENTS = "events.out.tfevents.*"
OCCUPANCIES = "occupancy", "expert", "estimate"

State = Mapping[str, Tensor | Stateful]


class RunMonitor(Monitor):
    """A loop is saved every `checkpoint_seconds` and at its end, and resumed from there."""

    def __init__(
        self, folder: RunFolder, checkpoint_seconds: float | None, grid: np.ndarray | None = None
    ):
        """`grid` is a map to draw occupancies on."""
        self._folder, self._interval, self._grid = folder, checkpoint_seconds, grid
        others = set(folder.path.glob(EVENTS))
        self._writer = SummaryWriter(str(folder.path))
        folder.adopt(set(folder.path.glob(EVENTS)) - others)

    def loop(self, name: str, total: int, /, **state: Tensor | Stateful) -> Iterator[int]:
        file = self._folder.free_name(f"{CHECKPOINTS}/{name}.npz")
        path = self._folder.path / file
        start = self._resume(file, total, state) if path.exists() else 0
        if self._interval is not None:
            self._folder.reserve(file)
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
                    save_state(path, {"done": index + 1, "parts": _snapshot(state)})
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
        if name in OCCUPANCIES and self._grid is not None and self._grid.size == table.shape[2]:
            self.image(name, visits_picture(self._grid, table[0]))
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

    def _resume(self, file: str, total: int, state: State) -> int:
        """The passes that the checkpoint has done. One that cannot be used is set aside."""
        path = self._folder.path / file
        try:
            return _restore(path, total, state)
        except InputError as error:
            aside = self._folder.free_name(f"{file}.unusable")
            self._folder.reserve(aside)
            path.replace(self._folder.path / aside)
            say(f"{error}. It is kept as {aside}, and this loop starts anew.")
            return 0


def _snapshot(state: State) -> dict[str, Any]:
    return {
        name: part.detach() if isinstance(part, Tensor) else part.state_dict()
        for name, part in state.items()
    }


def _restore(path: Path, total: int, state: State) -> int:
    """Returns the passes that are done. If the checkpoint does not fit, `state` stays as it was."""
    saved, fresh = read_checkpoint(path), deepcopy(_snapshot(state))
    try:
        require(saved["done"] <= total, "it is of a longer run")
        _load(saved["parts"], state)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        _load(fresh, state)
        raise InputError(f"{path} does not fit this run ({error!r:.200})") from error
    return saved["done"]


@torch.no_grad()
def _load(saved: dict[str, Any], state: State) -> None:
    for name, part in state.items():
        if isinstance(part, Tensor):
            require(saved[name].shape == part.shape, f"{name} has another shape")
            part.copy_(saved[name])
        else:
            part.load_state_dict(saved[name])
