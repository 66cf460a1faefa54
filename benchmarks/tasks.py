"""Tasks of many kinds, beyond the built-in ones, for measuring how the learners generalise.

Each function draws one seed's MDP; the expert is optimal unless it says otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from tail_torch import MDP
from tail_torch.envs import Garnet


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


def secretary(stream: np.random.Generator) -> MDP:
    """Hire the best of 20 applicants. State 1 is one who is the best so far, and 2 has hired."""
    seen = np.arange(1, 21)
    table, rewards = np.zeros((20, 3, 2, 3)), np.zeros((20, 3, 2))
    table[:, :2, 0, :2] = np.stack([seen, np.ones(20)], -1)[:, None] / (seen + 1)[:, None, None]
    table[:, :, 1, 2] = table[:, 2, 0, 2] = 1
    rewards[:, 1, 1] = seen / 20
    return MDP(table, [0, 1, 0], 20, rewards)


def aimless(stream: np.random.Generator) -> MDP:
    """An arbitrary expert in a garnet whose rewards it ignores: any guess is a gamble."""
    garnet = Garnet(40, 3, 25, successors=2).draw(stream)
    table, rewards = garnet.transitions.to_dense()[0], garnet.rewards[0]
    return MDP(table, garnet.initial, 25, rewards, stream.integers(3, size=40))


def gambler(stream: np.random.Generator) -> MDP:
    """Stake up to 8 coins on an unfair toss, to reach 40."""
    goal, luck = 40, stream.uniform(0.35, 0.48)

    def outcomes(state: int, action: int):
        stake = min(action + 1, state, goal - state)
        return (state + stake, luck), (state - stake, 1 - luck)

    states = np.arange(goal + 1)
    start = (states > 4) & (states < 20)
    return MDP(_table(goal + 1, 8, outcomes), start / start.sum(), 25, states == goal)


def hill(stream: np.random.Generator) -> MDP:
    """A weak car must swing back and forth to leave a valley; the engine sometimes stalls."""
    places, speeds, stall = 25, 7, stream.uniform(0.1, 0.3)

    def outcomes(state: int, action: int):
        place, speed = divmod(state, speeds)
        if place == places - 1:
            return [(state, 1)]
        slope = np.clip(round((10 - place) / 4), -2, 2)
        speed = np.clip(speed + slope + np.array([action - 1, 0]), 0, speeds - 1)
        place = np.clip(place + speed - 3, 0, places - 1)
        return zip(place * speeds + speed, (1 - stall, stall), strict=True)

    place, speed = np.divmod(np.arange(places * speeds), speeds)
    start = (abs(place - 10) < 3) & (speed == 3)
    return MDP(_table(len(place), 3, outcomes), start / start.sum(), 40, place == places - 1)


def option(stream: np.random.Generator) -> MDP:
    """When to exercise a put on a random walk: the threshold moves as time runs out."""
    prices, rise = 30, stream.uniform(0.38, 0.42)

    def outcomes(state: int, action: int):
        if action or state == prices:
            return [(prices, 1)]
        moves = np.clip(state + np.array([1, 0, -1]), 0, prices - 1)
        return zip(moves, (rise, 0.3, 0.7 - rise), strict=True)

    states = np.arange(prices + 1)
    rewards = np.maximum(18 - states, 0)[:, None] * [0, 1]
    start = abs(states - 16) < 3
    return MDP(_table(prices + 1, 2, outcomes), start / start.sum(), 30, rewards)


def network(stream: np.random.Generator) -> MDP:
    """Six computers in a ring fail, more often beside a failed one; one is restarted each step."""
    running = np.arange(64)[:, None] >> np.arange(6) & 1
    stays_up = running * np.where(np.roll(running, 1, 1), 0.95, 0.6) + (1 - running) * 0.05
    chance = np.maximum(stays_up[:, None], np.eye(6))[:, :, None]
    table = np.where(running, chance, 1 - chance).prod(-1)
    return MDP(table, np.arange(64) == 63, 30, running @ stream.uniform(0.5, 1.5, 6))


def battery(stream: np.random.Generator) -> MDP:
    """Buy, hold or sell energy at prices that follow the time of day, under a random load."""
    levels, hours = 15, 48

    def outcomes(state: int, action: int):
        level = state + 2 * (action - 1) - np.arange(2)
        return zip(level.clip(0, levels - 1), (0.6, 0.4), strict=True)

    price = 2 + np.sin(np.arange(hours) * np.pi / 12) + stream.normal(0, 0.2, hours)
    level = np.arange(levels)[:, None]
    bought = (level + np.array([-2, 0, 2])).clip(0, levels - 1) - level
    rewards = -price[:, None, None] * bought - 0.2 * abs(bought)
    return MDP(_table(levels, 3, outcomes), _uniform(levels), hours, rewards)


def key_and_door(stream: np.random.Generator) -> MDP:
    """Fetch a key on a slippery 7 × 7 floor, then carry it to a door."""
    key, door = stream.choice(49, 2, replace=False)

    def outcomes(state: int, action: int):
        carrying, cell = divmod(state, 49)
        if carrying and cell == door:
            return [(state, 1)]
        cells = (np.array(divmod(cell, 7)) + np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])).clip(
            0, 6
        ) @ [7, 1]
        return zip(
            cells + 49 * (carrying | (cells == key)), 0.05 + 0.8 * np.eye(4)[action], strict=True
        )

    states = np.arange(98)
    return MDP(_table(98, 4, outcomes), (states < 49) / 49, 30, states == 49 + door)


def shifting(stream: np.random.Generator) -> MDP:
    """Transitions and rewards are drawn anew for every step, so no step tells of another."""
    table = stream.dirichlet(np.full(12, 0.15), (15, 12, 3))
    return MDP(table, _uniform(12), 15, stream.random((15, 12, 3)))


def habit(stream: np.random.Generator) -> MDP:
    """An arbitrary expert in a dense random MDP, where the dynamics say nothing of its actions."""
    expert = stream.integers(4, size=40)
    return MDP(stream.dirichlet(np.ones(40), (40, 4)), _uniform(40), 20, np.eye(4)[expert], expert)


DEVELOPMENT = [inventory, maintenance, river, graph, queues, secretary, aimless]
"""The default learner was designed on these and the built-in tasks."""
CHECK = [gambler, hill, option, network, battery, key_and_door, shifting, habit]
"""No constant of the learner was chosen on these."""
