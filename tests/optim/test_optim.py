import math
from functools import partial

import numpy as np
import pytest
import torch
from problems import assert_close
from scipy.optimize import brentq
from torch import nn

from tail_torch.io.archive import load_state, save_state
from tail_torch.optim import (
    BoxGradient,
    BoxRegretMatching,
    ExponentiatedGradient,
    SimplexGradient,
    SimplexRegretMatching,
)


def parameter(values):
    return nn.Parameter(torch.tensor(values, dtype=torch.float64))


def stepped(make, start, *gradients):
    point = parameter(start)
    optimizer = make([point])
    for gradient in gradients:
        point.grad = torch.tensor(gradient, dtype=torch.float64)
        optimizer.step()
    return point


@pytest.mark.parametrize(
    ("make", "start", "gradients", "expected"),
    [
        (partial(BoxGradient, lr=0.5), [0, 0.9, -0.9], [[1, -1, 1]], [-0.5, 1, -1]),
        (partial(BoxGradient, lr=0.5, low=0, maximize=True), [0.2, 0.2], [[1, -1]], [0.7, 0]),
        # The rates are 1/3 and 1/5.
        (partial(BoxGradient, lr=1, adaptive=True), [0.5, 0], [[3, 0], [0, 4]], [-0.5, -0.8]),
        (partial(BoxGradient, lr=1, adaptive=True), [0.5], [[0]], [0.5]),
        # The base point goes to −0.1 and −0.3, and the play one step further.
        (partial(BoxGradient, lr=0.1, optimistic=True), [0], [[1], [2]], [-0.5]),
        (partial(BoxGradient, lr=1, optimistic=True), [0], [[5], [-0.25]], [-0.5]),
        (partial(SimplexGradient, lr=1), [0.5, 0.4, 0.1], [[-0.3, 0, 0.5]], [0.7, 0.3, 0]),
        (partial(ExponentiatedGradient, lr=2), [0.5, 0.5], [[math.log(3) / 2, 0]], [0.25, 0.75]),
        (partial(ExponentiatedGradient, lr=1), [0.5, 0.5], [[1e6, 0], [-1e6, 0]], [0.5, 0.5]),
        # Regrets for (+1, −1) are (1, 0), then (1, 0.5), and the prediction adds (0, 0.5).
        (partial(BoxRegretMatching, maximize=True), [0, 0.3], [[1, 0], [-0.25, 0]], [0, 0.3]),
        (SimplexRegretMatching, [0.5, 0.5], [[0, 2]], [1, 0]),
        (SimplexRegretMatching, [0.5, 0.5], [[0, 2], [1, 0]], [1 / 3, 2 / 3]),
        (SimplexRegretMatching, [0.25, 0.75], [[1, 1]], [0.25, 0.75]),
    ],
)
def test_steps_worked_by_hand(make, start, gradients, expected):
    assert_close(stepped(make, [start], *([g] for g in gradients))[0], expected, atol=1e-9)


def test_the_adaptive_rate_is_a_whole_parameters_unless_it_is_batched():
    make = partial(BoxGradient, lr=0.5, adaptive=True)
    assert_close(stepped(make, [[0], [0]], [[3], [4]]), [[-0.3], [-0.4]])
    assert_close(stepped(make, 0, 7), -0.5)
    assert_close(stepped(partial(make, batched=True), [[0], [0]], [[3], [4]]), [[-0.5], [-0.5]])
    assert_close(stepped(partial(make, batched=True), [0, 0], [3, 4]), [-0.5, -0.5])


