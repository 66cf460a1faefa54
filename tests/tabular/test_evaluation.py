from dataclasses import replace

import numpy as np
import pytest
import torch
from problems import Random, assert_close, random_policy, table, trajectories

import tail_torch as tt
from tail_torch.report.summary import summarise
from tail_torch.tabular.evaluation import agreement, support_scores
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.policy import TabularPolicy
from tail_torch.tabular.space import Space
from tail_torch.tabular.task import TabularTask


@pytest.mark.parametrize("noise", [0, 0.3])
def test_exact_scores(noise):
    task, (_, problem) = Random().build([0, 1])
    policy = TabularPolicy.from_table(task, random_policy(task))
    own, expert = policy.probabilities[1], (1 - noise) * problem.expert + noise / 2
    assert tt.evaluate(task, policy, noise)[1] == pytest.approx(
        {
            "seed": 1,
            "value": problem.value(own),
            "expert_value": problem.value(expert),
            "value_gap": problem.value(expert) - problem.value(own),
            "expert_distance": abs(problem.occupancy(expert) - problem.occupancy(own)).sum(),
        }
    )


def test_a_sampled_value_comes_with_its_interval():
    def returns(policy, count, streams):
        return streams.draw(lambda stream: stream.normal(5, 2, count))

    task = TabularTask(Space(200, 1, 1, 1), range(200), returns=returns)
    runs = tt.evaluate(task, TabularPolicy(np.ones((1, 1, 1, 1)), [0]))
    low, high = np.array([run["value_interval"] for run in runs]).T
    assert ((low < 5) & (high > 5)).mean() == pytest.approx(0.95, abs=0.04)


def test_the_share_of_the_occupancy_where_no_demonstration_went():
    # Action 0 stays and action 1 moves on, round three states.
    ring = np.stack([np.eye(3), np.roll(np.eye(3), 1, axis=1)], axis=1)
    task = tt.make_task(tt.MDP(ring, [1, 0, 0], 3))
    demos, policy = trajectories(task.space, [[0, 1, 1, 1]], [[1, 0, 0]]), task.space.uniform
    # The policy's states at the three steps: (1, 0, 0), (1/2, 1/2, 0) and (1/4, 1/2, 1/4).
    known = support_scores(policy, occupancy(task.dynamics, policy), demos)
    assert_close(known["unseen_cell_share"], (0 + 1 / 2 + 1 / 2) / 3)
    assert_close(known["unseen_state_share"], (1 / 4) / 3)
    # Without dynamics only the demonstrated path is known, and each step leaves it with 1/2.
    alone = support_scores(policy, None, demos)
    assert_close(alone["unseen_cell_share"], (0 + 1 / 2 + 3 / 4) / 3)


def test_agreement_and_unseen_shares_leave_out_ended_and_cut_off_steps():
    task = TabularTask(Space(1, 2, 2, 2, absorbing=True), [0])
    demos = trajectories(task.space, [[0, 1, 1], [0, 0, -1]], [[0, 0], [1, -1]], [1, 1])
    policy = table(task, [[[0.9, 0.1], [1, 0]], [[0.7, 0.3], [1, 0]]])
    assert_close(agreement(policy, demos), 0.5)
    reached = table(task, [[[0, 0], [1, 0]], [[0.25, 0], [0.75, 0]]])
    assert_close(support_scores(policy, reached, demos)["unseen_cell_share"], 0.125)


def test_agreement_is_measured_on_demonstrations_that_the_fit_did_not_see():
    task = TabularTask(Space(1, 1, 10, 4), [0])
    apart = trajectories(task.space, [[state, 0] for state in range(10)], [[3]] * 10)
    fit = tt.fit(task, apart, tt.BC())
    assert fit.runs[0]["held_out_agreement"] == 0.25
    assert (fit.policy.probabilities[..., 3] == 1).all()
    alike = replace(apart, states=torch.zeros_like(apart.states))
    assert tt.fit(task, alike, tt.BC()).runs[0]["held_out_agreement"] == 1


def test_without_rewards_the_summary_says_what_can_be_known():
    task, _ = Random().build([0])
    demos, algorithm = task.demonstrate(10), tt.TAIL(iterations=5)
    summary = summarise(tt.fit(replace(task, rewards=None, expert=None), demos, algorithm).runs)
    for label in "distance to the estimate", "duality gap", "held-out agreement", "unseen states":
        assert label in summary
    assert "value" not in summary
    assert "unseen" not in summarise(tt.fit(task, demos, algorithm).runs)


def test_the_summary_gives_the_mean_with_its_interval():
    gaps = np.random.default_rng(0).normal(size=400)
    gaps = (gaps - gaps.mean()) / gaps.std() * 20 + 10  # The standard error is 1.
    line = summarise([{"value_gap": gap} for gap in gaps]).splitlines()[1]
    numbers = [float(word.strip("[,]")) for word in line.split()[2:]]
    assert numbers == pytest.approx([10, 10 - 1.96, 10 + 1.96], abs=0.2)
