import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import problems
import pytest
import torch
from filelock import FileLock

import tail_torch as tt
from tail_torch.io.archive import load_state, save_state
from tail_torch.runs.experiment import Experiment
from tail_torch.runs.inputs import Inputs
from tail_torch.runs.logger import RunMonitor
from tail_torch.runs.settings import DemoSettings

SMALL = "env=reset_cliff env.states=4 env.horizon=3 demos.count=6"
# With no margin the guess never fits the estimate at once, so there is a game to interrupt.
ALGORITHMS = problems.ALGORITHMS | {
    "tail_plus-game": tt.TAILPlus(iterations=12, tolerance=0, margin=0)
}


class Passes(list):
    """The (loop, index) of each pass that began; the run is interrupted in the pass `stop`."""

    stop = None


@pytest.fixture
def passes(monkeypatch):
    seen, original = Passes(), RunMonitor.loop

    def loop(monitor, name, total, /, **state):
        for index in original(monitor, name, total, **state):
            seen.append((name, index))
            yield index
            if seen[-1] == seen.stop:  # With the pass's work done, but not saved.
                seen.stop = None
                seen.clear()
                raise KeyboardInterrupt

    monkeypatch.setattr(RunMonitor, "loop", loop)
    return seen


def run(algorithm, folder, checkpoint_seconds=0):
    task = problems.Random(absorbing=True)
    inputs = Inputs(task, DemoSettings(6), [0, 1], torch.device("cpu"), torch.float64)
    result = Experiment(algorithm, inputs, checkpoint_seconds=checkpoint_seconds).run(folder, {})
    return result["runs"], tt.Policy.load(folder / "policy.npz").probabilities.tolist()


@pytest.mark.parametrize(
    ("name", "stop"),
    [
        ("tail", ("iterations", 5)),
        ("tail-gradient", ("iterations", 5)),
        ("tail-regret_matching", ("iterations", 5)),
        ("tail-linear_program", ("programs", 1)),
        ("fem", ("iterations", 5)),
        ("gtal-demos", ("iterations", 5)),
        ("mce_irl", ("iterations", 5)),
        ("oal", ("episodes", 5)),
        ("mbtail", ("exploration", 5)),
        ("mbtail", ("iterations", 5)),
        ("tail_plus-game", ("iterations", 5)),
        ("mbtail_plus", ("exploration", 1)),
    ],
)
def test_an_interrupted_run_goes_on_to_the_same_result(tmp_path, passes, name, stop):
    expected = run(ALGORITHMS[name], tmp_path / "whole", checkpoint_seconds=None)
    passes.stop = stop
    with pytest.raises(KeyboardInterrupt):
        run(ALGORITHMS[name], tmp_path)
    assert not (tmp_path / "result.json").exists()
    assert run(ALGORITHMS[name], tmp_path) == expected
    assert passes[0] == stop


def test_a_run_goes_on_after_some_of_its_seeds_have_stopped(tmp_path, passes):
    algorithm = tt.TAIL(solver=tt.solvers.RegretMatching(tolerance=1e-9))
    expected = run(algorithm, tmp_path / "whole", checkpoint_seconds=None)
    passes.stop = stop = passes[-3]
    assert stop[0].startswith("iterations-after-")
    with pytest.raises(KeyboardInterrupt):
        run(algorithm, tmp_path)
    assert run(algorithm, tmp_path) == expected
    assert passes[1] == stop  # The first only finds that the first stage is over.


def test_a_killed_run_goes_on_to_the_same_result(train, tmp_path, passes):
    # With 40 states the model's counts are sparse, where the other tests' are dense.
    job = "algo=mbtail env=garnet env.states=40 env.horizon=3 algo.episodes=300 algo.iterations=5"
    script = Path(__file__).parents[2] / "train.py"
    arguments = [*job.split(), "checkpoint_seconds=0", "hydra.run.dir=run"]
    with subprocess.Popen([sys.executable, script, *arguments]) as process:
        while not (tmp_path / "run/checkpoints/exploration.npz").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    (tmp_path / "run/checkpoints/.1.exploration.npz").write_text("half written")
    resumed = train(job)
    assert passes[0][0] == "exploration" and passes[0][1] > 0
    whole = train(job, "whole")
    assert resumed.result["runs"] == whole.result["runs"]
    assert np.array_equal(resumed.policy, whole.policy)
    assert not list((tmp_path / "run/checkpoints").glob(".*"))


