"""The default learners on tabular tasks that have features."""

from dataclasses import replace

import numpy as np
import pytest
from problems import assert_close
from sklearn.ensemble import RandomForestClassifier

import tail_torch as tt
from tail_torch.columns import reward
from tail_torch.envs import Gridworld
from tail_torch.monitor import Monitor

SIZES = 12, 5, 4


def shop(features=True, **others):
    """Hold or order four, at a price that wanders, for a demand that wanders."""
    stock, price, demand = columns = np.indices(SIZES).reshape(3, -1)
    table, sold = np.zeros((stock.size, 2, stock.size)), np.minimum(stock, demand)
    for action, rise, more in np.ndindex(2, 3, 3):
        moved = stock - sold + 4 * action, price + rise - 1, demand + more - 1
        table[range(stock.size), action, np.ravel_multi_index(moved, SIZES, "clip")] += 1 / 9
    rewards = (3 * sold - 0.3 * stock)[:, None] - (3 + 1.5 * price)[:, None] * [0, 1]
    named = (
        {"features": columns.T, "feature_names": ["stock", "price", "demand"]} if features else {}
    )
    return tt.MDP(table, np.full(stock.size, 1 / stock.size), 12, rewards, **named, **others)


def test_the_recovered_reward_beats_a_forest_and_the_table(tmp_path):
    mdp = shop()
    task = tt.make_task(mdp)
    demos = task.demonstrate(10)
    fit, features = tt.fit(task, demos), mdp.features.numpy()
    steps, states = np.indices((12, len(features))).reshape(2, -1)
    logged = np.column_stack([np.tile(range(12), 10), features[demos.states[0, :, :-1].ravel()]])
    forest = RandomForestClassifier(30, random_state=0).fit(logged, demos.actions.ravel())
    theirs = np.eye(2)[forest.predict(np.column_stack([steps, features[states]]))]
    (peer,) = tt.evaluate(task, replace(fit.policy, probabilities=theirs.reshape(1, 12, -1, 2)))
    (table,) = tt.fit(task, demos, tt.TAILPlus(columns=False)).runs
    assert fit.runs[0]["value_gap"] < 0.3 * min(peer["value_gap"], table["value_gap"])
    assert_close(demos.look_up(fit.policy.table(task)), 1)
    assert np.corrcoef(fit.reward[0, 0].ravel(), mdp.rewards.ravel())[0, 1] > 0.7
    fit.files["report.html"](tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("<polyline") == 3 * 2 and "stock is" in page


def learned(environment, seeds, learner, count=6, noise=0):
    task = tt.make_task(environment, seeds)
    access = task.simulator() if learner.transitions == "simulator" else task.dynamics
    demos = task.demonstrate(count, noise)
    return learner.learn(demos, access, task.streams("learner"), Monitor())


@pytest.mark.parametrize(
    ("learner", "noise"), [(tt.TAILPlus(), 0.2), (tt.MBTAILPlus(episodes=100, replans=2), 0)]
)
def test_a_seed_does_not_depend_on_its_batch(hasty, monkeypatch, learner, noise):
    monkeypatch.setattr(reward, "ROUNDS", 1)
    together = learned(shop(), [0, 1], learner, noise=noise)
    alone = learned(shop(), [1], learner, noise=noise)
    assert alone.findings[0].reward is not None
    assert_close(together.policy[1], alone.policy[0], atol=1e-4)


def test_in_a_maze_the_table_keeps_its_policy_and_the_fits_are_spared(hasty):
    auto, ignored = (
        learned(Gridworld(7), range(4), tt.TAILPlus(columns=c)) for c in ("auto", False)
    )
    assert all(own.weights == {"table": 1} for own in auto.findings)
    assert_close(auto.policy, ignored.policy)
    asked = learned(Gridworld(7), [0], tt.TAILPlus(columns=True))
    assert asked.findings[0].reward.any() and asked.findings[0].weights == {"table": 1}


def test_a_wide_maze_is_left_to_the_table_unless_only_the_log_is_known(hasty):
    task = tt.make_task(Gridworld(23, horizon=40))
    demos, streams = task.demonstrate(8), task.streams("learner")
    for access, is_fitted in (task.dynamics, False), (None, True):
        (findings,) = tt.TAILPlus().learn(demos, access, streams, Monitor()).findings
        assert findings.reward is None and (len(findings.weights) > 1) == is_fitted


def test_features_that_only_number_the_states_are_not_looked_at():
    table = np.full((9, 2, 9), 1 / 9)
    mdp = tt.MDP(table, table[0, 0], 3, np.eye(9, 2), features=np.eye(9))
    assert not hasattr(learned(mdp, [0], tt.TAILPlus(columns=True)), "findings")


def test_an_absorbing_state_stays_out_of_the_columns(hasty):
    table = np.zeros((13, 2, 13))
    table[range(12), 0, np.minimum(np.arange(1, 13), 11)] = table[:, 1, 12] = table[12, 0, 12] = 1
    features, start = np.append(range(12), 0)[:, None], np.append(np.full(12, 1 / 12), 0)
    expert = np.append(np.arange(12) > 7, 0).astype(int)
    task = tt.make_task(tt.MDP(table, start, 6, None, expert, features, absorbing=True))
    fit = tt.fit(task, task.demonstrate(12), tt.TAILPlus(columns=True))
    assert [fit.policy.act(state, 5) for state in (0, 11)] == [0, 1]
    assert np.isfinite(fit.reward).all() and fit.runs[0]["held_out_agreement"] > 0.85