def test_groups_have_their_own_settings_and_follow_a_scheduler():
    x, y, unused = parameter([0]), parameter([0]), parameter([5])
    groups = [{"params": [x, unused]}, {"params": [y], "lr": 0.4, "maximize": True, "high": 0.5}]
    optimizer = BoxGradient(groups, lr=0.2)
    halving = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    for _ in range(2):
        optimizer.zero_grad()
        (x + y).backward()
        optimizer.step()
        halving.step()
    assert_close(torch.cat([x, y, unused]), [-0.3, 0.5, 5])


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda x: BoxGradient([x], -1), "lr must be"),
        (lambda x: BoxGradient([{"params": [x], "lr": math.nan}], 1), "lr must be"),
        (lambda x: BoxGradient([x], 1, low=1, high=0), "empty"),
        (lambda x: SimplexGradient([x], 1, maximise=True), "maximise"),
        (lambda x: ExponentiatedGradient([x], 1, optimistic=True), "optimistic"),
        (lambda x: ExponentiatedGradient([x], 1).step(lambda: x.sum().backward()), "probabilities"),
    ],
)
def test_wrong_settings_are_refused(make, error):
    with pytest.raises((ValueError, TypeError), match=error):
        make(parameter([0, 0]))


@pytest.mark.parametrize("scale", [0.01, 1, 1e6])
def test_the_simplex_projection_equals_root_finding(scale):
    points = np.random.default_rng(0).normal(size=(30, 9)) * scale
    projected = stepped(partial(SimplexGradient, lr=1), points, np.zeros_like(points))
    for point, actual in zip(points - points.max(1, keepdims=True), projected, strict=True):
        shift = brentq(lambda shift, point=point: (point - shift).clip(0).sum() - 1, -2, 0)
        assert_close(actual, (point - shift).clip(0))


OPTIMIZERS = {
    "box": (partial(BoxGradient, lr=0.3), [1, 0.8, -1]),
    "adaptive": (partial(BoxGradient, lr=1, adaptive=True), [1, 0.8, -1]),
    "optimistic": (partial(BoxGradient, lr=0.2, optimistic=True), [1, 0.8, -1]),
    "box_regrets": (BoxRegretMatching, [1, 0.8, -1]),
    "simplex": (partial(SimplexGradient, lr=0.3), [0.7, 0.3, 0]),
    "exponentiated": (partial(ExponentiatedGradient, lr=0.5), [0.7, 0.3, 0]),
    "simplex_regrets": (SimplexRegretMatching, [0.7, 0.3, 0]),
}


def descend(point, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        ((point - point.new_tensor([1.2, 0.8, -2])).square().sum() / 2).backward()
        optimizer.step()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_convergence_to_the_nearest_feasible_point(name):
    make, nearest = OPTIMIZERS[name]
    point = parameter([[1 / 3] * 3])
    descend(point, make([point]), 150)
    assert_close(point[0], nearest, atol=1e-3)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_closure_is_evaluated_with_gradients_and_its_loss_returned(name):
    make, _ = OPTIMIZERS[name]
    point, twin = parameter([1 / 3] * 3), parameter([1 / 3] * 3)
    descend(twin, make([twin]), 1)

    def closure():
        loss = (point - point.new_tensor([1.2, 0.8, -2])).square().sum() / 2
        loss.backward()
        return loss

    with torch.no_grad():
        assert make([point]).step(closure).item() == pytest.approx(3.2067, abs=1e-4)
    assert torch.equal(point, twin)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_checkpoint_goes_on_to_the_same_point(name, tmp_path):
    make, _ = OPTIMIZERS[name]
    point = parameter([[1 / 3] * 3])
    descend(point, optimizer := make([point]), 1)
    save_state(tmp_path / "state.npz", optimizer.state_dict())
    twin = parameter(point.tolist())
    (restored := make([twin])).load_state_dict(load_state(tmp_path / "state.npz"))
    descend(point, optimizer, 2)
    descend(twin, restored, 2)
    assert torch.equal(point, twin)


@pytest.mark.parametrize(("optimistic", "converges"), [(True, True), (False, False)])
def test_optimism_stops_a_bilinear_game_from_cycling(optimistic, converges):
    x, y = parameter([[0.5]]), parameter([[0.5]])
    players = [
        BoxGradient([point], 0.4, maximize=point is y, optimistic=optimistic) for point in (x, y)
    ]
    for _ in range(100):
        x.grad, y.grad = y.detach().clone(), x.detach().clone()
        for player in players:
            player.step()
    assert (math.hypot(x.item(), y.item()) < 1e-2) == converges
