"""Real sweeps and experiments, through `train.py` and each launcher."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.hparams import metadata

from tail_torch import cli
from tail_torch.errors import InputError
from tail_torch.report.command import report
from tail_torch.report.plan import Plan
from tail_torch.report.sweep import Sweep

ROOT = Path(__file__).parents[2]
KILLER = """
import os, signal, sys
from hydra.core.hydra_config import HydraConfig
from tail_torch.envs import ResetCliff

def Cliff(**settings):
    assert "matplotlib" not in sys.modules  # It is too slow to import for every run.
    if HydraConfig.get().job.num == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return ResetCliff(**settings)
"""


def train(folder, *arguments):
    """In a process of its own, whose output has no reader left, as when piped to `head`."""
    command = [sys.executable, ROOT / "train.py", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        process.stdout.close()
        errors = process.stderr.read()
    assert "Traceback" not in errors
    return subprocess.CompletedProcess(command, process.returncode, stderr=errors)


def written(folder):
    """When each finished job wrote its result."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("result.json")}


def compose(*overrides):
    with hydra.initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        return hydra.compose("config", list(overrides))


def plan(*overrides):
    return OmegaConf.to_object(OmegaConf.merge(Plan, compose(*overrides).experiment))


def test_a_killed_worker_costs_only_its_job_and_the_rest_are_in_tensorboard(tmp_path, monkeypatch):
    (tmp_path / "killer.py").write_text(KILLER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    sweep = "--multirun", "env.horizon=2,3", "algo=vail,bc,tail", "env._target_=killer.Cliff"
    done = train(tmp_path, *sweep, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    assert done.returncode == 1 and done.stderr.count("The other jobs go on") == 1, done.stderr

    board = EventMultiplexer().AddRunsFromDirectory(str(tmp_path / "outputs"))
    board.Reload()
    assert len(board.Runs()) == 5
    shown = [
        metadata.parse_session_start_info_plugin_data(tags[metadata.SESSION_START_INFO_TAG]).hparams
        for tags in board.PluginRunToTagToContent(metadata.PLUGIN_NAME).values()
    ]
    pairs = sorted((own["algo"].string_value, own["env.horizon"].number_value) for own in shown)
    assert pairs == [("bc", 2), ("bc", 3), ("tail", 2), ("tail", 3), ("vail", 3)]
    assert not list(tmp_path.rglob("checkpoints"))


def test_a_failed_job_is_named_and_is_the_only_one_done_again(tmp_path, capsys, command):
    log = "episode,step,state,action\n0,0,0,1\n0,1,1,0\n1,0,0,1\n1,1,1,0\n"
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/second.csv").write_text(log)
    sweep = "--multirun", "algo=bc", "demos.path=logs/first.csv,logs/second.csv"
    failed = train(tmp_path, *sweep, "hydra/launcher=submitit_local")
    assert failed.returncode == 1

    [folder] = (tmp_path / "outputs/sweeps").iterdir()
    before = written(folder)
    assert len(before) == 1
    report(folder)
    missing = capsys.readouterr().out.partition("Missing: 1 of 2 jobs")[2]
    assert "`algo=bc demos.path=logs/first.csv`: logs/first.csv" in missing

    (tmp_path / "logs/first.csv").write_text(log)
    assert command(cli.main, *sweep).code == 0
    assert before.items() < written(folder).items()
    assert Sweep.read(folder).missing() == []
    assert not list(folder.rglob("failure.json"))


def test_an_experiment_runs_what_is_missing_and_draws_its_figure(tmp_path, command):
    tiny = "+experiment=cliff_horizon", "experiment.preset=quick", "seeds=3"
    tiny += ("experiment.panels.cliff_horizon.curves=[bc,fem_50]",)
    first = command(cli.main, *tiny, "experiment.only=[bc]")
    assert "Missing: 3 of 6 jobs" in first.out, first.err
    folder = tmp_path / "outputs/experiments/quick"
    before = written(folder)

    second = command(cli.main, "--multirun", *tiny)
    assert second.code == 0, second.err
    assert "Missing" not in second.out
    assert before.items() < written(folder).items()
    assert {len(json.loads(path.read_text())["runs"]) for path in written(folder)} == {3}
    assert not list(folder.rglob("*.npz"))
    assert (folder / "report/scaling.pdf").exists()
    with (folder / "report/slopes.csv").open(encoding="utf-8") as file:
        slopes = {row["curve"]: float(row["slope"]) for row in csv.DictReader(file)}
    assert slopes["BC"] == pytest.approx(2, abs=0.25)
    assert slopes["FEM"] < 1


def test_iterations_and_limits_follow_the_points():
    full = plan("+experiment=cliff_horizon")
    tail = [compose(*job) for job in full.jobs("cliff_horizon", "tail", [])]
    assert all(job.algo.iterations == 4 * job.env.horizon and job.seeds == 20 for job in tail)
    assert (tail[0].env.horizon, tail[-1].env.horizon) == (10, 1000)
    assert "env.horizon=100" in full.jobs("cliff_horizon", "mimic_md", [])[-1]
    assert full.panel("cliff_horizon", []).note == "MIMIC-MD up to 100"


def test_every_curve_of_every_experiment_composes():
    every = plan("+experiment=all")
    files = {path.stem for path in (ROOT / "conf/experiment").glob("*.yaml")}
    assert set(every.panels) == files - {"all", "common", "mujoco"}
    homes = {key: name for name, panel in every.panels.items() for key in panel.curves}
    assert set(homes) == set(every.curves)
    for key, name in homes.items():
        assert compose(*every.jobs(name, key, [])[-1]).checkpoint_seconds is None


def test_the_mujoco_comparison():
    full = plan("+experiment=mujoco")
    curves = {curve.label: curve.jobs for curve in full.panel("mujoco", []).curves}
    jobs = {label: compose(*own[-1]) for label, own in curves.items()}
    assert len(jobs) == 9 and {len(own) for own in curves.values()} == {4}
    steps = {label: job.algo.get("steps") for label, job in jobs.items()}
    assert steps == dict.fromkeys(jobs, 50_000) | {"Neural MB-TAIL": 25_000, "Neural BC": None}
    for job in jobs.values():
        assert (job.env.id, job.seeds, job.demos.count, job.demos.stride) == ("Ant-v5", 5, 1, 20)


@pytest.mark.parametrize("override", ["experiment.preset=tiny", "experiment.only=[gail]"])
def test_a_wrong_plan_is_refused(override):
    with pytest.raises(InputError, match="must be one of"):
        plan("+experiment=cliff_demos", override)
