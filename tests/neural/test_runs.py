"""The neural algorithms through the commands: files, checkpoints and messages."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tail_torch import cli
from tail_torch.errors import InputError
from tail_torch.neural import load_policy, load_reward
from tail_torch.runs.logger import RunMonitor

ROOT = Path(__file__).parents[2]
CART_POLE = "env=gym env.id=CartPole-v1 env.horizon=30 demos.count=2 evaluation.episodes=3"
PENDULUM = "env=gym env.id=Pendulum-v1 env.horizon=30 demos.count=2 evaluation.episodes=3"
CLONE = "algo=neural_bc algo.iterations=20"
GAME = "algo=neural_tail algo.steps=300 algo.updates=4 algo.cloning_updates=10"


def weights(finished, seed=None):
    assert finished.code == 0, finished.err
    policy = load_policy(finished.folder, seed=seed)
    return torch.cat([part.flatten() for part in policy.network.state_dict().values()]).tolist()


def test_the_result_the_curves_and_a_second_evaluation(train, command):
    job = f"{GAME} {CART_POLE} demos.length=5"
    both = train(f"{job} seed=3 seeds=2")
    run = both.result["runs"][1]
    assert run.items() >= {"seed": 4, "steps": 300, "transitions": 10, "duality_gap": None}.items()
    span = run["expert_value"] - run["random_value"]
    assert run["normalised_value"] == pytest.approx(1 - run["value_gap"] / span)

    evaluated = command(cli.evaluate, "run", "--json")
    assert json.loads(evaluated.out)[1].items() <= run.items()
    command(cli.evaluate, "run", "env.id=Pendulum-v1").assert_refused("Pendulum-v1")
    alone = pytest.approx(weights(train(f"{job} seed=4", "alone")), abs=1e-4)  # Up to rounding.
    assert weights(both, 4) == alone and weights(both, 3) != alone

    events = EventAccumulator(str(both.folder)).Reload()
    for tag in "objective", "roughness", "critic_loss", "absorbing_reward", "training_return":
        assert events.Scalars(f"{tag}/seed-4")[-1].step == 300


def test_the_preset_changes_the_settings_and_its_run_can_be_evaluated(train, command):
    finished = train(f"algo=neural_ail algo.steps=2 {CART_POLE} +preset=acrobot")
    assert finished.result["settings"]["algo.lookahead"] == 10
    assert command(cli.evaluate, "run").code == 0


def test_a_noisy_expert_is_scored_with_its_noise(train, command):
    finished = train(f"{CLONE} {CART_POLE} demos.noise=1")
    (run,) = finished.result["runs"]
    (again,) = json.loads(command(cli.evaluate, "run", "--json").out)
    assert again["expert_value"] == run["expert_value"] < 25


@pytest.mark.parametrize("task", [CART_POLE, PENDULUM])
def test_demonstrations_from_a_file_give_the_same_policy(train, command, task):
    drawn = train(f"{GAME} {task} demos.stride=4 demos.save=true")
    read = train(f"{GAME} {task} demos.stride=4 demos.path=run/demos.csv", "read")
    assert weights(read) == weights(drawn)
    assert read.result["runs"][0]["expert_value"] is None
    assert "value_gap" not in json.loads(command(cli.evaluate, "read", "--json").out)[0]


def test_a_count_takes_episodes_by_the_seed_and_returns_give_the_experts_value(
    train, command, tmp_path
):
    levels = np.array([-1.5, -0.5, 0.5, 1.5])
    actions, returns = levels[:, None, None].repeat(30, 1), [-10, -20, -30, -40]
    np.savez(tmp_path / "log.npz", states=np.ones((4, 31, 3)), actions=actions, returns=returns)
    job = f"algo=neural_bc algo.iterations=100 {PENDULUM.replace('count=2', 'count=1')}"
    finished = train(f"{job} demos.path=log.npz seeds=4")
    assert {(run["demonstrations"], run["expert_value"]) for run in finished.result["runs"]} == {
        (1, -25)
    }
    torques = [load_policy(finished.folder).act(np.ones(3), run=run)[0] for run in range(4)]
    chosen = abs(np.subtract.outer(torques, levels))
    assert chosen.min(1).max() < 0.1 and len(set(chosen.argmin(1))) > 1
    assert json.loads(command(cli.evaluate, "run", "--json").out)[0]["expert_value"] == -25


def test_a_run_saves_its_curve_its_reward_and_where_its_policy_goes(train):
    finished = train(f"{GAME} {PENDULUM} evaluation.points=2")
    (run,) = finished.result["runs"]
    curve = np.genfromtxt(finished.folder / "curve.csv", delimiter=",", names=True)
    assert len(curve) == 3 and (np.diff(curve["steps"]) > 0).all()
    assert curve[-1].tolist() == (0, 300, run["value"], run["normalised_value"])
    assert weights(train(f"{GAME} {PENDULUM} evaluation.points=0", "blind")) == weights(finished)
    assert -1 < load_reward(finished.folder)([1, 0, 0], [0.5]) < 1
    with np.load(finished.folder / "occupancy.npz") as visits:
        assert visits["states"].shape == (90, 3) and visits["lengths"].tolist() == [[30] * 3]


@pytest.mark.parametrize(
    ("job", "stop"),
    [
        (f"algo=neural_bc algo.iterations=200 {PENDULUM}", 2),
        (f"{GAME} {CART_POLE} seeds=2", 3),
        (f"{GAME} {PENDULUM} algo=neural_mbtail algo.model_updates=2", 3),
    ],
)
def test_an_interrupted_run_goes_on_to_the_same_result(train, monkeypatch, job, stop):
    whole, loop, passes = train(job, "whole"), RunMonitor.loop, []

    def interrupted_once(monitor, name, total, /, **state):
        for index in loop(monitor, name, total, **state):
            passes.append(index)
            yield index
            if len(passes) == stop + 1:  # With the pass's work done, but not saved.
                raise KeyboardInterrupt

    monkeypatch.setattr(RunMonitor, "loop", interrupted_once)
    assert train(f"{job} checkpoint_seconds=0").code == 130
    resumed = train(job)
    assert passes[stop] == passes[stop + 1] > 0
    assert weights(resumed) == weights(whole) and resumed.result["runs"] == whole.result["runs"]
    assert (resumed.folder / "curve.csv").read_text() == (whole.folder / "curve.csv").read_text()


def test_a_longer_clone_in_the_same_folder_equals_a_fresh_one(train):
    job = f"algo=neural_bc {CART_POLE} algo.iterations="
    train(f"{job}10")
    assert weights(train(f"{job}20")) == weights(train(f"{job}20", "fresh"))


NEW_PROCESS = """
import json, pickle, sys
from tail_torch import cli

