"""Every later version must open what format 1 wrote. Never write these fixtures again.

They come from `algo=tail algo.iterations=20 env=file env.path=mdp.npz demos.count=4 seed=1`.
"""

import json
from pathlib import Path

import pytest

import tail_torch as tt
from tail_torch import cli
from tail_torch.io.archive import load_state
from tail_torch.neural import load_policy
from tail_torch.runs.experiment import STANDARD_KEYS
from tail_torch.runs.folder import read_json

STORED = Path(__file__).with_name("fixtures") / "format_1"


def test_the_policy():
    policy = tt.Policy.load(STORED / "policy.npz")
    assert policy.seeds == [1] and policy.probabilities[0, 1, 1] == pytest.approx([0.1, 0.9])
    assert [policy.act(state, 0) for state in ("new", "=worn")] == ["run", "réparer"]


def test_the_result_and_the_mdp_give_the_policy_its_old_value(command, monkeypatch):
    (stored,) = read_json(STORED / "result.json")["runs"]
    assert set(STANDARD_KEYS) <= set(stored)
    monkeypatch.chdir(STORED)
    (run,) = json.loads(command(cli.evaluate, ".", "--json").out)
    for key in "seed", "value", "expert_value", "value_gap", "expert_distance":
        assert run[key] == pytest.approx(stored[key])


def test_the_demonstrations():
    demos = tt.load_demos(STORED / "demos.csv", tt.make_task(tt.envs.File(STORED / "mdp.npz")))
    assert demos.states.tolist() == [[[1, 0, 0, 1], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]]]
    assert demos.actions.equal(demos.states[..., :-1])


def test_the_checkpoint():
    saved = load_state(STORED / "checkpoint.npz")
    assert saved["done"] == saved["parts"]["rounds_played"].item() == 20
    assert saved["parts"]["mean_occupancy"].sum().item() == pytest.approx(3)
    assert saved["parts"]["optimizer"]["state"][0]["squares"].item() > 0


def test_a_neural_policy():
    """From `algo=neural_bc` on Pendulum, with `policy.hidden=[4]`."""
    policy = load_policy(STORED / "neural_policy.npz")
    assert policy.act([0.6, 0.8, -1.0]) == pytest.approx([-0.62677], abs=1e-4)
