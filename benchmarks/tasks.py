"""Tasks of many kinds, beyond the built-in ones, for measuring how the learners generalise.

Each function draws one seed's MDP; the experts are optimal.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from tail_torch import MDP


@dataclass(frozen=True)
class Drawn:
    draw: Callable[[np.random.Generator], MDP]


def _table(states: int, actions: int, outcomes: Callable) -> np.ndarray:
    """`outcomes(state, action)` yields (next state, probability)."""
    table = np.zeros((states, actions, states))
    for state, action in np.ndindex(states, actions):
        for successor, probability in outcomes(state, action):
            table[state, action, successor] += probability
    return table


def _uniform(states: int) -> np.ndarray:
    return np.full(states, 1 / states)


def inventory(stream: np.random.Generator) -> MDP:
    """Order up to 5 items against Poisson demand, with a fixed cost for each order."""
    states, actions = 30, 6
    demand = stats.poisson.pmf(np.arange(12), stream.uniform(2, 4))
    demand /= demand.sum()
    stock = np.minimum(np.arange(states)[:, None] + np.arange(actions), states - 1)
    table = _table(
        states,
        actions,
        lambda s, a: zip(np.maximum(stock[s, a] - np.arange(12), 0), demand, strict=True),
    )
    sold = np.minimum(stock[..., None], np.arange(12)) @ demand
    rewards = 3 * sold - np.arange(actions) - 2 * (np.arange(actions) > 0) - 0.1 * stock
    return MDP(table, _uniform(states), 25, rewards)


def maintenance(stream: np.random.Generator) -> MDP:
    """A machine wears, and can be run, serviced or replaced; the last state is a breakdown."""
    states, wear = 40, stream.dirichlet([4, 4, 2, 1, 1])

    def outcomes(state: int, action: int):
        start = (state, state if state == states - 1 else max(state - 6, 0), 0)[action]
        return zip(np.minimum(start + np.arange(5), states - 1), wear, strict=True)

    rewards = 1 - (np.arange(states)[:, None] / states) ** 2 * 2 - [0, 1.5, stream.uniform(2, 4)]
    return MDP(_table(states, 3, outcomes), np.arange(states) == 0, 50, rewards)


def river(stream: np.random.Generator) -> MDP:
    """Swim against a current; which action goes upstream differs from state to state."""
    states, upstream = 20, stream.integers(3, size=20)

    def outcomes(state: int, action: int):
        chances = (0.1, 0.3, 0.6) if action == upstream[state] else (0.8, 0.2, 0)
        return zip(np.clip(state + np.arange(-1, 2), 0, states - 1), chances, strict=True)

    return MDP(_table(states, 3, outcomes), _uniform(states), 40, np.arange(states) == states - 1)


def graph(stream: np.random.Generator) -> MDP:
    """Reach a goal in a random directed graph with traps; a move sometimes takes another edge."""
    states = 120
    edges = stream.integers(states, size=(states, 3))
    edges[:8] = np.arange(8)[:, None]
    table = _table(
        states, 3, lambda s, a: zip([edges[s, a], *edges[s]], [0.85, *[0.05] * 3], strict=True)
    )
    start = np.arange(states) >= 8
    return MDP(table, start / start.sum(), 20, np.arange(states) == 0)


def queues(stream: np.random.Generator) -> MDP:
    """One server and two queues with different costs of waiting."""
    size, arrivals, cost = 9, stream.uniform(0.15, 0.3, 2), stream.uniform(1, 3, 2)

    def outcomes(state: int, action: int):
        lengths = np.array(divmod(state, size))
        moves = [(1, 0), (0, 1), (action - 1, -action), (0, 0)]
        chances = [*arrivals, 0.4, 0.6 - arrivals.sum()]
        return zip((lengths + moves).clip(0, size - 1) @ [size, 1], chances, strict=True)

    waiting = cost @ np.divmod(np.arange(size**2), size)
    return MDP(_table(size**2, 2, outcomes), _uniform(size**2), 40, -waiting)


DEVELOPMENT = [inventory, maintenance, river, graph, queues]