sys.argv = ["train", "algo=tail", "algo.iterations=2", "hydra.run.dir=tabular"]
cli.main()
imported = [name for name in sys.modules if name.startswith(("tail_torch.neural", "gymnasium"))]

from tail_torch.neural import load_policy

pickle.load = pickle.loads = pickle.Unpickler = None
print(json.dumps([imported, load_policy("run").act([0.6, 0.8, -1.0]).tolist()]))
"""


def test_a_new_process_runs_tables_without_this_package_and_loads_a_policy(train, tmp_path):
    assert train(f"{CLONE} {PENDULUM} policy.hidden=[8,5]").code == 0
    process = subprocess.run(
        [sys.executable, "-c", NEW_PROCESS], cwd=tmp_path, capture_output=True, text=True
    )
    assert (tmp_path / "tabular/result.json").exists(), process.stderr
    imported, action = json.loads(process.stdout.splitlines()[-1])
    assert imported == [] and action == load_policy(tmp_path / "run").act([0.6, 0.8, -1]).tolist()


def test_a_policy_file_that_does_not_fit_is_refused(train, tmp_path):
    folder = train(f"{CLONE} {CART_POLE} policy=linear").folder
    with pytest.raises(InputError, match="takes 4 numbers, not 3"):
        load_policy(folder).act(np.zeros(3))
    with pytest.raises(InputError, match=r"seeds \[0\], not 7"):
        load_policy(folder, seed=7)
    with np.load(folder / "policy.npz", allow_pickle=False) as arrays:
        assert arrays["format"] == 2
        np.savez(tmp_path / "later.npz", **(dict(arrays) | {"format": 3}))
    with pytest.raises(InputError, match="format 3"):
        load_policy(tmp_path / "later.npz")
    with pytest.raises(InputError, match="holds a table"):
        load_policy(train("algo=bc", "table").folder)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("algo=neural_tail", "env=gym"),
        (f"algo=tail {PENDULUM}", "algo=neural_tail"),
        ("env=gym env.id=MountainCar-v0", "algo=neural_tail"),
        (f"algo=neural_bc {PENDULUM} export=true", "export"),
        (f"algo=neural_bc {PENDULUM} demos.expert=absent", "module:function"),
        (f"algo=neural_bc {PENDULUM} demos.expert=math:pi", "not a function"),
        (f"algo=neural_bc {PENDULUM} demos.expert=builtins:str", "must map an observation"),
        (f"algo=neural_bc {PENDULUM} env.wrappers=[absent:Wrapper]", "env.wrappers"),
        ("algo=neural_bc env=gym env.id=MountainCar-v0", "demos.path"),
        (f"algo=neural_ail {CART_POLE} algo.steps=0", "algo.steps"),
        (f"algo=neural_ail {CART_POLE} algo.steps=1000000000000", "GB"),
        (f"algo=neural_ail {CART_POLE} algo.discount=1", "algo.discount"),
        (f"algo=neural_ail {CART_POLE} algo.anchor=-1", "algo.anchor"),
        (f"algo=neural_ail {CART_POLE} reward=tabular", "reward=mlp"),
        (f"algo=neural_tail {CART_POLE} algo.rollout_share=0.9", "algo.rollout_share"),
        (f"algo=neural_bc {CART_POLE} policy.hidden=[0]", "hidden"),
        (f"algo=neural_bc {CART_POLE} demos.stride=0", "demos.stride"),
        (f"algo=neural_bc {CART_POLE} demos.path=absent.csv", "absent.csv"),
    ],
)
def test_a_wrong_setting_gets_a_short_message(train, arguments, named):
    train(arguments).assert_refused(named)


def test_the_example_learns_with_its_own_network(command):
    printed = command(
        lambda: runpy.run_path(str(ROOT / "examples/own_network.py"), None, "__main__")
    )
    figures = dict(line.split(": ") for line in printed.out.splitlines())
    assert float(figures["gridworld, value gap with networks"]) < 3
    assert float(figures["CartPole, return"]) > 200
    assert figures["CartPole, return after loading"] == figures["CartPole, return"]


def test_a_network_of_your_own_goes_in_by_its_target(train, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from own_network import Residual

    own = "reward._target_=own_network.Residual policy._target_=own_network.Residual"
    own += " algo.critic._target_=own_network.Residual ~algo.critic.hidden"
    finished = train(f"{GAME} {PENDULUM} {own} ~reward.hidden ~policy.hidden")
    assert finished.code == 0, finished.err
    assert type(load_policy(finished.folder, Residual).network) is Residual
    with pytest.raises(InputError, match="network=YourClass"):
        load_policy(finished.folder)
    with pytest.raises(InputError, match="another network"):
        load_policy(finished.folder, torch.nn.Linear)


def test_a_new_algorithm_is_one_function_and_one_yaml_file(train, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/plugin")
    job = f"--config-dir={ROOT / 'examples/plugin'} {GAME} {PENDULUM}"
    own = train(f"{job} algo=least_squares")
    assert own.result["settings"]["algo.loss._target_"] == "least_squares.least_squares"
    assert weights(own) != weights(train(f"{job} algo=neural_ail", "usual"))


def test_wrappers_and_a_log_without_actions(train, tmp_path):
    np.savez(tmp_path / "seen.npz", states=np.random.default_rng(0).random((2, 31, 4)))
    job = f"{GAME} {PENDULUM} demos.path=seen.npz"
    job += " env.wrappers=[gymnasium.wrappers:TimeAwareObservation]"
    train(job).assert_refused("algo.actions=false")
    finished = train(f"{job} algo.actions=false")
    assert finished.result["runs"][0]["transitions"] == 60
    assert -1 < load_reward(finished.folder)([1, 0, 0, 3], [1, 0, 0, 4]) < 1
