"""The examples and the command, from a user's files to a policy."""

import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

from tail_torch import BC, FEM, MCEIRL, TAIL, fit, load_demos, load_log, make_task
from tail_torch.envs import Gym
from tail_torch.io.demonstrations import write_episodes
from tail_torch.io.encoding import decode

EXAMPLES = Path(__file__).parents[2] / "examples"
LOG = EXAMPLES / "own_csv/maintenance.csv"
PLAN = {"new": "run", "used": "run", "worn": "service"}


def test_own_csv_and_mdp(script, train, tmp_path):
    script("examples/own_csv/make_plant.py", tmp_path / "plant.npz")
    plant = "env=file", f"env.path={tmp_path / 'plant.npz'}"
    run, policy, folder = train(*plant, f"demos.path={LOG}", "export=true")
    assert {state: policy.act(state, step=2) for state in PLAN} == PLAN
    assert run["value"] is None
    assert '"worn","service"' in (folder / "policy.csv").read_text()


def test_own_csv_alone(train):
    actions = "env.actions=[run,service,replace,inspect]"
    _, policy, _ = train("algo=bc", "env=file", actions, f"demos.path={LOG}")
    assert {state: policy.act(state, step=2) for state in PLAN} == PLAN
    assert policy.probabilities.shape == (1, 12, 4, 4)


def test_blackjack(script, train, tmp_path):
    script("examples/own_csv/log_blackjack.py", tmp_path / "log.csv")
    blackjack = "env=gym", "env.id=Blackjack-v1", "env.horizon=10"
    run, _, _ = train(*blackjack, "algo=mbtail_plus", f"demos.path={tmp_path / 'log.csv'}")
    low, high = run["value_interval"]
    assert -0.25 < low < run["value"] < high  # Random play loses 0.39 a hand.


def test_own_gymnasium_class(script, train, tmp_path, capsys, monkeypatch):
    script("examples/own_gymnasium.py", tmp_path / "shop.csv")
    keeper, imitator = map(float, re.findall(r"\d+\.\d", capsys.readouterr().out))
    assert imitator > 0.8 * keeper

    del gymnasium.registry["Shop-v0"]
    monkeypatch.syspath_prepend(EXAMPLES)
    shop = "env=gym", "env.id=own_gymnasium:Shop-v0", "+env.kwargs.price=0"
    run, policy, _ = train(*shop, "algo=bc", f"demos.path={tmp_path / 'shop.csv'}")
    assert run["value"] < 0 and policy.act("(0, 1)", step=1) == 4


def test_saved_demonstrations_give_the_same_policy(train):
    lake = "algo=vail", "algo.iterations=20", "env=gym", "env.horizon=20"
    _, first, folder = train(*lake, "demos.save=true")
    _, second, _ = train(*lake, f"demos.path={folder / 'demos.csv'}")
    assert (first.probabilities == second.probabilities).all()


def test_bad_input_has_no_traceback(train, tmp_path, capsys):
    (tmp_path / "log.csv").write_text("episode,state,action\nmonday,0,99\n")
    with pytest.raises(SystemExit):
        train("env=gym", f"demos.path={tmp_path / 'log.csv'}")
    message = capsys.readouterr().err
    assert "log.csv: episode monday, step 0: the action 99" in message
    assert "Traceback" not in message


@pytest.mark.parametrize("algorithm", [TAIL(iterations=50), FEM(iterations=50), MCEIRL(), None])
@pytest.mark.parametrize("ending", ["Pos", "Neg"])
def test_no_bias_towards_long_or_short_episodes(tmp_path, algorithm, ending):
    pytest.importorskip("seals")
    task = make_task(Gym(f"seals/EarlyTerm{ending}-v0"))
    write_episodes(tmp_path / "log.csv", decode(task.demonstrate(4), task))
    assert fit(task, load_demos(tmp_path / "log.csv", task), algorithm).runs[0]["value_gap"] < 0.5


@pytest.mark.parametrize("algorithm", [BC(), FEM(transitions="demos", iterations=5), None])
def test_one_row_is_a_log(tmp_path, algorithm):
    (tmp_path / "log.csv").write_text("episode,state,action\n1,here,stay\n")
    assert fit(*load_log(tmp_path / "log.csv"), algorithm).policy.act("here", 0) == "stay"


def test_pyarrow_is_imported_only_for_files():
    code = (
        "import sys, tail_torch.io.demonstrations, tail_torch.io.encoding;"
        "print('pyarrow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