@pytest.mark.parametrize(
    ("job", "start"),
    [
        ("algo=tail", 50),
        ("algo.margin=0 algo.tolerance=0 demos.noise=0.5", 50),
        ("algo=mbtail algo.episodes=10 solver=regret_matching algo.tolerance=0", 50),
        ("algo=tail solver.step_size=theory", 0),  # Its step size depends on the total.
    ],
)
def test_50_iterations_and_50_more_equal_100(train, passes, job, start):
    half = train(f"{SMALL} {job} algo.iterations=50").result
    passes.clear()
    resumed = train(f"{SMALL} {job} algo.iterations=100")
    assert passes[0] == ("iterations", start)
    whole = train(f"{SMALL} {job} algo.iterations=100", "whole")
    assert resumed.result["runs"] == whole.result["runs"] != half["runs"]
    assert np.array_equal(resumed.policy, whole.policy)


def test_an_interruption_says_how_to_go_on(train, passes):
    passes.stop = "iterations", 3
    finished = train(f"{SMALL} algo=tail")
    finished.assert_refused(f"hydra.run.dir={finished.folder}")
    assert finished.code == 130


def test_the_same_folder_twice_loses_and_mixes_nothing(train, passes):
    job = f"{SMALL} algo=tail algo.iterations=9"
    first = train(job)
    result, policy = first.result, first.policy
    (first.folder / "notes.txt").write_text("mine")

    passes.clear()
    assert train(job).result == result and not passes
    assert train(f"{job} env.horizon=0").code != 0 and first.result == result

    second = train(f"{SMALL} algo=tail algo.iterations=4")
    assert passes[0] == ("iterations", 0) and second.result["runs"][0]["iterations"] == 4
    earlier = first.folder / "earlier-1"
    assert json.loads((earlier / "result.json").read_text()) == result
    assert np.array_equal(tt.Policy.load(earlier / "policy.npz").probabilities, policy)
    assert [len(list(folder.glob("events.*"))) for folder in (first.folder, earlier)] == [1, 1]
    assert (first.folder / "notes.txt").read_text() == "mine"


def test_an_edited_input_is_another_run_and_stays_where_it_is(train, tmp_path):
    log = tmp_path / "run/demos.csv"
    log.parent.mkdir()
    for action in 0, 1:
        log.write_text(f"episode,state,action\n0,0,{action}\n0,0,{1 - action}\n")
        assert train("algo=bc demos.path=run/demos.csv").policy[0, 0, 0, action] == 1
    assert log.exists()


def test_two_runs_cannot_write_to_one_folder(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(tt.InputError, match="another run"):
        run(tt.BC(), tmp_path)


@pytest.fixture
def interrupted(train, passes):
    """The command of a run in the folder `run` that has stopped after three passes."""
    job, passes.stop = (
        f"{SMALL} algo=tail algo.iterations=9 checkpoint_seconds=0",
        ("iterations", 3),
    )
    assert train(job).code == 130
    return job


@pytest.mark.parametrize("damage", ["empty", "truncated", "of other code"])
def test_an_unusable_checkpoint_is_set_aside(tmp_path, passes, capsys, damage):
    algorithm, checkpoint = ALGORITHMS["tail"], tmp_path / "checkpoints/iterations.npz"
    expected, passes.stop = run(algorithm, tmp_path / "whole", None), ("iterations", 5)
    with pytest.raises(KeyboardInterrupt):
        run(algorithm, tmp_path)
    if damage == "of other code":  # All but the last part can be loaded.
        saved = load_state(checkpoint)
        saved["parts"].popitem()
        save_state(checkpoint, saved)
    else:
        os.truncate(checkpoint, 0 if damage == "empty" else 2000)
    damaged = checkpoint.read_bytes()
    assert run(algorithm, tmp_path) == expected and passes[0] == ("iterations", 0)
    assert "starts anew" in capsys.readouterr().err
    assert checkpoint.with_suffix(".npz.unusable").read_bytes() == damaged


def test_other_scores_of_a_finished_run_need_no_more_learning(train, passes):
    job = "algo=neural_bc algo.iterations=3 env=gym env.id=Pendulum-v1 env.horizon=3 demos.count=1"
    first = train(f"{job} evaluation.episodes=1").result["runs"][0]
    passes.clear()
    assert train(f"{job} evaluation.episodes=2").result["runs"][0]["value"] != first["value"]
    assert not passes


def test_settings_that_learning_does_not_use_leave_the_run_the_same(train, passes, interrupted):
    resumed = train(f"{interrupted} export=true demos.save=true threads=1 checkpoint_seconds=9")
    assert passes[0] == ("iterations", 3) and not list(resumed.folder.glob("earlier-*"))

    train(interrupted, "late")
    passes.clear()
    late = train(f"{interrupted} export=true demos.save=true", "late")
    assert not passes and not list(late.folder.glob("earlier-*"))
    for name in "policy.csv", "demos.csv":
        assert (late.folder / name).read_bytes() == (resumed.folder / name).read_bytes()
