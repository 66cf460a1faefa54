import numpy as np
import pytest
import torch
from problems import Random, assert_close, random_policy, table
from reference import normalised
from scipy import optimize

import tail_torch as tt
from tail_torch.game import Anchor, Game
from tail_torch.monitor import Monitor
from tail_torch.solvers import (
    BestResponse,
    FrankWolfe,
    Gradient,
    LinearProgram,
    MultiplicativeWeights,
    RegretMatching,
)


def random_game(per_step=False, anchored=False, absorbing=False, seeds=(0, 1, 2)):
    """A game whose target is no occupancy and has negative entries, and its values."""
    task, problems = Random(4, 4, 3, per_step, absorbing).build(seeds)
    stream, shape = np.random.default_rng(0), task.space.shape
    target = task.demonstrate(5, noise=0.3).frequencies()
    target -= table(task, 0.05 * (stream.random(shape) < 0.1))
    anchor, share = None, np.zeros(shape)
    share[:, :, -1, 0] = absorbing
    if anchored:
        freedom = torch.tensor(stream.choice([0, 0.4, 1], (*shape[:3], 1)))
        anchor = Anchor(random_policy(task), freedom)
        share = ((1 - freedom) * anchor.policy).numpy()
    values = [
        problem.least_distance(target[run].numpy(), share[run])
        for run, problem in enumerate(problems)
    ]
    return Game(task.dynamics, target, anchor), problems, np.array(values), task


def solve(solver, game, task):
    return solver(game, task.streams("solver"), Monitor())


@pytest.mark.parametrize("kind", ["per_step", "anchored", "absorbing"])
@pytest.mark.parametrize(
    ("solver", "accuracy"),
    [
        (LinearProgram(), 1e-8),
        (RegretMatching(tolerance=1e-4), 4e-4),
        (Gradient(iterations=300, tolerance=2e-2), 0.08),
        (BestResponse(iterations=300, tolerance=2e-2), 0.08),
    ],
    ids=["linear_program", "regret_matching", "gradient", "best_response"],
)
def test_a_solver_reaches_the_optimum_and_its_certificate_holds(solver, accuracy, kind):
    game, problems, values, task = random_game(**{kind: True})
    result = solve(solver, game, task)
    policy, gaps = result.policy.numpy(), result.duality_gap.numpy()
    reached = np.array(
        [problem.occupancy(own) for problem, own in zip(problems, policy, strict=True)]
    )
    distance = np.abs(game.target.numpy() - reached).sum((1, 2, 3))
    assert_close(result.estimate_distance, distance)
    if game.anchor:
        assert (policy >= ((1 - game.anchor.freedom) * game.anchor.policy).numpy() - 1e-9).all()
    assert (values - 1e-8 <= distance).all() and (distance <= values + gaps + 1e-8).all()
    assert (gaps <= accuracy).all()


@pytest.mark.parametrize("anchored", [False, True], ids=["free", "anchored"])
def test_any_reward_and_any_policy_bracket_the_value(storage, anchored):
    game, _, values, task = random_game(anchored=anchored)
    for seed in range(10):
        reward = table(task, np.random.default_rng(seed).uniform(-1, 1, task.space.shape))
        lower = game.lower_bound(reward)
        assert (lower.numpy() <= values).all()
        assert (game.upper_bound(game.occupancy(random_policy(task, seed))).numpy() >= values).all()
        assert_close(game.objective(reward, game.occupancy(game.best_response(reward))), lower)


def best_responses(problem, target, reward, move, rounds):
    """The policy of the mean occupancy; `move` takes w, the gradient and the adaptive rate."""
    total, squares = 0, 0
    for _ in range(rounds):
        reached = problem.occupancy(problem.best_response(reward))
        total, gradient = total + reached, target - reached
        squares += (gradient**2).sum()
        reward = move(reward, gradient, np.sqrt(2 * target.size / squares))
    return normalised(total)


def algorithm_1(problem, target, rounds, start=0.0, rate=None):
    def move(reward, gradient, adaptive):
        return np.clip(reward + (rate or adaptive) * gradient, -1, 1)

    return best_responses(problem, target, np.broadcast_to(start, problem.shape), move, rounds)


def gtal(problem, target, rounds):
    def move(reward, gradient, rate):
        reward = reward * np.exp(rate / np.sqrt(2 * reward[0].size) * gradient)
        return reward / reward.sum((1, 2), keepdims=True)

    return best_responses(problem, target, problem.uniform / problem.shape[1], move, rounds)


def fem(problem, target, rounds):
    mixture = problem.occupancy(problem.uniform)
    for _ in range(rounds):
        direction = problem.occupancy(problem.best_response(target - mixture)) - mixture
        step = (direction * (target - mixture)).sum() / (direction**2).sum()
        mixture += np.clip(step, 0, 1) * direction
    return normalised(mixture)


