import itertools

import numpy as np
import pytest
import torch
from problems import Random, assert_close, random_policy, table

import tail_torch as tt
from tail_torch.game import Game
from tail_torch.tabular.dynamics import DenseTransitions
from tail_torch.tabular.planning import backward, following, occupancy, plan

steps = pytest.mark.parametrize("per_step", [False, True], ids=["stationary", "per_step"])


@steps
def test_occupancy_equals_enumeration(storage, per_step):
    task, problems = Random(per_step=per_step).build()
    assert isinstance(task.dynamics.transitions, DenseTransitions) == (storage == "dense")
    policy = random_policy(task)
    for run, problem in enumerate(problems):
        expected = problem.enumerated_occupancy(policy[run].numpy())
        assert_close(occupancy(task.dynamics, policy)[run], expected)
        assert_close(problem.occupancy(policy[run].numpy()), expected)


@steps
def test_seeds_that_share_an_mdp_keep_their_own_policies(storage, per_step):
    environment = Random(per_step=per_step)
    problem = environment.problem(np.random.default_rng(0))
    task = tt.make_task(environment.draw(np.random.default_rng(0)), range(3))
    policy = random_policy(task)
    assert_close(occupancy(task.dynamics, policy), [problem.occupancy(p) for p in policy.numpy()])


@steps
def test_planning_finds_the_best_of_all_deterministic_policies(storage, per_step):
    task, problems = Random(states=3, per_step=per_step).build([3, 4])
    policy, value = plan(task.dynamics, task.rewards)
    choices = np.array(list(itertools.product(range(2), repeat=9))).reshape(-1, 3, 3)
    for run, problem in enumerate(problems):
        best = max(problem.value(candidate) for candidate in np.eye(2)[choices])
        assert_close(value[run], best)
        assert_close(problem.value(policy[run].numpy()), best)


def test_ties_go_to_the_lowest_action_even_after_rounding():
    task, _ = Random(horizon=1, states=2, actions=3).build([0])
    policy, _ = plan(task.dynamics, table(task, [[0, 0.3, 0.1 + 0.2], [0, 0, 1e-9]]))
    assert policy[0, 0].tolist() == [[0, 1, 0], [0, 0, 1]]


@steps
def test_action_values_of_a_policy(storage, per_step):
    task, (problem,) = Random(horizon=5, per_step=per_step).build([7])
    policy = random_policy(task)
    q, _ = backward(task.dynamics, task.rewards, following(policy), discount=0.5)
    own = policy[0].numpy()
    assert_close(
        q[0], problem.action_values(problem.rewards, lambda h, q: (own[h] * q).sum(-1) / 2)
    )


def test_injected_mass_is_carried_forward():
    task, (problem,) = Random().build([0])
    policy, source = random_policy(task), task.space.zeros()
    source[0, 1, 2, 1] = -0.25
    added = occupancy(task.dynamics, policy, source) - occupancy(task.dynamics, policy)
    expected = source[0].numpy().copy()
    expected[2] = -0.25 * problem.transitions[1, 2, 1][:, None] * policy[0, 2].numpy()
    assert_close(added[0], expected)


@steps
def test_gradients_of_the_objective_pass_gradcheck(storage, per_step):
    task, _ = Random(states=3, per_step=per_step).build([0, 1])
    game = Game(task.dynamics, random_policy(task, 1) / 3)
    reward, policy = (random_policy(task, seed).requires_grad_() for seed in (2, 3))
    assert torch.autograd.gradcheck(
        lambda reward, policy: game.objective(reward, game.occupancy(policy)), (reward, policy)
    )


def test_the_absorbing_state_has_one_action():
    transitions = np.zeros((2, 2, 2))
    transitions[..., 1] = 1
    task = tt.make_task(tt.MDP(transitions, [1, 0], 3, expert=[1, 1], absorbing=True))
    policy, value = plan(task.dynamics, table(task, [0, 1]))
    assert policy[0].argmax(-1).tolist() == [[1, 0]] * 3
    assert value.item() == 1
    assert task.demonstrate(1).actions.tolist() == [[[1, 0, 0]]]
