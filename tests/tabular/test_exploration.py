import numpy as np
import pytest
import reference
import torch
from problems import Random, assert_close, listed, random_policy, recording, trajectories

import tail_torch as tt
from tail_torch.game import Anchor
from tail_torch.monitor import Monitor
from tail_torch.tabular.exploration import RFExpress
from tail_torch.tabular.learned_model import LearnedModel
from tail_torch.tabular.planning import backward, maximising, occupancy
from tail_torch.tabular.space import Space

steps = pytest.mark.parametrize("per_step", [False, True], ids=["stationary", "per_step"])


@steps
def test_the_learned_model_equals_counting(storage, per_step):
    task, problems = Random(states=5, per_step=per_step).build()
    episodes, policy = task.demonstrate(5, noise=0.3), random_policy(task)
    model = LearnedModel(task.space)
    for part in episodes.split(task.streams("test"), 2):
        model.add(part)
    q, _ = backward(model.dynamics(), task.rewards, maximising)
    for run, problem in enumerate(problems):
        seen = problem.shape, *listed(episodes, run), not per_step
        fitted = reference.fitted(*seen)
        assert_close(
            occupancy(model.dynamics(), policy)[run], fitted.occupancy(policy[run].numpy())
        )
        assert_close(q[run], fitted.action_values(problem.rewards, lambda h, q: q.max(-1)))
        assert_close(model.coverage()[run], reference.transition_counts(*seen).any(-1).mean())
    assert model.coverage().max() < 1


def test_the_absorbing_state_is_known_and_a_cut_is_no_transition(storage):
    space = Space(1, 2, 3, 1, absorbing=True)
    episodes = trajectories(space, [[0, 1, -1], [0, -1, -1]], [[0, 0], [0, -1]], [2, 1])
    model = LearnedModel.of(episodes)
    value = space.table(torch.tensor([[1.0], [10], [100]]))
    for uniform, untried in (True, 37), (False, 0):
        q, _ = backward(model.dynamics(uniform), value, maximising)
        assert_close((q - value)[0, 0, :, 0], [10, untried, 100])


def error_bound(model, visits, bonus):
    horizon, states, _ = model.shape
    n = np.maximum(visits, 1)
    if bonus == "theory":
        bonus = 15 * horizon**2 * (np.log(3 * n.size / 0.1) + states * np.log(8 * np.e * (n + 1)))
    bound, following = np.zeros(model.shape), np.zeros(states)
    for h in reversed(range(horizon)):
        onward = (1 + 1 / horizon) * model.transitions[h] @ following
        bound[h] = np.where(visits[h] == 0, horizon, np.minimum(horizon, (bonus / n)[h] + onward))
        following = bound[h].max(-1)
    return bound


@steps
@pytest.mark.parametrize(("bonus", "count"), [(0.1, 6), (3, 20), ("theory", 15_000)])
def test_rf_express_is_greedy_for_its_error_bound(storage, per_step, bonus, count):
    task, problems = Random(actions=3, per_step=per_step).build(range(1 if count > 100 else 8))
    episodes = task.player(random_policy(task), count, task.streams("test"))
    policy = RFExpress(bonus).policy(LearnedModel.of(episodes))
    for run, problem in enumerate(problems):
        seen = problem.shape, *listed(episodes, run), not per_step
        visits = reference.transition_counts(*seen).sum(-1)
        bound = error_bound(reference.fitted(*seen), visits, bonus)
        assert bound.min() < 3
        assert_close(
            policy[run], reference.normalised(bound > bound.max(-1, keepdims=True) - 1e-12)
        )


def test_an_anchor_confines_exploration():
    task, _ = Random().build()
    freedom = task.space.zeros()[..., :1]
    freedom[:, 1] = 1
    policy = RFExpress().policy(LearnedModel(task.space), Anchor(task.expert, freedom))
    assert_close(policy[:, ::2], task.expert[:, ::2])
    assert_close(policy[:, 1], 0.5)


@pytest.mark.parametrize(("replans", "sizes"), [(None, [1] * 7), (3, [2, 2, 3]), (40, [1] * 7)])
def test_each_plan_uses_all_the_episodes_before_it(replans, sizes):
    task, played = recording(Random().build()[0])
    explorer, replayed = RFExpress(replans=replans), LearnedModel(task.space)
    explorer(task.simulator(), LearnedModel(task.space), 7, Monitor(), preview=None)
    assert [len(episodes) for _, episodes in played] == sizes
    for policy, episodes in played:
        assert torch.equal(policy, explorer.policy(replayed))
        replayed.add(episodes)


def test_guided_exploration_does_not_head_for_an_action_that_it_may_not_take():
    space = Space(1, 2, 3, 2)
    # Action 1 is untried in state 1, where the guide takes action 0. State 2 is little known.
    played = trajectories(
        space, [[0, 1, 1]] * 4 + [[0, 2, 2]] * 4, [[0, 0]] * 4 + [[1, 0]] * 3 + [[1, 1]]
    )
    guide = Anchor.copying(space, trajectories(space, [[1, 1, 1]], [[0, 0]]).counts())
    free, guided = (RFExpress().policy(LearnedModel.of(played), held) for held in (None, guide))
    assert (free[0, 0, 0].tolist(), guided[0, 0, 0].tolist()) == ([1, 0], [0, 1])


@pytest.mark.parametrize("per_step", [False, True])
def test_a_large_model_of_few_transitions_is_compacted_to_the_same_products(per_step):
    task = tt.make_task(tt.envs.ResetCliff(horizon=4, drift=per_step / 2), range(60))
    dense = LearnedModel.of(task.demonstrate(30, noise=0.5)).dynamics(untried_is_uniform=False)
    sparse, policy = dense.compacted(), random_policy(task)
    assert type(sparse.transitions) is not type(dense.transitions)
    assert_close(occupancy(sparse, policy), occupancy(dense, policy))
    assert_close(*(backward(dynamics, policy, maximising)[0] for dynamics in (sparse, dense)))
