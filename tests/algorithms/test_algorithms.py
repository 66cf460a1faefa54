"""What holds for every tabular algorithm."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from problems import ALGORITHMS, Random, assert_close, recording

import tail_torch as tt
from tail_torch.monitor import Monitor
from tail_torch.solvers import Gradient
from tail_torch.tabular import dynamics as transitions
from tail_torch.tabular import learned_model
from tail_torch.tabular.task import TabularTask

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)


def learn(task, algorithm, demos=None, **how):
    return tt.fit(task, demos or task.demonstrate(6), algorithm, **how).policy.probabilities


def assert_is_policy(policy):
    assert (policy >= 0).all()
    assert_close(policy.sum(-1), 1, atol=1e-5)


@every_algorithm
def test_rewards_and_the_expert_change_no_policy(algorithm):
    task, _ = Random().build()
    other = replace(task, rewards=-task.rewards, expert=task.space.uniform)
    assert np.array_equal(learn(task, algorithm), learn(other, algorithm, task.demonstrate(6)))


@every_algorithm
def test_a_seed_gives_the_same_alone_and_in_a_batch(algorithm):
    alone, batch = (Random().build(seeds)[0] for seeds in ([5], [4, 5, 6]))
    one, three = (tt.fit(task, task.demonstrate(6), algorithm) for task in (alone, batch))
    assert_close(one.policy.probabilities[0], three.policy.probabilities[1], atol=1e-6)
    assert one.runs[0] == pytest.approx(three.runs[1], abs=1e-9)
    assert three.runs[0]["value"] != three.runs[1]["value"]


@every_algorithm
def test_dense_and_sparse_transitions_give_one_value(algorithm, monkeypatch):
    runs = []
    for share, states in (0, 1000), (2, 0):
        monkeypatch.setattr(transitions, "DENSE_SHARE", share)
        monkeypatch.setattr(learned_model, "DENSE_STATES", states)
        task, _ = Random(per_step=True).build([0, 1])
        runs.append(tt.fit(task, task.demonstrate(6), algorithm).runs[1])
    assert runs[0] == pytest.approx(runs[1], abs=1e-8)


@every_algorithm
def test_float32_stays_float32_and_near_float64(algorithm):
    single, double = (Random().build(dtype=dtype)[0] for dtype in (torch.float32, torch.float64))
    fits = [tt.fit(task, task.demonstrate(6), algorithm) for task in (single, double)]
    assert fits[0].policy.probabilities.dtype == np.float32
    # These act on differences that are smaller than float32 can tell, so it breaks other ties.
    accuracy = 0.05 if isinstance(algorithm, tt.GTAL | tt.TAILPlus | tt.MBTAILPlus) else 1e-3
    assert_close(*([run["value"] for run in fit.runs] for fit in fits), atol=accuracy)


class Watchful(Monitor):
    def due(self, done, total):
        return True


@every_algorithm
def test_neither_reports_nor_global_random_state_touch_learning(algorithm):
    task, _ = Random().build([0])
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    assert np.array_equal(learn(task, algorithm), learn(task, algorithm, monitor=Watchful()))
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])


@every_algorithm
@pytest.mark.parametrize(
    "environment", [Random(horizon=1), Random(actions=1), Random(states=1)], ids=["H", "A", "S"]
)
def test_one_demonstration_and_one_step_action_or_state(algorithm, environment):
    task, _ = environment.build([0, 1])
    fit = tt.fit(task, task.demonstrate(1), algorithm)
    assert_is_policy(fit.policy.probabilities)
    assert np.isfinite(list(fit.runs[0].values())).all()


@pytest.mark.parametrize(
    "algorithm",
    [
        tt.TAIL(iterations=2),
        tt.GTAL(iterations=2),
        tt.TAIL(solver=Gradient(reward_rate=1e12, policy_rate=1e12), iterations=2),
        tt.MCEIRL(iterations=2, step_size=1e12),
        tt.OAL(episodes=2),
        tt.MBTAIL(episodes=2, iterations=1),
        tt.TAILPlus(iterations=2, margin=0),
    ],
    ids=["tail", "gtal", "gradient", "mce_irl", "oal", "mbtail", "tail_plus"],
)
def test_an_absorbing_state_a_long_horizon_and_huge_steps_give_no_nan(algorithm):
    ending = [[[0.999, 0.001], [0.5, 0.5]], [[0, 1], [0, 1]]]
    task = tt.make_task(tt.MDP(ending, [1, 0], 1000, [1, 0], absorbing=True), dtype=torch.float32)
    fit = tt.fit(task, task.demonstrate(2), algorithm)
    assert fit.policy.probabilities.shape == (1, 1000, 1, 2)
    assert_is_policy(fit.policy.probabilities)
    assert np.isfinite(list(fit.runs[0].values())).all()


@pytest.mark.parametrize("name", ["mbtail", "mbtail_plus", "oal", "gtal-demos", "bc"])
def test_learners_without_known_transitions_never_use_them(name):
    task, _ = Random().build()
    demos, blind = task.demonstrate(6), TabularTask(task.space, task.seeds, player=task.player)
    assert np.array_equal(learn(task, ALGORITHMS[name]), learn(blind, ALGORITHMS[name], demos))


def test_mbtail_is_handed_only_the_roll_out_object():
    class Inspector(tt.MBTAIL):
        def learn(self, demos, simulator, streams, monitor):
            shown.update(name for name in dir(simulator) if not name.startswith("_"))
            return super().learn(demos, simulator, streams, monitor)

    shown = set()
    learn(Random().build()[0], Inspector(episodes=2, iterations=1))
    assert shown == {"spent", "rollout", "state_dict", "load_state_dict"}


@pytest.mark.parametrize(("budget", "cloned"), [(2, 1), (9, 1), (10, 2), (33, 6)])
def test_mbtail_uses_exactly_its_budget(budget, cloned):
    task, _ = Random().build()
    demos = task.demonstrate(6)
    task, played = recording(task)
    fit = tt.fit(task, demos, tt.MBTAIL(episodes=budget, iterations=1), monitor=Watchful())
    assert [len(episodes) for _, episodes in played] == [cloned] + [1] * (budget - cloned)
    assert fit.runs[0]["episodes"] == budget


def test_mbtail_refuses_an_estimator_that_would_overrun_its_budget():
    def twice(demos, propagate, streams):
        return (propagate(demos.space.uniform) + propagate(demos.space.uniform)) / 2

    with pytest.raises(tt.InputError, match="only once"):
        learn(Random().build()[0], tt.MBTAIL(estimator=twice, episodes=2))


@pytest.mark.parametrize(
    ("name", "lack"), [("tail", "needs known transitions"), ("mbtail", "needs an environment")]
)
def test_an_algorithm_says_what_a_log_alone_lacks(name, lack):
    task, _ = Random().build()
    with pytest.raises(tt.InputError, match=lack):
        tt.fit(TabularTask(task.space, task.seeds), task.demonstrate(2), ALGORITHMS[name])


def test_tail_and_mbtail_leave_cloning_far_behind_on_the_cliff():
    task = tt.make_task(tt.envs.ResetCliff(), range(4))
    demos = task.demonstrate(100)
    for algorithm in tt.TAIL(iterations=200), tt.MBTAIL(episodes=400, iterations=200):
        assert np.mean([run["value_gap"] for run in tt.fit(task, demos, algorithm).runs]) < 0.6
