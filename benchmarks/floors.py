"""The two recursions beside the least time that this machine could take for them."""

import numpy as np
import torch
from harness import header, row, seconds_of

import tail_torch as tt
from tail_torch.cli.process import tune_process
from tail_torch.tabular.dynamics import DenseTransitions
from tail_torch.tabular.planning import backward, maximising, occupancy


def dense(states: int, actions: int, horizon: int, per_step: bool = False) -> tt.MDP:
    stream = np.random.default_rng(0)
    table = stream.random((*[horizon] * per_step, states, actions, states))
    rewards = stream.random((states, actions))
    return tt.MDP(table / table.sum(-1, keepdims=True), np.ones(states) / states, horizon, rewards)


CASES = {
    "dense, S=2000 A=5 H=30": (lambda: dense(2000, 5, 30), 1, torch.float64),
    "the same in float32": (lambda: dense(2000, 5, 30), 1, torch.float32),
    "dense, S=500 A=8 H=30, 200 seeds": (lambda: dense(500, 8, 30), 200, torch.float64),
    "dense per step, S=400 A=4 H=40": (lambda: dense(400, 4, 40, True), 1, torch.float64),
    "grid, S=50,176 H=100": (lambda: tt.envs.Gridworld(224, 100), 1, torch.float64),
    "the grid in float32": (lambda: tt.envs.Gridworld(224, 100), 1, torch.float32),
    "garnet, S=2000 A=100 H=50": (lambda: tt.envs.Garnet(2000, 100, 50), 1, torch.float64),
    "garnet, S=500 H=50, 200 seeds": (lambda: tt.envs.Garnet(500, 4, 50), 200, torch.float64),
    "small: reset_cliff, 20 seeds": (tt.envs.ResetCliff, 20, torch.float64),
}


def work(task: tt.Task) -> tuple[float, float]:
    """The operations and bytes of either recursion: a step reads P and a table, and writes one."""
    space, transitions = task.space, task.dynamics.transitions
    width, pairs = space.dtype.itemsize, space.batch * space.states * space.actions
    if isinstance(transitions, DenseTransitions):  # The dense cases share one P among their seeds.
        entries, stored = pairs * space.states, space.states**2 * space.actions * width
    else:
        entries = len(transitions.entries(0)[0])
        stored = entries * (width + 4) + pairs * 4
    return space.horizon * 2 * (entries + pairs), space.horizon * (stored + 2 * pairs * width)


def rates(dtype: torch.dtype) -> tuple[float, float]:
    """Operations a second in a matrix product, and bytes read and written a second in a copy."""
    matrix = torch.rand(1500, 1500, dtype=dtype)
    source, copy = torch.ones(2, 2**28, dtype=torch.uint8)
    return (
        2 * 1500**3 / seconds_of(lambda: matrix @ matrix),
        2 * source.nbytes / seconds_of(lambda: copy.copy_(source)),
    )


def measure(name: str, task: tt.Task) -> None:
    space, dynamics = task.space, task.dynamics
    policy, reward = space.table(space.uniform), space.table(task.rewards)
    limits = rates(space.dtype)
    floor = max(amount / rate for amount, rate in zip(work(task), limits, strict=True))
    down = seconds_of(lambda: backward(dynamics, reward, maximising), 5)
    up = seconds_of(lambda: occupancy(dynamics, policy), 5)
    row(name, *(rate / 1e9 for rate in limits), floor * 1e3, down / floor, up / floor)


def compare() -> None:
    tune_process()
    torch.set_num_threads(1)
    header("input", "GFLOP/s", "copy GB/s", "floor, ms", "backward", "forward")
    for name, (environment, seeds, dtype) in CASES.items():
        measure(name, tt.make_task(environment(), range(seeds), dtype=dtype))
