import inspect
import json
import sys
import tomllib
from pathlib import Path

import hydra
import numpy as np
import pytest
import torch
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

import tail_torch as tt
from tail_torch import cli

ROOT = Path(__file__).parents[2]
CHOICES = [
    f"{part}={file.stem}" for part in cli.PARTS for file in sorted(ROOT.glob(f"conf/{part}/*.yaml"))
]
SMALL = "env.states=4 env.horizon=3 demos.count=6"


@pytest.mark.parametrize("choice", CHOICES)
def test_every_config_composes_and_has_the_python_defaults(choice):
    with hydra.initialize_config_module("tail_torch.conf", version_base="1.3"):
        node = hydra.compose("config", [choice])[choice.partition("=")[0]]
    if node is None:
        assert choice.endswith("=tabular")
        return
    built = hydra.utils.instantiate(node, _convert_="all")
    parameters = inspect.signature(hydra.utils.get_object(node._target_)).parameters
    for key, value in OmegaConf.to_container(node, resolve=True).items():
        if key.startswith("_") or parameters[key].default is inspect.Parameter.empty:
            continue
        default = parameters[key].default
        if key == "iterations" and default is None and "solver" not in node:
            default = parameters["solver"].default.iterations
        if key == "estimator" and default is None:  # Python chooses it by the policy, as YAML does.
            default = tt.estimators.TransitionAware()
        if isinstance(value, dict) and value.get("_partial_"):  # A factory, such as a network's.
            factory, defaults = getattr(built, key), inspect.signature(default).parameters
            assert factory.func is default, key
            assert factory.keywords == {k: list(defaults[k].default) for k in factory.keywords}, key
        elif isinstance(value, dict) and "_target_" in value:
            assert type(getattr(built, key)) is type(default), key
        elif value != {}:
            assert value == (list(default) if isinstance(default, tuple) else default), key


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {file.parent.relative_to(ROOT) for file in ROOT.glob("tail_torch/**/*.py")}
    assert set(listed) == {".".join(folder.parts) for folder in folders} | {"tail_torch.conf"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("algo=tale", "tale"),
        ("algo=tail algo.iteration=5", "algo.iteration"),
        ("algo=tail +algo.iteration=5", "iteration"),
        ("+sead=1", "sead"),
        ("env.horizon=0", "env.horizon"),
        ("env.horizon=2.5", "env.horizon"),
        ("env.drift=2", "env.drift"),
        ("demos.count=-1", "demos.count"),
        ("demos.noise=.nan", "demos.noise"),
        ("algo=bc demos.stride=2", "demos.stride"),
        ("algo=bc demos.save=maybe", "demos.save"),
        ("algo=bc demos.path=5", "demos.path"),
        ("algo=bc demos.path=absent.csv", "absent.csv"),
        ("algo=bc abstraction=absent.npy", "absent.npy"),
        ("env=gym env.id=Nowhere-v0", "Nowhere"),
        ("env=file", "env.path"),
        ("algo=tail algo.iterations=0", "algo.iterations"),
        ("algo=tail solver.step_size=big", "solver.step_size"),
        ("algo=tail solver.initial_reward=2", "solver.initial_reward"),
        ("algo=mbtail algo.bonus=theroy", "algo.bonus"),
        ("algo=mbtail algo.episodes=1", "algo.episodes"),
        ("algo=fem algo.transitions=guess", "algo.transitions"),
        ("algo=bc solver=gradient", "cannot use solver=gradient"),
        ("algo=tail policy=mlp", "cannot use policy=mlp"),
        ("seed=-1", "seed"),
        ("seeds=0", "seeds"),
        ("dtype=float16", "dtype"),
        ("device=tpu", "device"),
        ("checkpoint_seconds=-1", "checkpoint_seconds"),
        ("env=gridworld env.size=3000", "env: a run of 1 seeds × 12,000 steps"),
        ("demos.count=10000000 seeds=1000", "GB"),
        pytest.param(
            "device=cuda",
            "no CUDA device",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device"),
        ),
    ],
)
def test_a_wrong_key_or_value_gets_a_short_message(train, arguments, named):
    finished = train(arguments)
    finished.assert_refused(named)
    assert not (finished.folder / "result.json").exists()


def test_the_files_the_summary_and_tensorboard(train):
    job = f"algo=mbtail algo.episodes=30 algo.iterations=20 {SMALL} seed=3 seeds=2"
    finished = train(job)
    result = finished.result
    assert result["format"] == 2 and finished.policy.shape == (2, 3, 4, 5)
    expected = {"seed": 4, "iterations": 20, "episodes": 30, "mixture_gap": None, "steps": None}
    assert result["runs"][1].items() >= expected.items()

    task = tt.make_task(tt.envs.ResetCliff(states=4, horizon=3, demos=6), [3, 4])
    fit = tt.fit(task, task.demonstrate(6), tt.MBTAIL(episodes=30, iterations=20))
    assert np.array_equal(finished.policy, fit.policy.probabilities)
    assert result["runs"][1].items() >= fit.runs[1].items()
    gap = np.mean([run["value_gap"] for run in fit.runs])
    assert f"{gap:.4g}  [" in finished.out and str(finished.folder) in finished.out

    assert len(list(finished.folder.rglob("events.*"))) == 1
    events = EventAccumulator(str(finished.folder)).Reload()
    for tag, step in {
        "evaluation/value_gap_by_episodes": 30,
        "evaluation/value_gap_by_iterations": 20,
        "exploration/coverage": 30,
        "game/objective": 20,
        "game/duality_gap": 20,
    }.items():
        assert len(events.Scalars(tag)) > 3 and events.Scalars(tag)[-1].step == step
    for tag in "evaluation/value_gap_by_iterations", "result/value_gap":
        assert events.Scalars(tag)[-1].value == pytest.approx(gap)
    pictures = {tag.removeprefix("pictures/") for tag in events.Tags()["images"]}
    assert pictures == {"reward", "policy", "occupancy", "expert", "estimate"}
    start = events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    settings = HParamsPluginData.FromString(start).session_start_info.hparams
    assert (settings["algo"].string_value, settings["algo.episodes"].number_value) == ("mbtail", 30)

    again = train(job, "again")
    assert again.result["runs"] == result["runs"] and np.array_equal(again.policy, finished.policy)


