"""The game's exact solution, as a sparse linear program for SciPy's HiGHS."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from torch import Tensor

from tail_torch.errors import require, require_choice
from tail_torch.game import Game
from tail_torch.monitor import Monitor
from tail_torch.randomness import Streams
from tail_torch.result import Result
from tail_torch.solvers.referee import Solver
from tail_torch.tabular.planning import occupancy

if TYPE_CHECKING:
    from scipy.sparse import sparray

MAX_VARIABLES = 2_000_000


@dataclass(frozen=True)
class LinearProgram(Solver):
    """min Σ d + 2 Σ u over occupancies d and u ≥ max(target − d, 0), a seed at a time.

    That is ‖target − d‖₁ up to a constant, with a u only where the target is positive.
    """

    method: Literal["highs", "highs-ds", "highs-ipm"] = "highs-ipm"
    """The simplex method is a little quicker on simple tasks, and ten times slower on others."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("method", self.method, ("highs", "highs-ds", "highs-ipm"))

    def __call__(self, game: Game, streams: Streams, monitor: Monitor) -> Result:
        space = game.space
        size = space.horizon * space.states * space.actions
        require(
            size <= MAX_VARIABLES,
            f"the linear program has {size:,} variables, past the limit of {MAX_VARIABLES:,}",
        )
        listed, uniform = game.dynamics.transitions.split_off_uniform_rows()
        entries = [listed.entries(step) for step in range(listed.steps)]
        solution, reward = space.zeros(), space.zeros()
        for seed in monitor.loop("programs", space.batch, solution=solution, reward=reward):
            flow = _flow(game, seed, entries, uniform)
            solution[seed], reward[seed] = self._solve(game, seed, flow)
        # The bounds come from the recursions, so the certificate checks HiGHS too.
        policy = game.policy(solution)
        reached = occupancy(game.dynamics, policy)
        distance = game.upper_bound(reached)
        gap = (distance - game.lower_bound(reward)).clamp_min(0)
        return Result(policy, None, distance, gap, reward=reward, occupancy=reached)

    def _solve(self, game: Game, seed: int, flow: "sparray") -> Tensor:
        """The optimal occupancy and reward of one seed: [2, H, S, A]."""
        from scipy import optimize, sparse

        target = _flat(game.target[seed])
        wanted = target > 0
        auxiliary = sparse.eye_array(flow.shape[1] - len(target))
        variables = sparse.block_diag([_choices(game, seed), auxiliary], "csr")
        choices, flow = variables[: len(target)], flow @ variables
        slack = sparse.eye_array(wanted.sum())
        starts = np.zeros(flow.shape[0])
        starts[: game.space.states] = _flat(game.dynamics.initial[seed])
        solve = partial(
            optimize.linprog,
            np.append(choices.sum(0), np.full(slack.shape[0], 2)),
            A_ub=-sparse.hstack([choices[wanted], slack]),
            b_ub=-target[wanted],
            A_eq=sparse.hstack([flow, sparse.csr_array((flow.shape[0], slack.shape[0]))]),
            b_eq=starts,
        )
        solved = solve(method=self.method)
        if not solved.success and self.method != "highs-ds":
            # Occupancies near zero can defeat the interior-point method, as on FrozenLake.
            solved = solve(method="highs-ds")
        if not solved.success:
            raise RuntimeError(f"HiGHS failed: {solved.message}")
        reward = np.full_like(target, -1)
        reward[wanted] -= solved.ineqlin.marginals
        solution = choices @ solved.x[: choices.shape[1]]
        both = np.stack([solution.clip(0), reward.clip(-1, 1)])
        return torch.from_numpy(both).view(2, *game.space.shape[1:])


def _flat(table: Tensor) -> np.ndarray:
    return table.double().numpy(force=True).ravel()


def _flow(
    game: Game, seed: int, entries: list[tuple[Tensor, Tensor, Tensor]], uniform: Tensor | None
) -> "sparray":
    """[HS, HSA]: d → Σ_a d_h(s,a) − Σ P(s|·) d_{h−1}, which is ρ at the first step and then 0.

    `uniform` rows would make it dense. They add an auxiliary variable a step instead, for the mass
    that they spread, with the equation that defines it.
    """
    from scipy import sparse

    _, horizon, states, actions = game.space.shape
    steps = []
    for step in entries:
        rows, successors, probabilities = (part.numpy(force=True) for part in step)
        own = slice(*np.searchsorted(rows, np.array([seed, seed + 1]) * states * actions))
        pairs = rows[own] % states * actions + rows[own] // states % actions
        entering = probabilities[own], (successors[own], pairs)
        steps.append(sparse.coo_array(entering, shape=(states, states * actions)))
    arriving = sparse.block_diag(steps * (horizon // len(steps)))
    leaving = sparse.kron(sparse.eye_array(horizon * states), np.ones((1, actions)))
    next_step = sparse.eye_array(horizon * states, k=-states)
    flow = leaving - next_step @ arriving
    if uniform is None:
        return flow
    each_step = sparse.eye_array(horizon)
    spread = next_step @ sparse.kron(each_step, np.full((states, 1), 1 / states))
    marked = sparse.diags_array(_flat(uniform[seed].expand(horizon, -1, -1)))
    collected = sparse.kron(each_step, np.ones((1, states * actions))) @ marked
    return sparse.block_array([[flow, -spread], [collected, -each_step]])


def _choices(game: Game, seed: int) -> "sparray":
    """[HSA, variables]: the occupancy that a unit of each open choice brings, anchor included."""
    from scipy import sparse

    actions = game.space.actions
    policy = _flat(game.start[seed])
    allowed = _flat(game.space.uniform[seed]) > 0
    freedom = np.ones_like(policy)
    if game.anchor is not None:
        freedom = _flat(game.anchor.freedom[seed]).repeat(actions)
    cells = sparse.kron(sparse.eye_array(len(policy) // actions), np.ones((1, actions)), "csr")
    held = sparse.diags_array((1 - freedom) * policy) @ cells.T
    # In a cell without freedom all choices come to the same, so one variable serves.
    distinct = allowed & ((freedom > 0) | (np.arange(len(policy)) % actions == 0))
    return (held @ cells[:, distinct] + sparse.diags_array(freedom).tocsc()[:, distinct]).tocsr()
