"""Inputs that imitation tools commonly get wrong, given to the default learners."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from problems import ALGORITHMS, LargestTensor, assert_close

import tail_torch as tt
from tail_torch import neural
from tail_torch.estimators import CrossFitted, Frequencies, TransitionAware
from tail_torch.tabular.evaluation import Evaluator
from tail_torch.tabular.planning import occupancy

DEFAULTS = tt.TAILPlus(iterations=2), tt.MBTAILPlus(iterations=2, episodes=4, replans=1)
both_defaults = pytest.mark.parametrize("algorithm", DEFAULTS, ids=["tail_plus", "mbtail_plus"])
every_estimator = pytest.mark.parametrize(
    "estimator", [Frequencies(), TransitionAware(), CrossFitted()], ids=lambda e: type(e).__name__
)


def estimate(estimator, task, demos):
    return estimator(demos, partial(occupancy, task.dynamics), task.streams("test"))


@every_estimator
def test_neither_ended_nor_cut_off_episodes_bias_an_estimate(estimator, tmp_path):
    ending = [[[0.7, 0.3], [0.9, 0.1]], [[0, 1], [0, 1]]]
    task = tt.make_task(tt.MDP(ending, [1, 0], 6, expert=[[0.5, 0.5], [1, 0]], absorbing=True))
    drawn = task.demonstrate(4000)
    lengths, cuts = drawn.decided[0].sum(-1).numpy(), np.random.default_rng(0).integers(1, 9, 4000)
    np.savez(
        tmp_path / "log.npz",
        states=drawn.states[0, :, :-1],
        actions=drawn.actions[0],
        lengths=np.minimum(lengths, cuts),
        terminated=(lengths <= cuts) & (drawn.states[0, :, -1] == 1).numpy(),
    )
    demos = tt.load_demos(tmp_path / "log.npz", task)
    # Taking the cuts for endings would be off by 0.2.
    assert_close(estimate(estimator, task, demos), Evaluator(task).expert_occupancy, atol=0.03)


@pytest.mark.parametrize("name", ["bc", "gtal-demos", "tail_plus"])
def test_episodes_of_6_and_40_steps_have_an_equal_say(name, tmp_path):
    rows = ["episode,state,action,terminated"]
    for episode, (road, length) in enumerate([("short", 6), ("long", 40)] * 5):
        states = ["start"] + [road] * (length - 1)
        rows += [f"{episode},{s},{road},{step == length - 1}" for step, s in enumerate(states)]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    policy = tt.fit(*tt.load_log(tmp_path / "log.csv", horizon=41), ALGORITHMS[name]).policy
    assert_close(policy.probabilities[0, 0, policy.state_names.index("start")], 0.5, atol=0.1)


def test_an_impossible_step_is_refused_and_the_advice_works(train, tmp_path):
    (tmp_path / "log.csv").write_text("episode,state,action\na,0,2\na,15,1\n")
    job = "env=gym env.horizon=2 demos.path=log.csv"
    advice = "algo=mbtail_plus", "algo.transitions=demos"
    train(job).assert_refused("log.csv: episode a, step 0", "probability 0", *advice)
    for setting in advice:
        assert train(f"{job} {setting}").policy[0, 1, 15].argmax() == 1


def test_one_demonstration_on_a_deterministic_chain_gives_the_truth():
    chain = np.stack([np.eye(4), np.roll(np.eye(4), 1, axis=1)], axis=1)
    task = tt.make_task(tt.MDP(chain, [1, 0, 0, 0], 3, expert=[1, 1, 0, 0]))
    demos = task.demonstrate(1)
    assert_close(estimate(CrossFitted(), task, demos), Evaluator(task).expert_occupancy)
    assert tt.fit(task, demos).runs[0]["expert_distance"] == pytest.approx(0)


def test_seed_0_twice_gives_identical_results(train):
    job = "algo=mbtail_plus algo.episodes=4 env=garnet env.states=6 env.horizon=3 demos.noise=0.3"
    first, second, other = (train(f"{job} seed={s}", f"run{n}") for n, s in enumerate([0, 0, 1]))
    assert first.result == second.result and np.array_equal(first.policy, second.policy)
    assert not np.array_equal(first.policy, other.policy)


@both_defaults
def test_an_absorbing_state_and_1000_steps_give_no_nan(algorithm):
    ending = [[[0.999, 0.001], [0.5, 0.5]], [[0, 1], [0, 1]]]
    task = tt.make_task(tt.MDP(ending, [1, 0], 1000, [1, 0], absorbing=True), dtype=torch.float32)
    fit = tt.fit(task, task.demonstrate(2), algorithm)
    assert np.isfinite(fit.policy.probabilities).all()
    assert np.isfinite(list(fit.runs[0].values())).all()


@both_defaults
def test_50000_states_are_never_made_dense(algorithm):
    task = tt.make_task(tt.envs.Garnet(states=50_000, actions=2, horizon=2, successors=2))
    with LargestTensor() as largest:
        tt.fit(task, task.demonstrate(3), algorithm)
    assert 200_000 <= largest.entries <= 5_000_000


class Countdown(gymnasium.Env):
    """Ends after 1 or 30 steps, by the toss of a coin."""

    observation_space = gymnasium.spaces.Box(0, 30, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.choice([1, 30])
        return np.float32([self.left]), {}

    def step(self, action):
        self.left -= 1
        return np.float32([self.left]), 0.0, self.left == 0, False, {}


def test_episodes_played_side_by_side_do_not_favour_the_first_to_finish():
    def actor(observations):
        return np.zeros(len(observations), int)

    few = [neural.record(Countdown, actor, 4, seed).lengths for seed in range(25)]
    many = neural.record(Countdown, actor, 101, 0).lengths
    assert np.shape(few) == (25, 4) and len(many) == 101
    for lengths in np.array(few), many:
        assert np.mean(lengths == 30) == pytest.approx(0.5, abs=0.12)
