import numpy as np
import pytest
import torch
from problems import assert_close, table

import tail_torch as tt
from tail_torch.envs import Garnet, Gridworld, Gym, ResetCliff, StandardImitation, ThreeState
from tail_torch.envs.gridworld import FREE, GOAL, HAZARD, WALL
from tail_torch.tabular.evaluation import Evaluator
from tail_torch.tabular.policy import TabularPolicy


def drawn(environment, seed=0):
    mdp = environment.draw(np.random.default_rng(seed))
    return mdp, mdp.transitions.to_dense().numpy()


@pytest.mark.parametrize(
    ("environment", "horizon", "value"),
    [
        (Gym("FrozenLake-v1"), 100, 0.744190),
        (Gym("FrozenLake8x8-v1"), 200, 0.913220),
        (Gym("CliffWalking-v1", horizon=100), 100, -13),
        (Gym("CliffWalkingSlippery-v1", horizon=100), 100, -63.013373),
        (Gym("Taxi-v4"), 200, 7.93),
    ],
    ids=lambda case: getattr(case, "id", ""),
)
def test_optimal_values_of_gymnasium_tasks(environment, horizon, value):
    task = tt.make_task(environment)
    assert task.space.horizon == horizon
    assert Evaluator(task).expert_value.item() == pytest.approx(value, abs=1e-6)


def test_a_policy_that_never_reaches_the_goal_stops_at_the_horizon():
    task = tt.make_task(Gym("CliffWalking-v1", horizon=30))
    always_up = table(task, [1, 0, 0, 0])
    episodes = task.simulator().rollout(always_up, 2)
    assert episodes.states[0, :, -1].tolist() == [0, 0] and episodes.actions.shape == (1, 2, 30)
    assert tt.evaluate(task, TabularPolicy.from_table(task, always_up))[0]["value"] == -30


@pytest.mark.parametrize(("demos", "rare"), [(9, 0.1), (1, 0.25)])
def test_reset_cliff(demos, rare):
    mdp, (transitions,) = drawn(ResetCliff(states=5, actions=3, demos=demos))
    start, safe = [rare] * 3 + [1 - 3 * rare, 0], mdp.expert[0].bool().numpy()
    safe[-1] = False
    assert_close(mdp.initial, start)
    assert_close(transitions[safe], [start] * 4)
    assert_close(transitions[~safe][:, -1], 1)
    assert_close(mdp.rewards[0], safe)


def test_the_cliff_draws_its_safe_actions_by_seed_state_and_drift():
    steady = tt.make_task(ResetCliff(states=50), [0, 1]).expert.argmax(-1)
    assert len(steady[0, 0].unique()) == 5 and not torch.equal(steady[0], steady[1])
    drifting = tt.make_task(ResetCliff(states=50, drift=0.5), [0, 1])
    changed = (drifting.expert.argmax(-1) != steady).double().mean()
    assert changed == pytest.approx(0.5 * 4 / 5, abs=0.04)
    assert_close(Evaluator(drifting).expert_value, [20, 20])


def test_standard_imitation():
    mdp, (transitions,) = drawn(StandardImitation(states=6, actions=3))
    assert_close(transitions, np.eye(6)[:, None].repeat(3, 1))
    assert_close(mdp.initial, 1 / 6)
    assert torch.equal(mdp.rewards, mdp.expert)


def test_three_state():
    mdp, (transitions,) = drawn(ThreeState(demos=4))
    assert_close(transitions, [[[0.75, 0.25, 0]] * 2, [[1, 0, 0], [0, 0, 1]], [[0, 0, 1]] * 2])
    assert mdp.rewards.tolist() == [[[0, 0], [0, 0], [1, 1]]]
    coins = mdp.expert.argmax(-1)
    assert (coins == coins[:, :1]).all() and 30 < coins[:, 0].sum() < 70


def test_garnet():
    _, transitions = drawn(Garnet(states=6, successors=4))
    assert ((transitions > 0).sum(-1) == 4).all()


def test_gridworld():
    mdp, (transitions,) = drawn(Gridworld())
    kind = mdp.grid.ravel()
    assert (mdp.horizon, (kind == GOAL).sum(), (kind == HAZARD).sum()) == (60, 1, 7)
    assert_close(mdp.initial, (kind == FREE) / (kind == FREE).sum())
    for cell in np.flatnonzero((kind == GOAL) | (kind == HAZARD)):
        assert_close(transitions[cell, :, cell], 1)
    assert transitions[kind == FREE][..., kind == WALL].sum() == 0
    inner = (15 * row + column for row in range(1, 14) for column in range(1, 14))
    cell = next(c for c in inner if (kind[[c, c - 15, c - 1, c + 1]] == FREE).all())
    assert_close(transitions[cell, 0, [cell - 15, cell - 1, cell + 1]], [0.8, 0.1, 0.1])