def test_saved_demonstrations_give_the_same_policy(train):
    job = "algo=tail algo.iterations=5 env=gridworld env.size=4 dtype=float32"
    drawn = train(f"{job} demos.save=true export=true")
    assert drawn.policy.dtype == np.float32
    assert np.array_equal(train(f"{job} demos.path=run/demos.csv", "read").policy, drawn.policy)
    assert {"policy.csv", "policy.png"} <= {file.name for file in drawn.folder.iterdir()}


def test_the_absorbing_state_is_left_out_of_the_saved_policy(train):
    assert train("algo=bc env=gym env.id=FrozenLake-v1").policy.shape == (1, 100, 16, 4)


def test_evaluating_a_saved_policy(train, command, tmp_path):
    runs = train(f"algo=bc {SMALL} seed=3 seeds=2").result["runs"]

    def gaps(*arguments):
        finished = command(cli.evaluate, *arguments, "--json")
        assert finished.code == 0, finished.err
        return [run["value_gap"] for run in json.loads(finished.out)]

    assert gaps("run") == pytest.approx([run["value_gap"] for run in runs])
    assert sum(gaps("run", "env.drift=1")) > sum(gaps("run"))
    (tmp_path / "run/policy.npz").rename("alone.npz")
    assert gaps("alone.npz", "env=reset_cliff", *SMALL.split()) == pytest.approx(
        [run["value_gap"] for run in runs]
    )
    assert command(cli.evaluate, "alone.npz", "--export", "policy.csv").code == 0
    assert (
        (tmp_path / "policy.csv").read_text().startswith("seed,step,state,action,probability\n3,")
    )
    command(cli.evaluate, "alone.npz").assert_refused("env=")
    command(cli.evaluate, "alone.npz", "env=garnet").assert_refused("[3, 4, 5]")
    command(cli.evaluate, "absent").assert_refused("absent")


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        (["env=gym", "~env", "+env={_target_: os.mkdir, path: called}"], "_target_"),
        (["env=gym", "env.kwargs={a: [{_target_: os.mkdir, path: called}]}"], "_target_"),
        (["env=file", "env._target_=os.mkdir", "env.path=called"], "_target_"),
        (["env=file", "env.path=${oc.env:HOME}"], "interpolation"),
        (["env=file", r"env.path=$\{oc.env:HOME\}"], "interpolation"),
        (["env=gym", "env.id=planted:Own-v0"], "module"),
        (["env=gym", "demos.expert=planted:act"], "module"),
        (["env=gym", "demos={expert: 'planted:act'}"], "module"),
        (["env=gym", "+env.wrappers=[planted.Own]"], "module"),
        (["env=gym", "evaluation._target_=planted.Own"], "_target_"),
        (["env=../../planted"], "name of an env"),
    ],
)
def test_evaluating_calls_nothing_that_a_result_file_names(
    train, command, tmp_path, monkeypatch, overrides, named
):
    (tmp_path / "planted.py").write_text("import os; os.mkdir('called')")
    monkeypatch.syspath_prepend(tmp_path)
    finished = train(f"algo=bc {SMALL}")
    (finished.folder / "result.json").write_text(json.dumps({"format": 1, "overrides": overrides}))
    evaluated = command(cli.evaluate, "run")
    assert not (tmp_path / "called").exists()
    evaluated.assert_refused("result.json", named)


def test_evaluating_replays_only_the_task_and_what_is_typed_wins(train, command):
    finished = train(f"algo=bc {SMALL} env.drift=1 demos.noise=0.5 seed=2")
    result = finished.result
    result["overrides"] += ["algo=absent", "hydra.searchpath=[pkg://absent]", "+env@env.a=gym"]
    result["overrides"] += ["env.actions=${oc.env:ACTIONS}"]
    (finished.folder / "result.json").write_text(json.dumps(result))
    (run,) = json.loads(command(cli.evaluate, "run", "env.actions=5", "--json").out)
    assert run == pytest.approx({key: result["runs"][0][key] for key in run})


def test_without_env_a_log_is_read_alone_even_if_sizes_are_set(train, tmp_path):
    (tmp_path / "log.csv").write_text("episode,state,action,terminated\n0,1,1,false\n")
    alone = train("demos.path=log.csv env.horizon=2 env.actions=3")
    assert alone.policy.shape == (1, 2, 1, 3) and alone.result["runs"][0]["value"] is None
    on_cliff = train("algo=bc demos.path=log.csv env.horizon=2 env=reset_cliff")
    assert on_cliff.policy.shape == (1, 2, 20, 5)


def test_a_missing_launcher_is_named_with_its_extra(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "hydra_plugins.hydra_joblib_launcher", None)
    train("--multirun hydra/launcher=joblib seed=0,1").assert_refused("pip install", "[sweep]")
