"""The pieces of the neural learners, against values worked out by hand."""

import gymnasium
import numpy as np
import pytest
import torch
from torch import distributions, nn

from tail_torch.neural import Blind
from tail_torch.neural.actions import BoxActions, DiscreteActions
from tail_torch.neural.discriminator import Discriminator, absorbing_reward
from tail_torch.neural.estimator import Ensemble, replay_estimate
from tail_torch.neural.game import Game, GameSettings
from tail_torch.neural.policy import Policy, Standardiser
from tail_torch.neural.replay import Replay
from tail_torch.neural.simulator import Simulator
from tail_torch.neural.transitions import Transitions, join


def stream():
    return np.random.default_rng(0)


def episode(number, times, ended=False, weight=1.0):
    """Action 0 at each of `times`, which are the observations too."""
    times = np.array(times)
    seen = times[:, None].astype(np.float32)
    actions = DiscreteActions(2).encode(0 * times)
    last = ended & (times == times[-1])
    return Transitions(seen, actions, seen + 1, last, 0 * times + number, times, 0 * times + weight)


def new_policy(generator):
    unscaled = Standardiser(np.array([[-1.0], [1.0]]))
    return Policy(nn.Linear, DiscreteActions(2), unscaled, generator)


def linear(weights, bias=0.0):
    def build(inputs, outputs):
        layer = nn.Linear(inputs, outputs)
        layer.load_state_dict({"weight": torch.tensor([weights]), "bias": torch.tensor([bias])})
        return layer

    return build


def test_box_actions_are_scaled_and_clipped():
    actions = BoxActions(np.float32([0, -3]), np.float32([4, 1]))
    encoded = actions.encode(np.array([[1, 1], [9, -2]]))
    assert encoded.tolist() == [[-0.5, 1], [1, -0.5]]
    assert actions.decode(encoded).tolist() == [[1, 1], [4, -2]]


def test_a_squashed_draw_has_the_density_that_torch_gives_it():
    output = torch.tensor([[0.3, -0.5]]).expand(50, 2)
    drawn, log_ratio = BoxActions(np.float32([-1]), np.float32([1])).sample(output, stream())
    gaussian = distributions.Normal(0.3, np.exp(-0.5))
    squashed = distributions.TransformedDistribution(gaussian, distributions.TanhTransform())
    assert torch.allclose(log_ratio, squashed.log_prob(drawn[:, 0]) + np.log(2), atol=1e-4)


def test_discrete_exploration_follows_the_softmax_from_any_first_action():
    actions, generator = DiscreteActions(2, start=-1), stream()
    drawn = np.array([actions.explore(np.log([0.2, 0.8]), generator) for _ in range(2000)])
    assert set(actions.decode(drawn)) == {-1, 0}
    assert drawn[:, 1].mean() == pytest.approx(0.8, abs=0.03)


def test_the_payoff_is_a_difference_of_means_and_the_roughness_a_squared_slope():
    reward = Discriminator(linear([1.0, 0, 2]), new_policy(stream()), stream())
    expert, learner = torch.tensor([[1.0, 0, 0], [0, 0, 0]]), torch.tensor([[0.0, 0, -1]] * 2)
    assert reward.payoff(expert, learner).item() == pytest.approx(np.tanh(1) / 2 + np.tanh(2))
    assert reward.roughness(expert, learner, stream()).item() == pytest.approx(5)


def test_the_flag_only_reward_is_zero_on_every_pair():
    assert not Discriminator(Blind, new_policy(stream()), stream())(torch.ones(2, 3)).any()


def test_ending_pays_only_while_the_expert_ends_more_often():
    replay = Replay(join([episode(0, [0], weight=7.0), episode(1, [0], True, 3.0)]), 10)
    replay.add(episode(-1, range(10), True))
    assert replay.ending_rates() == pytest.approx((0.3, 0.1))
    assert absorbing_reward(0.3, 0.1) == pytest.approx(0.5)
    assert (absorbing_reward(0, 0.1), absorbing_reward(0, 0)) == (-1, 0)


