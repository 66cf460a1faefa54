"""A user's own problem: an MDP file or, without one, the sizes for a log alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tail_torch.errors import InputError, require, require_count
from tail_torch.io.mdp_file import load_mdp
from tail_torch.tabular.mdp import MDP


@dataclass(frozen=True)
class File:
    path: Path | str | None
    states: int | Sequence[str] | None = None
    """For a log alone: how many there are, or their names, if it does not show them all."""
    actions: int | Sequence[str] | None = None
    horizon: int | None = None
    """The file's, or the longest episode's length, if left out."""

    def __post_init__(self) -> None:
        require(isinstance(self.path, Path | str | None), f"path must be a path, not {self.path!r}")
        if self.horizon is not None:
            require_count("horizon", self.horizon)
        for name, given in ("states", self.states), ("actions", self.actions):
            if given is None:
                continue
            require(self.path is None, f"{name} is only for a log alone: {self.path} sets it")
            if isinstance(given, Sequence) and not isinstance(given, str):
                different = len({str(item) for item in given})
                require(0 < different == len(given), f"{name} must list different names: {given}")
            else:
                require_count(name, given)

    @cached_property
    def _mdp(self) -> MDP:
        if self.path is None:
            raise InputError("env=file needs env.path, an MDP file, or demos.path, a log")
        return load_mdp(self.path, self.horizon)

    def draw(self, stream: np.random.Generator) -> MDP:
        return self._mdp
