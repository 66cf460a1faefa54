"""Experts: the built-in ones, functions, runs, and Stable-Baselines3's checkpoints."""

import io
import json
import shutil
import zipfile
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from tail_torch.errors import InputError
from tail_torch.io.episodes import CUT_OFF, ENDED
from tail_torch.neural import EXPERTS, record
from tail_torch.neural.stable_baselines import read_checkpoint

FIXTURES = Path(__file__).with_name("fixtures")
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
CLONE = "algo=neural_bc algo.iterations=300 env=gym evaluation.episodes=2 demos.count=2"


def checkpoint(path, task="Pendulum-v1"):
    env = gymnasium.make(task)
    return read_checkpoint(path, env.observation_space, env.action_space)


@pytest.mark.parametrize(
    ("task", "least", "ending"),
    [
        ("CartPole-v1", 500, CUT_OFF),
        ("Acrobot-v1", -120, ENDED),
        ("Pendulum-v1", -400, CUT_OFF),
        ("InvertedPendulum-v5", 1000, CUT_OFF),
        ("Hopper-v5", 3600, CUT_OFF),
        ("HalfCheetah-v5", 3900, CUT_OFF),
        ("Walker2d-v5", 4800, CUT_OFF),
        ("Ant-v5", 4200, CUT_OFF),
    ],
)
def test_each_built_in_expert_does_its_task(task, least, ending):
    if task.endswith("v5"):
        pytest.importorskip("mujoco")
    episodes = record(partial(gymnasium.make, task), EXPERTS[task], 2, seed=0)
    best = episodes.returns.argmax()
    assert episodes.returns[best] >= least and episodes.endings[best] == ending


@pytest.mark.parametrize(
    "expert",
    [
        lambda observation: int(observation[2] > 0),
        lambda observation: 1 if observation[2] > 0 else 0,
        lambda observation: np.array([observation[2] > 0], int),
        lambda batch: (batch[:, 2] > 0).astype(int),
        lambda batch: np.array([int(row[2] > 0) for row in batch]),
    ],
)
def test_a_function_may_take_one_observation_or_a_batch(expert):
    episodes = record(partial(gymnasium.make, "CartPole-v1"), expert, 3, seed=0)
    assert episodes.actions.tolist() == (episodes.states[:, 2] > 0).tolist()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_checkpoint_acts_as_stable_baselines_does(name):
    task, observations, actions = EXPECTED[name]
    act = checkpoint(FIXTURES / f"{name}.zip", task)
    acted = [act(np.array(observation)) for observation in observations]
    assert np.array(acted) == pytest.approx(np.array(actions), abs=1e-4)


class Marker:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoints_pickled_code_never_runs(tmp_path):
    weights = io.BytesIO()
    torch.save({"actor.mu.0.weight": Marker(tmp_path / "ran")}, weights)
    with zipfile.ZipFile(tmp_path / "agent.zip", "w") as archive:
        archive.writestr("policy.pth", weights.getvalue())
        archive.writestr("data", "{}")
    with pytest.raises(InputError, match="more than weights"):
        checkpoint(tmp_path / "agent.zip")
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_that_would_act_wrongly_is_refused(tmp_path):
    with pytest.raises(InputError, match="VecNormalize"):
        checkpoint(FIXTURES / "ppo_normalised.zip")
    with pytest.raises(InputError, match="maps 3 numbers to 1; the task's observation has 6"):
        checkpoint(FIXTURES / "sac.zip", "Acrobot-v1")
    (tmp_path / "vecnormalize.pkl").touch()
    with pytest.raises(InputError, match="VecNormalize"):
        checkpoint(Path(shutil.copy(FIXTURES / "sac.zip", tmp_path)))
    with pytest.raises(InputError, match="no Stable-Baselines3 checkpoint"):
        checkpoint(FIXTURES / "expected.json")


def test_the_command_takes_a_function_a_run_and_a_checkpoint(train, tmp_path, monkeypatch):
    (tmp_path / "my_experts.py").write_text("def push(observation):\n    return 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    cart = f"{CLONE} env.id=CartPole-v1"
    (first,) = train(f"{cart} demos.expert=my_experts:push").result["runs"]
    (second,) = train(f"{cart} demos.expert=run", "second").result["runs"]
    assert first["value"] == first["expert_value"] == second["expert_value"] < 12

    pendulum = f"{CLONE} env.id=Pendulum-v1 env.horizon=20 demos.expert={FIXTURES / 'td3.zip'}"
    assert train(pendulum, "third").result["runs"][0]["demonstrated_steps"] == 40
