import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from problems import Random, assert_close

import tail_torch as tt
from tail_torch import cli

EXAMPLES = Path(__file__).parents[1] / "examples"


def printed(command, name):
    with torch.random.fork_rng():
        return command(
            lambda: runpy.run_path(str(EXAMPLES / name), {}, "__main__")
        ).out.splitlines()


def figures(command, name):
    return [float(line.split(": ")[1]) for line in printed(command, name)]


def test_quickstart(command):
    action, gap, loaded = (line.split(": ")[1] for line in printed(command, "quickstart.py"))
    assert action == loaded and action in {"up", "right", "down", "left"}
    assert 0 <= float(gap) < 5


def test_abstraction_keeps_the_gap_and_the_episodes_flat(command):
    states, episodes, gap, ungrouped = np.loadtxt(printed(command, "abstraction.py")[2:]).T
    assert states[-1] == 100 * states[0]
    assert episodes.max() == episodes.min() and gap.max() <= 0.5
    assert ungrouped[-1] > 10 * gap[-1]


def test_a_users_own_algorithm_1_is_the_packages(command):
    random, learned = figures(command, "own_algorithm.py")
    assert learned < random / 10
    imitate = runpy.run_path(str(EXAMPLES / "own_algorithm.py"))["imitate"]
    task, (twin,) = Random().build([0])
    demos = task.demonstrate(7, noise=0.3)
    own = imitate(demos.frequencies()[0], *map(torch.tensor, (twin.transitions, twin.initial)), 30)
    assert_close(own, tt.fit(task, demos, tt.VAIL(iterations=30)).policy.probabilities[0])


def test_a_reward_network_is_fitted_through_soft_planning(command):
    hidden, learned, distance = figures(command, "reward_network.py")
    assert hidden == learned == 7 and distance < 0.5


def test_transitions_are_fitted_to_an_occupancy(command):
    assert figures(command, "fit_transitions.py") == pytest.approx([0.3, 0.8], abs=0.002)


def test_the_manual_of_the_operators_runs():
    manual, names = (EXAMPLES.parent / "docs/functional.md").read_text(), {}
    with torch.random.fork_rng():
        exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["reward"].grad[:-1].any()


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
