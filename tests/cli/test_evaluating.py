"""`tail-evaluate` on networks, and its videos and exports."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image, ImageSequence

from tail_torch import cli

CLONE = "algo=neural_bc algo.iterations=5 evaluation.episodes=2 env=gym env.horizon=5"
PENDULUM = f"{CLONE} env.id=Pendulum-v1 demos.count=2"
NETWORK = """
from torch import nn

class Own(nn.Linear):
    def __init__(self, inputs, outputs, gain):
        super().__init__(inputs, outputs)
        self.gain = gain

    def forward(self, rows):
        return self.gain * super().forward(rows)
"""


def scores(command, *arguments):
    finished = command(cli.evaluate, *arguments, "--json")
    assert finished.code == 0, finished.err
    return json.loads(finished.out)[0]


def test_a_network_of_ones_own_is_named_on_the_command(train, command, tmp_path, monkeypatch):
    (tmp_path / "own_gain.py").write_text(NETWORK)
    monkeypatch.syspath_prepend(tmp_path)
    own = "policy._target_=own_gain.Own ~policy.hidden +policy.gain=3"
    (run,) = train(f"{PENDULUM} {own}").result["runs"]
    command(cli.evaluate, "run").assert_refused("policy._target_=")
    assert scores(command, "run", *own.split())["value_gap"] == pytest.approx(run["value_gap"])


def test_a_run_from_a_log_has_no_gap_to_the_scripted_expert(train, command):
    assert train(f"{PENDULUM} demos.noise=1 demos.save=true", "drawn").code == 0
    (run,) = train(f"{PENDULUM} demos.path=drawn/demos.csv demos.count=1").result["runs"]
    evaluated = scores(command, "run")
    assert evaluated["value"] == pytest.approx(run["value"]) and run["demonstrations"] == 1
    assert evaluated.get("expert_value") == run["expert_value"]
    assert run["expert_value"] != scores(command, "run", "demos.path=null")["expert_value"]
    command(cli.evaluate, "run", "--export", "policy.csv").assert_refused("no")
    train(f"{PENDULUM} export=true").assert_refused("export=true")


def test_an_export_replaces_only_an_export(train, command):
    log = "episode,state,action\n0,0,1\n"
    Path("log.csv").write_text(log)
    Path("link.csv").symlink_to("log.csv")
    train("algo=bc demos.path=log.csv")
    for name in "log.csv", "link.csv":
        command(cli.evaluate, "run", "--export", name).assert_refused("another name")
    assert Path("link.csv").read_text() == log
    assert [command(cli.evaluate, "run", "--export", "new.csv").code for _ in range(2)] == [0, 0]


class Counter(gymnasium.Env):
    """Action 1 counts up, and the picture is as bright as the count."""

    observation_space, action_space = gymnasium.spaces.Discrete(6), gymnasium.spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None, broken=False):
        self.render_mode, self.broken = render_mode, broken

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += int(action)
        return self.count, float(action), False, False, {}

    def render(self):
        if self.broken:
            raise RuntimeError("no screen")
        return np.full((8, 8, 3), 50 * self.count, np.uint8)


@pytest.mark.parametrize(
    "learner", ["algo=bc env=gym env.horizon=5", f"{CLONE} algo.iterations=50"]
)
def test_a_video_shows_the_policys_episode(train, command, monkeypatch, learner):
    spec = gymnasium.envs.registration.EnvSpec("Counter-v0", Counter)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    Path("log.csv").write_text("episode,state,action\n" + "".join(f"0,{n},1\n" for n in range(5)))
    assert train(f"{learner} env.id=Counter-v0 demos.path=log.csv").code == 0
    assert "return of 5" in command(cli.evaluate, "run", "--video", "run.gif").err
    with Image.open("run.gif") as video:
        frames = [frame.convert("L").getpixel((0, 0)) for frame in ImageSequence.Iterator(video)]
        assert frames == [0, 50, 100, 150, 200, 250] and video.info["duration"] == 100
    broken = command(cli.evaluate, "run", "+env.kwargs.broken=true", "--video", "other.gif")
    broken.assert_refused("no screen", "pygame")
    assert not Path("other.gif").exists()
