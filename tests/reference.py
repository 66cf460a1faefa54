"""The truth that tests compare with: slow, literal NumPy that shares no logic with the package."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog


@dataclass
class Problem:
    transitions: np.ndarray  # [H, S, A, S]
    initial: np.ndarray  # [S]
    rewards: np.ndarray | None = None  # [H, S, A]
    expert: np.ndarray | None = None  # [H, S, A]

    @property
    def shape(self):
        return self.transitions.shape[:3]

    @property
    def uniform(self):
        return np.full(self.shape, 1 / self.shape[-1])

    def trajectories(self, policy):
        """Every possible (probability, states, actions)."""
        horizon, states, actions = self.shape
        for path in itertools.product(range(states), range(actions), repeat=horizon):
            visited, taken = path[::2], path[1::2]
            chance = self.initial[visited[0]]
            for h in range(horizon):
                chance *= policy[h, visited[h], taken[h]]
                if h + 1 < horizon:
                    chance *= self.transitions[h, visited[h], taken[h], visited[h + 1]]
            if chance > 0:
                yield chance, visited, taken

    def enumerated_occupancy(self, policy):
        table = np.zeros(self.shape)
        for chance, visited, taken in self.trajectories(policy):
            table[range(len(table)), visited, taken] += chance
        return table

    def occupancy(self, policy):
        table, reach = np.zeros(self.shape), self.initial
        for h in range(len(table)):
            table[h] = reach[:, None] * policy[h]
            reach = np.einsum("sa,sat->t", table[h], self.transitions[h])
        return table

    def value(self, policy):
        return (self.occupancy(policy) * self.rewards).sum()

    def action_values(self, reward, backup):
        """Q, where `backup(h, Q_h)` gives V_h."""
        q, value = np.zeros(self.shape), np.zeros(self.shape[1])
        for h in reversed(range(len(q))):
            q[h] = reward[h] + self.transitions[h] @ value
            value = backup(h, q[h])
        return q

    def best_response(self, reward):
        q = self.action_values(reward, lambda h, q: q.max(-1))
        return np.eye(self.shape[-1])[(q >= q.max(-1, keepdims=True) - 1e-12).argmax(-1)]

    def least_distance(self, target, least_share=0):
        """min ‖target − d‖₁ over occupancies whose policy is at least `least_share`."""
        horizon, states, _ = self.shape
        size = target.size
        unit = np.eye(size).reshape(*self.shape, size)
        flow = unit.sum(2)
        flow[1:] -= np.einsum("hsat,hsav->htv", self.transitions[:-1], unit[:-1])
        shares = np.broadcast_to(least_share, self.shape)[..., None] * unit.sum(2, keepdims=True)
        eye, zeros = np.eye(size), np.zeros((size, size))
        solved = linprog(
            np.append(np.zeros(size), np.ones(size)),
            np.block([[eye, -eye], [-eye, -eye], [(shares - unit).reshape(size, size), zeros]]),
            np.concatenate([target.ravel(), -target.ravel(), np.zeros(size)]),
            np.hstack([flow.reshape(-1, size), zeros[: horizon * states]]),
            np.append(self.initial, np.zeros((horizon - 1) * states)),
        )
        assert solved.success
        return solved.fun


def normalised(weights):
    """Distributions over the last axis; uniform where there is no weight."""
    weights = weights + (weights.sum(-1, keepdims=True) == 0)
    return weights / weights.sum(-1, keepdims=True)


def counts(shape, states, actions):
    table = np.zeros(shape)
    for visited, taken in zip(states, actions, strict=True):
        for h, action in enumerate(taken):
            table[h, visited[h], action] += 1
    return table


def transition_counts(shape, states, actions, pooled):
    table = np.zeros((*shape, shape[1]))
    for visited, taken in zip(states, actions, strict=True):
        for h, action in enumerate(taken):
            table[slice(None) if pooled else h, visited[h], action, visited[h + 1]] += 1
    return table


def fitted(shape, states, actions, pooled=True):
    """The maximum-likelihood model, with uniform rows for untried pairs."""
    starts = np.bincount([visited[0] for visited in states], minlength=shape[1])
    return Problem(
        normalised(transition_counts(shape, states, actions, pooled)), normalised(starts)
    )


def transition_aware_estimate(problem, first, second):
    """TAIL's estimate from D1 and D2, each a pair (states, actions), by listing trajectories."""
    seen = counts(problem.shape, *first)
    known, estimate = seen.sum(-1) > 0, np.zeros(problem.shape)

    def inside(visited, h):
        return all(known[step, visited[step]] for step in range(h + 1))

    for chance, visited, taken in problem.trajectories(normalised(seen)):
        for h, action in enumerate(taken):
            estimate[h, visited[h], action] += chance * inside(visited, h)
    for visited, taken in zip(*second, strict=True):
        for h, action in enumerate(taken):
            estimate[h, visited[h], action] += (not inside(visited, h)) / len(second[0])
    return estimate
