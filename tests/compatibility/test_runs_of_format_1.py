"""The folders in `fixtures/format_1/runs`, under the commands that wrote them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tail_torch as tt
from tail_torch.runs.logger import RunMonitor

STORED = Path(__file__).with_name("fixtures") / "format_1"
NAMES = sorted(folder.name for folder in (STORED / "runs").iterdir())
CHANGED = ["neural_ail", "neural_bc", "tail_plus_features"]
FIGURES = "value", "value_gap", "expert_distance", "iterations", "duality_gap", "mixture_gap"


def stored_run(name, state):
    """Copy the run into the current folder. Returns its command and its result."""
    shutil.copytree(STORED / "runs" / name / state, "run")
    for file in "mdp.npz", "demos.csv":
        shutil.copy(STORED / file, file)
    result = json.loads((STORED / "runs" / name / "finished/result.json").read_text())
    return " ".join(result["overrides"]), result


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("neural")])
def test_a_checkpoint_resumes_to_the_old_result(train, monkeypatch, name):
    job, expected = stored_run(name, "interrupted")
    job += " algo.columns=false" * (name in CHANGED)
    resume, starts = RunMonitor._resume, []
    monkeypatch.setattr(RunMonitor, "_resume", lambda *a: starts.append(resume(*a)) or starts[-1])
    saved = len(list(Path("run/checkpoints").iterdir()))
    resumed = train(f"{job} checkpoint_seconds=null")
    runs = resumed.result["runs"]
    assert len(starts) == saved and all(starts) and not Path("run/earlier-1").exists()
    for run, old in zip(runs, expected["runs"], strict=True):
        assert [run[key] for key in FIGURES] == pytest.approx(
            [old[key] for key in FIGURES], abs=1e-6
        )
    with np.load(STORED / "runs" / name / "finished/policy.npz") as old:
        assert resumed.policy == pytest.approx(old["policy"], abs=1e-5)


@pytest.mark.parametrize("name", ["tail", "networks", "files"])
def test_a_finished_run_is_recognised(train, name):
    job, expected = stored_run(name, "finished")
    for added in "", "export=true", "":
        finished = train(f"{job} {added}")
        assert finished.result == expected and "already holds" in finished.err
    assert Path("run/policy.csv").exists()


def test_a_new_setting_or_a_changed_one_makes_another_run(train):
    for change in "demos.sheet=first", "seed=1":
        shutil.rmtree("run", ignore_errors=True)
        job, _ = stored_run("files", "finished")
        Path("run/demos_old.csv").write_text("mine")
        assert "already holds" not in train(f"{job} {change}").err
    moved = {file.name for file in Path("run/earlier-1").iterdir()}
    assert moved == {"result.json", "settings.json", "policy.npz", "policy.csv"}


@pytest.mark.parametrize("name", CHANGED)
def test_the_checkpoint_of_a_changed_learner_is_kept(train, name):
    job, _ = stored_run(name, "interrupted")
    (old,) = (STORED / "runs" / name / "interrupted/checkpoints").iterdir()
    finished = train(job)
    assert finished.result and "starts anew" in finished.err
    kept = Path("run/earlier-1/checkpoints", old.name)
    assert kept.read_bytes() == old.read_bytes()
    if name.startswith("neural"):
        assert -2 <= tt.Policy.load(kept).act([0.6, 0.8, -1.0])[0] <= 2
