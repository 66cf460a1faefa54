"""The figures of trust, against the truth of tasks that are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from problems import ALGORITHMS, Random, assert_close, recording, trajectories

import tail_torch as tt
from tail_torch.io.demonstrations import write_episodes
from tail_torch.report.summary import summarise
from tail_torch.result import Result
from tail_torch.tabular import agreement
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.space import Space
from tail_torch.tabular.task import TabularTask

UNSEEN = "unseen_cell_share", "unseen_state_share", "unseen_start_share"
POOLING = tt.BC(share_steps=True)


class Fixed:
    """Returns `policy`, or the uniform one, and counts its fits."""

    transitions = "demos"

    def __init__(self, policy=None):
        self.policy, self.fits = policy, 0

    def learn(self, demos, access, streams, monitor):
        self.fits += 1
        return Result(
            demos.space.table(demos.space.uniform if self.policy is None else self.policy)
        )


def shares(run):
    return [run[key] for key in UNSEEN]


def column(fit, key):
    return np.array([run[key] for run in fit.runs])


def log_alone(task):
    return TabularTask(task.space, task.seeds)


def errands(horizon, states=60):
    """Many starts, random moves, and a chance of 1/5 that a step ends the episode."""
    stream = np.random.default_rng(0)
    transitions = np.zeros((states + 1, 3, states + 1))
    transitions[:-1, :, :-1] = 0.8 * stream.dirichlet(np.full(states, 0.05), (states, 3))
    transitions[:-1, :, -1], transitions[-1, :, -1] = 0.2, 1
    initial = np.append(np.full(states, 1 / states), 0)
    expert = stream.integers(3, size=states + 1)
    return tt.MDP(transitions, initial, horizon, expert=expert, absorbing=True)


def test_the_share_of_the_occupancy_where_no_demonstration_went():
    # Action 0 stays and action 1 moves on, round three states.
    ring = np.stack([np.eye(3), np.roll(np.eye(3), 1, axis=1)], axis=1)
    task = tt.make_task(tt.MDP(ring, [1, 0, 0], 3))
    demos = trajectories(task.space, [[0, 1, 1, 1]], [[1, 0, 0]])
    # The policy's states at the three steps: (1, 0, 0), (1/2, 1/2, 0) and (1/4, 1/2, 1/4).
    (run,) = tt.fit(task, demos, Fixed()).runs
    assert_close(shares(run), [(0 + 1 / 2 + 1 / 2) / 3, (1 / 4) / 3, 0])
    (run,) = tt.fit(task, demos, Fixed(), groups=[0, 1, 0]).runs
    assert_close(shares(run), [(0 + 1 / 2 + 1 / 2) / 3, 0, 0])


@pytest.mark.parametrize("horizon", [3, 50])
@pytest.mark.parametrize(("absorbing", "share"), [(True, 1 / 3), (False, 1 / 5)])
def test_shares_count_the_steps_before_the_end_whatever_the_horizon(
    storage, horizon, absorbing, share
):
    # 0 → 1 → 2, which nothing leaves. Half of the episodes start in 0, and no demonstration did.
    task = tt.make_task(
        tt.MDP(np.eye(3)[[1, 2, 2], None], [0.5, 0.5, 0], horizon, absorbing=absorbing)
    )
    demos = trajectories(task.space, [[1] + [2] * horizon], [[0] * horizon])
    assert_close(shares(tt.fit(task, demos, Fixed()).runs[0])[1:], [share, 1 / 2])


def test_a_simulators_shares_are_those_of_its_table():
    task = tt.make_task(errands(20))
    demos = task.demonstrate(5)

    def play(policy, count, streams):
        return task.player(policy, count, streams), np.zeros((1, count))

    played = replace(log_alone(task), player=task.player, scored_player=play)
    exact, sampled = (shares(tt.fit(own, demos, POOLING).runs[0]) for own in (task, played))
    assert_close(sampled, exact, atol=0.03)


def test_a_log_alone_leaves_out_each_episode_and_counts_no_ended_or_cut_off_step():
    task = TabularTask(Space(1, 3, 5, 2, absorbing=True), [0])
    states = [[0, 1, 1, 3], [2, 0, 4, 4], [0, 2, -1, -1]]
    demos = trajectories(task.space, states, [[0, 1, 1], [1, 1, 0], [0, -1, -1]], [3, 2, 1])
    (run,) = tt.fit(task, demos, Fixed(torch.tensor([0.1, 0.9], dtype=torch.float64))).runs
    assert_close(shares(run), [4 / 6, 3 / 6, 1 / 3])
    assert (run["demonstrations"], run["demonstrated_steps"]) == (3, 6)
    assert_close(run["held_out_agreement"], (2 * 0.1 + 4 * 0.9) / 6)
    assert_close(run["commonest_action_agreement"], 4 / 6)


@pytest.mark.parametrize(("episodes", "horizon"), [(10, 2), (10, 30), (40, 10)])
def test_a_logs_figures_track_the_truth(episodes, horizon):
    task = tt.make_task(errands(horizon), range(100))
    demos = task.demonstrate(episodes)
    fit = tt.fit(log_alone(task), demos, POOLING)
    expert = occupancy(task.dynamics, task.expert)[:, :, :-1].numpy()
    seen = demos.counts()[:, :, :-1].numpy().any(-1, keepdims=True)

    def true(values, steps=slice(None)):
        return (expert * values)[:, steps].sum((1, 2, 3)) / expert[:, steps].sum((1, 2, 3))

    unseen = ~seen.any(1, keepdims=True)
    for key, truth in zip(UNSEEN, [true(~seen), true(unseen), true(unseen, [0])], strict=True):
        # The estimate is for a log of one episode fewer.
        assert -0.03 < column(fit, key).mean() - truth.mean() < 0.02 + 0.6 / episodes
    truth = true(fit.policy.probabilities)
    assert -0.1 < column(fit, "held_out_agreement").mean() - truth.mean() < 0.01
    low, high = column(fit, "held_out_agreement_interval").T
    assert ((low <= truth) & (truth <= high)).mean() >= 0.93


def test_agreement_is_measured_on_demonstrations_that_the_fit_did_not_see():
    task = TabularTask(Space(1, 1, 10, 4), [0])
    apart = trajectories(task.space, [[state, 0] for state in range(10)], [[3]] * 10)
    fit = tt.fit(task, apart, tt.BC())
    assert fit.runs[0]["held_out_agreement"] == 0.25
    assert (fit.policy.probabilities[..., 3] == 1).all()
    alike = replace(apart, states=torch.zeros_like(apart.states))
    assert tt.fit(task, alike, tt.BC()).runs[0]["held_out_agreement"] == 1


@pytest.mark.parametrize(("episodes", "refits"), [(1, 0), (3, 3), (30, 5), (1500, 1)])
def test_a_large_log_is_fitted_again_only_once(episodes, refits):
    task, learner = tt.make_task(Random()), Fixed()
    tt.fit(log_alone(task), task.demonstrate(episodes), learner)
    assert learner.fits == 1 + refits


def test_a_seeds_agreement_does_not_depend_on_its_batch(monkeypatch):
    monkeypatch.setattr(agreement, "ENOUGH", 20)
    batch, *alone = (tt.make_task(errands(20), seeds) for seeds in (range(4), [0], [1], [2], [3]))
    runs = [tt.fit(task, task.demonstrate(10), POOLING).runs for task in (batch, *alone)]
    figures = [run["held_out_agreement"] for own in runs for run in own]
    assert_close(figures[:4], figures[4:])


@pytest.mark.parametrize("name", ["mbtail", "mbtail_plus", "oal"])
def test_the_budget_of_episodes_holds_without_rewards(name):
    task = replace(tt.make_task(Random()), rewards=None)
    demos, (task, played) = task.demonstrate(6), recording(task)
    (run,) = tt.fit(task, demos, ALGORITHMS[name]).runs
    assert sum(len(episodes) for _, episodes in played) == run["episodes"]
    assert ("held_out_agreement" in run) == (name != "oal")


def test_the_steps_that_were_read_leave_out_the_padding_of_ended_episodes(tmp_path):
    task = tt.make_task(tt.MDP(np.eye(3)[[1, 2, 2], None], [0.5, 0.5, 0], 9))
    (tmp_path / "log.csv").write_text("episode,state,action\na,0,0\na,1,0\nb,1,0\n")
    fit = tt.fit(task, tt.load_demos(tmp_path / "log.csv", task), tt.BC())
    assert summarise(fit.runs).startswith("Demonstrations: 2 episodes, 3 steps.")


class TestNotes:
    def test_a_thin_log_of_many_starts_gets_one_and_is_scored_in_its_task(self, tmp_path):
        taxi = tt.make_task(tt.envs.Gym("Taxi-v4", horizon=25))
        write_episodes(tmp_path / "log.csv", taxi.decode(taxi.demonstrate(30)))
        fit = tt.fit(*tt.load_log(tmp_path / "log.csv"), POOLING)
        (note,) = fit.notes
        assert "guessing" in note and f"{fit.runs[0]['unseen_start_share']:.0%} of the st" in note
        assert tt.evaluate(taxi, fit.policy)[0]["value_gap"] > 10

    def test_a_full_log_gets_none(self):
        task = tt.make_task(errands(20))
        assert not tt.fit(log_alone(task), task.demonstrate(200), POOLING).notes

    def test_a_policy_that_guesses_right_gets_none(self):
        task = tt.make_task(errands(20))
        demos, knowing = task.demonstrate(5), Fixed(task.expert)
        rewarded = replace(task, rewards=task.expert)
        for own in log_alone(task), rewarded:
            assert tt.fit(own, demos, POOLING).notes and not tt.fit(own, demos, knowing).notes

    def test_a_clone_that_does_not_share_steps_gets_one(self):
        task = tt.make_task(tt.envs.Garnet(states=20, horizon=30))
        demos = task.demonstrate(10)
        (note,) = tt.fit(log_alone(task), demos, tt.BC()).notes
        assert "only at other steps" in note and not tt.fit(log_alone(task), demos, POOLING).notes

    def test_the_paper_task_gets_none(self):
        task = tt.make_task(tt.envs.ResetCliff(), range(3))
        assert not tt.fit(task, task.demonstrate(100), tt.BC()).notes
