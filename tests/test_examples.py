import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from tail_torch import cli

EXAMPLES = Path(__file__).parents[1] / "examples"


def printed(command, name):
    return command(lambda: runpy.run_path(str(EXAMPLES / name))).out.splitlines()


def test_quickstart(command):
    action, gap, loaded = (line.split(": ")[1] for line in printed(command, "quickstart.py"))
    assert action == loaded and action in {"up", "right", "down", "left"}
    assert 0 <= float(gap) < 5


def test_abstraction_keeps_the_gap_and_the_episodes_flat(command):
    states, episodes, gap, ungrouped = np.loadtxt(printed(command, "abstraction.py")[2:]).T
    assert states[-1] == 100 * states[0]
    assert episodes.max() == episodes.min() and gap.max() <= 0.5
    assert ungrouped[-1] > 10 * gap[-1]


@pytest.fixture
def plugin(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "plugin")
    return f"--config-dir={EXAMPLES / 'plugin'}"


def test_an_estimator_a_solver_and_an_environment_plug_in(train, command, plugin):
    parts = f"{plugin} algo=many_splits solver=fictitious_play env=corridor demos.count=40"
    result = train(f"{parts} algo.iterations=200").result
    (run,) = result["runs"]
    assert result["settings"]["algo.estimator._target_"] == "many_splits.ManySplits"
    assert result["settings"]["solver._target_"] == "fictitious_play.FictitiousPlay"
    assert run["expert_value"] == pytest.approx(6)
    assert run["value_gap"] < 0.3 and run["duality_gap"] < 0.5
    evaluated = command(cli.evaluate, "run", "--json", plugin)
    assert evaluated.code == 0, evaluated.err
    assert json.loads(evaluated.out)[0]["value"] == pytest.approx(run["value"])
    train(f"{parts} algo.estimator.splits=0").assert_refused("algo.estimator.splits")
