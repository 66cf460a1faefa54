import numpy as np
import pytest
import torch
from problems import Random, assert_close, random_policy
from reference import Problem
from scipy.special import logsumexp
from torch.autograd import gradcheck, gradgradcheck

import tail_torch as tt
from tail_torch.functional import action_values, objective, occupancy
from tail_torch.game import Anchor, Game
from tail_torch.tabular import planning
from tail_torch.tabular.sparse import from_entries

H, S, A = 3, 3, 2
forms = pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])


def drawn(*shape, seed=0):
    """Distributions over the last axis."""
    return torch.from_numpy(np.random.default_rng(seed).dirichlet(np.ones(shape[-1]), shape[:-1]))


def some_transitions(*outer):
    table = drawn(*outer, S, A, S, seed=1)
    table *= table > table.amin(-1, True)
    return table / table.sum(-1, True)


@forms
@pytest.mark.parametrize("outer", [(), (1,), (H,), (2, H), (4, 1, 1), (4, 2, H)], ids=str)
def test_every_member_of_a_broadcast_batch_equals_the_reference(sparse, outer):
    table, policy, initial = some_transitions(*outer), drawn(4, 1, H, S, A), drawn(2, S)
    reward, tau = drawn(2, H, S, A, seed=2), torch.tensor([[0.1], [0.5], [1], [3]]).double()
    given = table.to_sparse() if sparse else table
    results = [
        occupancy(policy, given, initial),
        action_values(reward, given, policy),
        action_values(reward.expand(4, 2, H, S, A), given),
        action_values(reward, given, temperature=tau),
    ]
    assert all(result.shape == (4, 2, H, S, A) and result.is_contiguous() for result in results)
    for i, j in np.ndindex(4, 2):
        problem = Problem(table.expand(4, 2, H, S, A, S)[i, j].numpy(), initial[j].numpy())
        own, heat = policy[i, 0].numpy(), tau[i].item()
        backups = [
            lambda h, q, own=own: (own[h] * q).sum(-1),
            lambda h, q: q.max(-1),
            lambda h, q, heat=heat: heat * logsumexp(q / heat, -1),
        ]
        assert_close(results[0][i, j], problem.occupancy(own))
        for result, backup in zip(results[1:], backups, strict=True):
            assert_close(result[i, j], problem.action_values(reward[j].numpy(), backup))


CALLS = {
    "occupancy": (lambda p, policy, initial: occupancy(policy, p, initial), (2, H, S, A), (S,)),
    "policy": (lambda p, reward, policy: action_values(reward, p, policy), (H, S, A), (2, 1, S, A)),
    "optimal": (lambda p, reward: action_values(reward, p), (2, H, S, A)),
    "soft": (lambda p, reward, tau: action_values(reward, p, temperature=tau), (H, S, A), (2,)),
}


