from dataclasses import replace

import numpy as np
import pytest
from problems import Random, assert_close, random_policy, trajectories

import tail_torch as tt
from tail_torch.report.summary import summarise
from tail_torch.result import Result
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
    def play(policy, count, streams):
        returns = streams.draw(lambda stream: stream.normal(5, 2, count))
        return trajectories(task.space, [[0, 0]], [[0]]), returns.numpy()

    task = TabularTask(Space(200, 1, 1, 1), range(200), scored_player=play)
    runs = tt.evaluate(task, TabularPolicy(np.ones((1, 1, 1, 1)), [0]))
    low, high = np.array([run["value_interval"] for run in runs]).T
    assert ((low < 5) & (high > 5)).mean() == pytest.approx(0.95, abs=0.04)


def test_without_rewards_the_summary_says_what_can_be_known():
    task, _ = Random().build([0])
    demos, algorithm = task.demonstrate(10), tt.TAIL(iterations=5)
    summary = summarise(tt.fit(replace(task, rewards=None, expert=None), demos, algorithm).runs)
    for label in "10 episodes, 30 steps", "held-out agreement", "commonest action", "unseen states":
        assert label in summary
    for promise in "value", "duality gap", "distance":
        assert promise not in summary
    assert "unseen" not in summarise(tt.fit(task, demos, algorithm).runs)


def test_the_summary_gives_the_mean_with_its_interval():
    gaps = np.random.default_rng(0).normal(size=400)
    gaps = (gaps - gaps.mean()) / gaps.std() * 20 + 10  # The standard error is 1.
    line = summarise([{"value_gap": gap} for gap in gaps]).splitlines()[1]
    numbers = [float(word.strip("[,]")) for word in line.split()[2:]]
    assert numbers == pytest.approx([10, 10 - 1.96, 10 + 1.96], abs=0.2)


def test_seeds_that_share_a_log_keep_the_logs_own_interval():
    runs = [{"held_out_agreement": 0.9, "held_out_agreement_interval": [0.7, 0.95]}] * 3
    assert summarise(runs).endswith("0.9  [0.7, 0.95]")
    assert summarise([{"unseen_state_share": share} for share in (0.1, 0.5)]).endswith("[0, 1]")


class Returning:
    transitions = "demos"

    def __init__(self, **parts):
        self.parts = parts

    def learn(self, demos, access, streams, monitor):
        space = demos.space
        parts = {name: make(space) for name, make in self.parts.items()}
        return Result(space.table(space.uniform), **parts)


def numbered(space):
    """A stationary table that holds each state's number."""
    return space.empty(1).copy_(space.zeros(1).add_(1).cumsum(2) - 1)


@pytest.mark.parametrize("groups", [None, [1, 1, 0], [[0, 1, 1], [1, 0, 1], [0, 0, 1]]])
def test_a_fit_gives_back_the_reward_and_the_occupancy_in_the_users_states(tmp_path, groups):
    task, (_, problem) = Random(absorbing=True).build([4, 7])
    fit = tt.fit(task, task.demonstrate(3), Returning(reward=numbered), groups=groups)
    assert fit.reward.shape == fit.occupancy.shape == (2, 3, 3, 2)
    assert_close(fit.reward[1, ..., 1], np.broadcast_to(groups or range(3), (3, 3)))
    assert fit.reward.strides[1] == 0 or np.ndim(groups) == 2
    assert_close(fit.occupancy[1], problem.occupancy(task.space.uniform[1].numpy())[:, :3])
    for name in "reward", "occupancy":
        fit.files[f"{name}.npz"](tmp_path / "saved.npz")
        with np.load(tmp_path / "saved.npz") as saved:
            assert (saved[name] == getattr(fit, name)).all() and saved["seeds"].tolist() == [4, 7]


def test_the_occupancy_is_the_learners_own_or_else_that_in_the_logs_model():
    task = TabularTask(Space(1, 2, 2, 1), [0])
    demos = trajectories(task.space, [[0, 1, 1]], [[0, 0]])
    fit = tt.fit(task, demos, Returning())
    assert fit.occupancy[0, ..., 0].tolist() == [[1, 0], [0, 1]]
    assert fit.reward is None and list(fit.files) == ["occupancy.npz"]
    assert not tt.fit(task, demos, Returning(occupancy=Space.zeros)).occupancy.any()