def regret_matching(problem, target, rounds):
    def predict(regrets, latest, play):
        regrets[:] = np.maximum(regrets + latest, 0)
        weights = np.maximum(regrets + latest, 0)
        return np.where(weights.sum(-1, keepdims=True) > 1e-13, normalised(weights), play)

    def backup(h, q):
        policy[h] = predict(action_regrets[h], q - (policy[h] * q).sum(-1)[:, None], policy[h])
        return (policy[h] * q).sum(-1)

    signs, total = np.array([-1, 1]), 0
    policy, action_regrets = problem.uniform, np.zeros(problem.shape)
    mixture, sign_regrets = np.full((*problem.shape, 2), 0.5), np.zeros((*problem.shape, 2))
    for t in range(1, rounds + 1):
        gradient = (target - problem.occupancy(policy))[..., None]
        mixture = predict(sign_regrets, gradient * (signs - (mixture @ signs)[..., None]), mixture)
        problem.action_values(mixture @ signs, backup)
        total += t**2 * problem.occupancy(policy)
    return normalised(total)


@pytest.mark.parametrize(
    ("solver", "literal", "settings"),
    [
        (BestResponse(9), algorithm_1, {}),
        (BestResponse(9, step_size="theory"), algorithm_1, {"rate": (4 * 3 / (8 * 9)) ** 0.5}),
        (BestResponse(9, initial_reward=[0, 0.5, -1]), algorithm_1, {"start": [0, 0.5, -1]}),
        (MultiplicativeWeights(9), gtal, {}),
        (FrankWolfe(9), fem, {}),
        (RegretMatching(9), regret_matching, {}),
    ],
    ids=["algorithm_1", "theory", "initial_reward", "gtal", "fem", "regret_matching"],
)
def test_a_solver_follows_its_published_rule(solver, literal, settings):
    game, problems, values, task = random_game(per_step=True)
    result = solve(solver, game, task)
    for run, problem in enumerate(problems):
        expected = problem.occupancy(literal(problem, game.target[run].numpy(), 9, **settings))
        assert_close(problem.occupancy(result.policy[run].numpy()), expected, atol=1e-6)
    assert result.iterations.tolist() == [9] * 3
    assert ((result.estimate_distance - result.duality_gap).numpy() <= values + 1e-9).all()


def test_each_seed_stops_at_its_own_tolerance():
    game, _, _, task = random_game(seeds=range(5))
    result = solve(RegretMatching(tolerance=1e-3), game, task)
    assert result.converged.all() and (result.duality_gap <= 4e-3).all()
    assert result.duality_gap.max() > 1e-3  # The tolerance is for each of the 4 steps.
    first, last = result.iterations.aminmax()
    assert first < last < 1000
    shorter = solve(RegretMatching(int(first), tolerance=1e-3), game, task)
    assert torch.equal(shorter.converged, result.iterations == first)
    assert torch.equal(shorter.policy[shorter.converged], result.policy[shorter.converged])


def test_regret_matching_returns_the_best_policy_that_it_checked():
    game, _, _, task = random_game(seeds=range(8))
    distances = torch.stack(
        [solve(RegretMatching(n, 0), game, task).estimate_distance for n in (10, 20, 30, 40, 50)]
    )
    assert (distances.diff(dim=0) <= 0).all()


def test_a_zero_gradient_ends_algorithm_1_with_that_policy():
    task = tt.make_task(tt.MDP(np.ones((1, 2, 1)), [1], 3, expert=[1]))
    result = solve(BestResponse(), Game(task.dynamics, task.demonstrate(1).frequencies()), task)
    assert (result.iterations.item(), result.duality_gap.item()) == (2, 0)
    assert result.policy.flatten().tolist() == [0, 1] * 3


def test_unreached_cells_keep_the_anchor_or_else_are_uniform():
    task = tt.make_task(tt.MDP(np.eye(2)[:, None].repeat(2, 1), [1, 0], 1, expert=[1, 1]))
    target = task.demonstrate(1).frequencies()
    anchor = Anchor(table(task, [0.2, 0.8]), torch.ones(1, 1, 2, 1, dtype=torch.float64))
    for held, expected in (None, [0.5, 0.5]), (anchor, [0.2, 0.8]):
        result = solve(RegretMatching(), Game(task.dynamics, target, held), task)
        assert_close(result.policy[0, 0], [[0, 1], expected], atol=1e-3)


def test_the_simplex_method_takes_over_when_the_interior_point_method_fails(monkeypatch):
    def linprog(*arguments, method, exact=optimize.linprog, **constraints):
        if method == "highs-ipm":
            return optimize.OptimizeResult(success=False)
        return exact(*arguments, method=method, **constraints)

    game, _, values, task = random_game()
    monkeypatch.setattr(optimize, "linprog", linprog)
    assert_close(solve(LinearProgram(), game, task).estimate_distance, values, atol=1e-8)