@forms
@pytest.mark.parametrize("outer", [(), (H,), (2, 1)], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_first_and_second_derivatives_in_every_argument(sparse, outer, name):
    call, *shapes = CALLS[name]
    table = some_transitions(*outer)
    places = table.nonzero().T

    def function(given, *others):
        if sparse:
            given = from_entries(places, given, table.shape)
        return call(given, *others)

    inputs = [table[tuple(places)] if sparse else table, *(drawn(*shape) for shape in shapes)]
    inputs = [tensor.requires_grad_() for tensor in inputs]
    torch.manual_seed(0)
    assert gradcheck(function, inputs, fast_mode=True)
    assert gradgradcheck(function, inputs, fast_mode=True)


@forms
def test_third_derivatives_through_soft_planning_and_its_occupancy(sparse):
    def slope(reward, given):
        table = (
            tt.sparse_transitions(np.indices(given.shape), given, given.shape) if sparse else given
        )
        policy = action_values(reward, table, temperature=0.7).div(0.7).softmax(-1)
        loss = occupancy(policy, table, drawn(S)).square().sum()
        return torch.autograd.grad(loss, (reward, given), create_graph=True)

    inputs = drawn(H, S, A).requires_grad_(), some_transitions().requires_grad_()
    assert gradgradcheck(slope, inputs, fast_mode=True)


def test_the_objective():
    inputs = [drawn(*shape, seed=len(shape)) for shape in [(S, A), (H, S, A), (2, H, S, A)]]
    reward, expert, learner = (tensor.numpy() for tensor in inputs)
    assert_close(objective(*inputs), np.einsum("sa,bhsa->b", reward, expert - learner))
    inputs = [tensor.requires_grad_() for tensor in inputs]
    assert gradcheck(objective, inputs) and gradgradcheck(objective, inputs, fast_mode=True)


def test_gradients_reach_the_entries_of_sparse_transitions_even_at_zero():
    def function(probability):
        index = [0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1], [0, 1, 0, 1, 0, 0]
        table = tt.sparse_transitions(index, probability, (2, 2, 2))
        return occupancy(drawn(H, 2, 2), table, drawn(2))

    given = torch.tensor([1, 0, 1, 1, 0.5, 0.5]).double().requires_grad_()
    assert gradcheck(function, given) and gradgradcheck(function, given, fast_mode=True)


def test_types_are_promoted_and_one_step_works():
    moves = torch.eye(2, dtype=torch.int64)[torch.tensor([[0, 1], [1, 1]])]
    q = action_values(torch.tensor([[0, 0], [1, 1]]).expand(2, 2, 2), moves)
    assert q.dtype == torch.float32 and q[0].tolist() == [[0, 1], [2, 2]]
    for table in moves.float().requires_grad_(), moves.float().to_sparse().requires_grad_():
        reached = occupancy(drawn(1, 2, 2), table, torch.tensor([1, 0]))
        reached.sum().backward()
        assert reached.dtype == torch.float64 and not table.grad.to_dense().any()


def test_a_tasks_own_transitions_keep_its_absorbing_state_to_one_action(storage):
    task, twins = Random(absorbing=True).build()
    transitions, reward = task.dynamics.transitions, drawn(*task.space.shape[1:])

    def soft_occupancy(reward):
        policy = action_values(reward, transitions, temperature=0.5).div(0.5).softmax(-1)
        return occupancy(policy, transitions, task.dynamics.initial[..., 0])

    allowed = np.where(task.space.uniform[0] > 0, reward, -np.inf)
    for twin, reached in zip(twins, soft_occupancy(reward), strict=True):
        q = twin.action_values(allowed, lambda h, q: logsumexp(2 * q, -1) / 2)
        assert_close(reached, twin.occupancy(np.exp(2 * q - logsumexp(2 * q, -1, keepdims=True))))
    assert gradcheck(soft_occupancy, reward.requires_grad_(), fast_mode=True)
    assert gradgradcheck(soft_occupancy, reward, fast_mode=True)
    with pytest.raises(tt.InputError, match="3 seeds and 3 steps"):
        action_values(reward.expand(2, 3, *reward.shape), transitions)


@pytest.mark.parametrize("anchored", [False, True])
def test_the_game_is_differentiable_twice(storage, anchored):
    task, _ = Random(absorbing=True).build([0, 1])
    held = task.space.normalise(random_policy(task, 3) * task.space.uniform)
    anchor = Anchor(held, drawn(*task.space.shape)[..., :1]) if anchored else None

    def figures(policy, reward, target):
        game = Game(task.dynamics, target, anchor)
        reached = game.occupancy(policy)
        return game.objective(reward, reached), game.upper_bound(reached), game.lower_bound(reward)

    inputs = [random_policy(task, seed) for seed in range(3)]
    plain = torch.stack(figures(*inputs))
    inputs = [table.requires_grad_() for table in inputs]
    assert_close(torch.stack(figures(*inputs)), plain)
    assert gradcheck(figures, inputs, fast_mode=True)
    assert gradgradcheck(figures, inputs, fast_mode=True)


def test_what_has_no_gradient_refuses_to_drop_one():
    task, _ = Random().build()
    table = random_policy(task).requires_grad_()
    for call in (
        lambda: planning.backward(task.dynamics, table, planning.maximising),
        lambda: planning.following(table),
        lambda: tt.MDP(some_transitions().requires_grad_(), drawn(S), H),
        lambda: tt.MDP(some_transitions(), drawn(S), H, drawn(S, A).requires_grad_()),
    ):
        with pytest.raises(tt.InputError, match=r"tail_torch\.functional"):
            call()


P, PI = some_transitions(), drawn(H, S, A)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: occupancy(PI[0], P, drawn(S)), r"policy must have the shape \[..., H, 3, 2\]"),
        (lambda: occupancy(PI.mT, P, drawn(S)), r"not \[3, 2, 3\]"),
        (lambda: occupancy(PI, P.transpose(0, 1), drawn(S)), r"\[S, A, S\]"),
        (lambda: occupancy(PI, P, drawn(S + 1)), "initial must have the shape"),
        (lambda: occupancy(PI.numpy(), P, drawn(S)), "policy must be a tensor, not ndarray"),
        (lambda: occupancy(PI, some_transitions(H + 1), drawn(S)), r"\[4\], policy \[3\]"),
        (lambda: occupancy(PI[:0], P, drawn(S)), "empty"),
        (lambda: action_values(PI, P.to_sparse(2)), "single entries"),
        (lambda: action_values(PI, P, temperature=-1), "temperature"),
        (lambda: action_values(PI, P, temperature=torch.tensor([1.0, 0])), "positive"),
        (lambda: action_values(PI, P, PI, temperature=1), "not both"),
        (lambda: objective(PI, PI, PI.mT), "do not broadcast"),
        (lambda: objective(PI[0], PI[0], PI[0]), "H, S, A"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(tt.InputError, match=message):
        call()
