import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from tail_torch import MDP, Policy, make_task
from tail_torch.envs import Gym
from tail_torch.io.demonstrations import read_episodes
from tail_torch.io.layout import ColumnNames, Layout

ROOT = Path(__file__).parents[2]


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a log."""

    def read(content, name="log.csv", encoding=None, sheet=None, **columns):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_episodes(tmp_path / name, Layout(ColumnNames.of(columns), encoding, sheet))

    return read


@pytest.fixture(scope="session")
def listed():
    """Episodes as [(states with the final one, actions, ending)], by name where they have names."""

    def named(values, names):
        return values.tolist() if names is None else [names[value] for value in values]

    def listed(episodes):
        splits = episodes.lengths.cumsum()[:-1]
        rows = []
        for episode, states in enumerate(np.split(episodes.states, splits)):
            if episodes.has_final[episode]:
                states = np.concatenate([states, episodes.final_states[[episode]]])
            actions = named(np.split(episodes.actions, splits)[episode], episodes.action_names)
            rows.append((named(states, episodes.state_names), actions, episodes.endings[episode]))
        return rows

    return listed


@pytest.fixture(scope="session")
def lake():
    """A 4×4 lake without slipping. Holes are 5, 7, 11, 12, the goal is 15, and 16 absorbs."""
    return make_task(Gym("FrozenLake-v1", {"is_slippery": False}, horizon=7))


@pytest.fixture(scope="session")
def machine():
    """`run` may wear the machine and then break it; `sell` ends it too. H = 4."""
    transitions = np.zeros((4, 2, 4))
    transitions[:2, 0] = [[0.5, 0.5, 0, 0], [0, 0.5, 0.5, 0]]
    transitions[:2, 1] = [[0, 0, 0, 1], [0, 0, 0.5, 0.5]]
    transitions[2, :, 2] = transitions[3, :, 3] = 1
    names = {"state_names": ["new", "worn", "broken", "sold"], "action_names": ["run", "sell"]}
    return make_task(MDP(transitions, [1, 0, 0, 0], 4, **names))


@pytest.fixture
def script(monkeypatch):
    """Run a script of the checkout in this process."""

    def script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [str(ROOT / name), *map(str, arguments)])
        runpy.run_path(str(ROOT / name), run_name="__main__")

    return script


@pytest.fixture
def train(script, tmp_path_factory):
    """Run the command; returns its first run's figures, its policy and its folder."""

    def train(*overrides):
        folder = tmp_path_factory.mktemp("run")
        script("train.py", *overrides, f"hydra.run.dir={folder}")
        result = json.loads((folder / "result.json").read_text())
        return result["runs"][0], Policy.load(folder / "policy.npz"), folder

    return train