def test_a_backup_absorbs_after_an_ending_and_bootstraps_after_a_cut(monkeypatch):
    replay = Replay(episode(0, [0, 2]), 10)
    replay.add(join([episode(-1, range(2), ended=True), episode(-2, range(4))]))
    policy = new_policy(stream())
    half = Discriminator(linear([0.0, 0, 0], np.arctanh(0.5)), policy, stream())
    game = Game(half, policy, replay, GameSettings(discount=0.5, lookahead=3), stream())
    monkeypatch.setattr(game, "soft_value", lambda observations, _: observations[:, 0] / 10)
    expected = {
        0: 0.5 + 0.5 * 0.1,  # The next step was left out.
        2: 0.5 + 0.25 + 0.25 * -2,  # Ended: the absorbing reward for ever.
        4: 0.5 + 0.25 + 0.125 + 0.125 * 0.3,
        7: 0.5 + 0.5 * 0.4,  # Cut off.
    }
    backed_up = game.backup(np.array(list(expected)), absorbing=-1)
    assert backed_up.tolist() == pytest.approx(list(expected.values()))


def test_a_clones_roll_outs_never_count_as_demonstrated():
    replay = Replay(join([episode(0, [0]), episode(-1, [0], weight=3.0)]), 5)
    replay.add(episode(-2, [0]))
    shape = 1, 2000
    assert replay.draw_expert(shape, stream()).mean() == pytest.approx(0.75, abs=0.03)
    assert set(replay.draw_demonstrated(shape, stream()).flat) == {0}
    assert set(replay.draw_simulated(shape, stream()).flat) == {1, 2}
    assert set(replay.draw_own(shape, stream()).flat) == {2}


class Spread(gymnasium.Env):
    """Starts anywhere in [−1, 1], and stays there for two steps."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.uniform(-1, 1, 1), 0
        return self.place, {}

    def step(self, action):
        self.time += 1
        return self.place, 0.0, False, self.time == 2, {}


def at_the_right_edge(count):
    """Demonstrations of `Spread` that all happen to start at 0.9."""
    demos = join([episode(number, range(2)) for number in range(count)])
    demos.observations[:] = 0.9
    return demos


def test_roll_outs_carry_the_experts_action_to_starts_that_no_demonstration_had():
    simulator = Simulator(Spread(), 0)
    estimate = replay_estimate(at_the_right_edge(4), simulator, 60, new_policy, stream())
    assert 0 < simulator.steps <= 60
    assert estimate.observations.min() < 0.3 and estimate.actions[:, 0].all()


@pytest.mark.parametrize(
    ("count", "membership", "rolled_out"),
    [(4, 1, 25 / 27), (4, 0.5, 25 / 54), (4, 0, 0), (1, 1, 0.5)],
)
def test_the_estimate_keeps_the_mass_and_shares_it_by_membership(
    monkeypatch, quick_clones, count, membership, rolled_out
):
    def vote(_, observations):
        size = observations.size
        return DiscreteActions(2).encode(np.zeros(size)), np.full(size, membership)

    monkeypatch.setattr(Ensemble, "__call__", vote)
    demos = at_the_right_edge(count)
    estimate = replay_estimate(demos, Simulator(Spread(), 0), 100, new_policy, stream())
    assert estimate.weights.sum() == pytest.approx(demos.size)
    assert estimate.weights @ (estimate.episodes < 0) == pytest.approx(rolled_out * demos.size)


def test_membership_is_zero_where_the_demonstrations_contradict_each_other():
    demos = episode(0, [-2] * 6 + [2] * 6)
    demos.actions[9:] = 0, 1
    _, membership = Ensemble(demos, new_policy, stream())(np.float32([[-2], [2]]))
    assert membership[0] > 0.5 and membership[1] == 0
