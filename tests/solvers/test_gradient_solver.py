import numpy as np
import pytest
import torch
from problems import Random, assert_close, table
from reference import Problem
from test_solvers import random_game, solve
from torch import nn

import tail_torch as tt
from tail_torch.game import Anchor, Game
from tail_torch.optim.adaptive import AdaptiveBox, AdaptiveFree, AdaptiveSimplex, OptimisticRMS
from tail_torch.solvers import Gradient, LinearProgram
from tail_torch.tabular.planning import occupancy


def paid(game, result):
    return game.upper_bound(occupancy(game.dynamics, result.policy)).numpy()


def assert_solved(game, result, values, rounding=1e-8):
    """Within the default tolerance of the game's `values`, and certified to be."""
    gap, excess = result.duality_gap.numpy(), paid(game, result) - np.asarray(values)
    assert (gap <= 1e-3 * game.space.horizon).all() and result.converged.all()
    assert (-rounding <= excess).all() and (excess <= gap + rounding).all()


@pytest.mark.parametrize("anchored", [False, True], ids=["free", "anchored"])
@pytest.mark.parametrize("per_step", [False, True], ids=["stationary", "per_step"])
def test_tables_reach_the_optimum(storage, per_step, anchored):
    game, _, values, task = random_game(per_step, anchored, seeds=(11, 12, 13))
    assert_solved(game, solve(Gradient(), game, task), values)


@pytest.mark.parametrize(
    ("reward", "policy", "anchored"),
    [(nn.Linear, nn.Linear, False), (nn.Linear, None, False), (None, nn.Linear, True)],
    ids=["both", "reward", "policy"],
)
def test_linear_models_of_one_hot_states_reach_the_optimum(reward, policy, anchored):
    game, _, values, task = random_game(True, anchored, seeds=(14, 15))
    assert_solved(game, solve(Gradient(reward=reward, policy=policy), game, task), values)


@pytest.mark.parametrize("model", [None, nn.Linear], ids=["table", "linear"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
def test_an_absorbing_state_keeps_its_one_action(model, dtype):
    task = tt.make_task(tt.envs.Gym("FrozenLake-v1", horizon=8), [3], dtype=dtype)
    demos = task.demonstrate(6, noise=0.5)
    assert task.space.absorbing and (demos.states == task.space.states - 1).any()
    clone = task.space.normalise(demos.counts())
    anchor = Anchor(clone, torch.full_like(clone[..., :1], 0.7))
    game = Game(task.dynamics, demos.frequencies(), anchor)
    result = solve(Gradient(reward=model, policy=model), game, task)
    assert result.policy.dtype == dtype and (result.policy[:, :, -1, 1:] == 0).all()
    assert_solved(game, result, paid(game, solve(LinearProgram(), game, task)), rounding=1e-4)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
def test_a_cell_that_is_hardly_ever_reached_is_learned(dtype):
    """Only the last step of a lock has a target, and a random policy gets there once in 4^19."""
    depth, key = 20, np.random.default_rng(0).integers(4, size=20)
    transitions = np.zeros((depth, 4, depth))
    transitions[..., 0] = 1
    transitions[range(depth - 1), key[:-1]] = np.eye(depth)[1:]
    task = tt.make_task(tt.MDP(transitions, np.eye(depth)[0], depth), dtype=dtype)
    target = task.space.zeros()
    target[0, -1, -1, 0] = 1
    game = Game(task.dynamics, target)
    result = solve(Gradient(), game, task)
    assert_solved(game, result, depth - 1, rounding=1e-4)
    twin = Problem(np.broadcast_to(transitions, (depth, *transitions.shape)), np.eye(depth)[0])
    assert twin.occupancy(result.policy[0].numpy())[-1, -1, 0] > 0.98


def test_a_cell_that_the_start_never_enters_is_learned():
    task, problems = Random(horizon=4, actions=3).build()
    wrong = table(task, [np.roll(problem.expert, 1, -1) for problem in problems])
    anchor = Anchor(wrong, torch.ones_like(wrong[..., :1]))
    game = Game(task.dynamics, occupancy(task.dynamics, task.expert), anchor)
    assert_solved(game, solve(Gradient(), game, task), 0)


def steps(optimizer, start, gradients, **settings):
    point = nn.Parameter(torch.tensor([start], dtype=torch.float64))
    stepper = optimizer([point], **settings)
    for gradient in gradients:
        point.grad = torch.tensor([gradient], dtype=torch.float64)
        stepper.step()
    return point[0]


def test_the_optimizers_take_the_steps_that_they_state():
    # Rates 0.1/3 and 0.1/5, since the gradient changes by 3 and then 4; the last step counts twice.
    reached = steps(AdaptiveBox, [0, 0, 0.9], [[3, 3e-6, 3], [7, 7e-6, 7]], lr=0.1, maximize=True)
    assert_close(reached, [0.38, 0.38, 1])
    assert_close(steps(AdaptiveFree, [-0.9], [[3], [7]], lr=0.1), [-1.28])
    assert_close(steps(AdaptiveSimplex, [0.5, 0.5], [[4, 2]], lr=0.1), [0.45, 0.55])
    # u is 1 and then 7/5.
    assert_close(steps(OptimisticRMS, [0], [[1], [7]], lr=0.1), [-0.38], atol=1e-7)


@pytest.mark.parametrize(
    "setting", ["reward_rate=-1", "policy_rate=fast", "step_weight=-1", "octaves=1.5"]
)
def test_a_wrong_setting_is_named(train, setting):
    finished = train(f"algo=tail solver=gradient solver.{setting}")
    finished.assert_refused(f"solver.{setting.split('=')[0]}")
