"""Nothing in a run's folder is lost, and a run is never taken for another."""

import json
import os
import sys
from pathlib import Path

import pytest

import tail_torch as tt

JOB = "algo=tail algo.iterations=3 env=reset_cliff env.states=4 env.horizon=3 demos.count=6"
LOG = "episode,state,action\n0,0,1\n0,1,0\n"


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.name != ".lock")
    return {file: file.is_file() and file.read_bytes() for file in files}


def plant(*names, text="mine"):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.mark.parametrize("named", ["run/policy.csv", "link.csv", "linked/policy.csv"])
def test_an_input_is_not_written_over(train, named):
    plant("run/policy.csv", text=LOG)
    Path("link.csv").symlink_to("run/policy.csv")
    Path("linked").symlink_to("run")
    before = contents("run")
    train(f"algo=bc demos.path={named} export=true").assert_refused("its input", "policy.csv")
    assert contents("run") == before


def test_a_run_does_not_write_into_a_folder_that_it_reads(train):
    plant("data/state.json")
    train("algo=bc demos.path=data", "data/run").assert_refused("into its input")


def test_saved_demonstrations_become_the_users_once_a_run_reads_them(train):
    train(f"{JOB} demos.save=true")
    log = Path("run/demos.csv").read_bytes()
    assert train(f"{JOB} demos.path=run/demos.csv").code == 0
    train(f"{JOB} demos.save=true seed=1").assert_refused("your file", "demos.csv")
    assert Path("run/demos.csv").read_bytes() == log


@pytest.mark.parametrize("name", ["policy.npz", "result.json", "settings.json", "policy.csv"])
def test_a_users_file_with_an_outputs_name_stops_the_run(train, name):
    plant(f"run/{name}")
    before = contents("run")
    train(f"{JOB} export=true").assert_refused(name)
    assert contents("run") == before


def test_only_what_a_run_wrote_moves(train):
    own = "checkpoints/iterations.npz checkpoints/.1.model.npz demos_old.csv policy.csv policy.png"
    plant(*(f"run/{name}" for name in [*own.split(), "events.out.tfevents.1.mine"]))
    before = contents("run")
    grid = "algo=tail algo.iterations=3 env=gridworld env.size=3"
    assert "wrote policy-1.png" in train(grid).err
    written = contents("run").keys() - before.keys()
    assert train(JOB).code == 0
    assert before.items() <= contents("run").items()
    moved = {Path("run", *file.parts[2:]) for file in contents("run/earlier-1")}
    assert moved == written | {Path("run/checkpoints")}


def test_a_list_of_files_cannot_lead_out_of_the_folder(train):
    train(JOB)
    plant("outside.txt")
    record = json.loads(Path("run/settings.json").read_text())
    record["files"] += ["../outside.txt", str(Path("outside.txt").resolve())]
    Path("run/settings.json").write_text(json.dumps(record))
    assert train(f"{JOB} seed=1").code == 0 and Path("outside.txt").exists()


@pytest.mark.parametrize("refused", ["env.horizon=0", "algo=mbtail demos.path=log.csv"])
@pytest.mark.parametrize("earlier", [True, False])
def test_a_refused_command_moves_nothing(train, refused, earlier):
    plant("log.csv", "run/notes.txt", text=LOG)
    assert not earlier or train(f"{JOB} export=true").code == 0
    before = contents("run")
    train(refused).assert_refused()
    assert contents("run") == before


def test_a_refusal_from_within_the_learner_puts_the_folder_back(train, monkeypatch):
    def learn_and_refuse(*arguments):
        learn(*arguments)
        assert Path("run/checkpoints/iterations.npz").exists()
        raise tt.InputError("it does not fit")

    train(JOB)
    before, learn = contents("run"), tt.TAIL.learn
    monkeypatch.setattr(tt.TAIL, "learn", learn_and_refuse)
    train(f"{JOB} seed=1").assert_refused("does not fit")
    assert contents("run") == before


ENVIRONMENT = """
from own_rules.pay import PAY
from tail_torch import MDP

def Own(**sizes):
    return MDP([[[1.0]]], [1.0], 2, rewards=[[PAY]])
"""


@pytest.mark.parametrize("still_loaded", [False, True])
def test_an_edited_module_is_another_run(train, monkeypatch, tmp_path, still_loaded):
    """The edit is to a module that the named one imports."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    plant("own_task.py", text=ENVIRONMENT)
    plant("own_rules/__init__.py", text="")
    job = "algo=bc env._target_=own_task.Own"
    for pay, is_new in (0.25, True), (0.25, False), (0.5, True):
        plant("own_rules/pay.py", text=f"PAY = {pay}")
        finished = train(job)
        assert finished.result["runs"][0]["value"] == 2 * pay
        assert ("already holds" not in finished.err) == is_new
        if not (still_loaded and is_new and pay == 0.25):
            for name in "own_task", "own_rules", "own_rules.pay":
                del sys.modules[name]


def test_a_module_that_is_loaded_late_counts_too(train, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    plant("own_gym/__init__.py", text="")
    register = "import gymnasium\ngymnasium.register('Lake-v0', {!r}, kwargs={})"
    for cells in "SG", "SFG":
        source = register.format("gymnasium.envs.toy_text:FrozenLakeEnv", {"desc": [cells]})
        plant("own_gym/lake.py", text=source)
        finished = train("algo=bc env=gym env.id=own_gym.lake:Lake-v0 env.horizon=3")
        assert finished.policy.shape[2] == len(cells)
        del sys.modules["own_gym"], sys.modules["own_gym.lake"]
        del sys.modules["gymnasium"].registry["Lake-v0"]


def test_a_replaced_minari_set_is_another_run(train, monkeypatch, tmp_path):
    from tail_torch.io import demonstrations

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "sets"))
    read = demonstrations.read_episodes
    monkeypatch.setattr(
        demonstrations, "read_episodes", lambda _, layout: read("sets/own/lake-v0/log.csv", layout)
    )
    for action in 0, 1:
        plant(
            "sets/own/lake-v0/log.csv",
            text=f"episode,state,action\n0,0,{action}\n0,0,{1 - action}\n",
        )
        assert train("algo=bc demos.path=own/lake-v0").policy[0, 0, 0, action] == 1


def test_a_read_only_folder_shows_its_result_and_takes_no_other(train, monkeypatch):
    result = train(JOB).result
    monkeypatch.setattr(os, "access", lambda *_, **__: False)  # No mode stops the root user.
    assert train(JOB).result == result
    train(f"{JOB} seed=1").assert_refused("read-only", "hydra.run.dir")
    train(JOB, "run/result.json/below").assert_refused("cannot be made", "hydra.run.dir")


def test_paths_start_where_the_command_did(train):
    plant("log.csv", text=LOG)
    assert train("algo=bc demos.path=log.csv hydra.job.chdir=true").policy[0, 0, 0, 1] == 1
