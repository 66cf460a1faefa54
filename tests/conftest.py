import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from hydra._internal.hydra import Hydra

from tail_torch import cli
from tail_torch.tabular import dynamics as transitions
from tail_torch.tabular import learned_model

torch.set_num_threads(1)


@pytest.fixture(params=["dense", "sparse"])
def storage(request, monkeypatch):
    """Force one form on true and learned transitions, whatever their size."""
    dense = request.param == "dense"
    monkeypatch.setattr(transitions, "DENSE_SHARE", 0 if dense else 2)
    monkeypatch.setattr(learned_model, "DENSE_STATES", 1000 if dense else 0)
    return request.param


@dataclass
class Finished:
    code: int
    out: str
    err: str
    folder: Path | None = None

    @property
    def result(self):
        assert self.code == 0, self.err
        return json.loads((self.folder / "result.json").read_text())

    @property
    def policy(self):
        assert self.code == 0, self.err
        with np.load(self.folder / "policy.npz", allow_pickle=False) as arrays:
            return arrays["policy"]

    def assert_refused(self, *named):
        assert self.code != 0
        assert "Traceback" not in self.err and len(self.err) < 800, self.err
        for text in named:
            assert text in self.err


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Call a command's entry point in `tmp_path`, without the seconds that a process takes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HYDRA_FULL_ERROR", raising=False)
    # It composes the config once more, only to read hydra.mode.
    monkeypatch.setattr(Hydra, "get_mode", lambda *_, **__: None)

    def call(main, *arguments):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, arguments)])
        try:
            main()
            code, message = 0, ""
        except SystemExit as stop:
            code, message = (1, stop.code) if isinstance(stop.code, str) else (stop.code, "")
        out, err = capsys.readouterr()
        return Finished(code, out, err + message)

    return call


@pytest.fixture
def train(command, tmp_path):
    """`tail-train`, with the arguments in one string."""

    def call(arguments, folder="run"):
        finished = command(cli.main, *arguments.split(), f"hydra.run.dir={folder}")
        finished.folder = tmp_path / folder
        return finished

    return call
