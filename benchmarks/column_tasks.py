"""Tasks whose states are several columns, and logs with continuous readings.

A task's function draws one seed's costs and rates. It is written for all states and actions at
once: `a` is the action, and each column is an array [S, 1].
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from tail_torch import MDP
from tail_torch.tabular.mdp import sparse_transitions


@dataclass(frozen=True)
class Factored:
    """An environment in which the columns move independently, given the state and the action."""

    rules: Callable
    """(stream, a, *columns) → rewards, where episodes may start, each column's (value, chance)s."""
    sizes: dict[str, int]
    actions: int
    horizon: int
    expert: Callable | None = None
    """*columns → the action. Left out, the expert is optimal."""

    def draw(self, stream: np.random.Generator) -> MDP:
        sizes = list(self.sizes.values())
        states, actions = np.arange(math.prod(sizes))[:, None], np.arange(self.actions)
        columns = np.unravel_index(states, sizes)
        rewards, starts, *moves = self.rules(stream, actions, *columns)
        shape = len(states), self.actions
        successors, chances = [], []
        for outcome in product(*moves):
            values = [np.broadcast_to(value, shape) for value, _ in outcome]
            successors.append(np.ravel_multi_index(values, sizes, mode="clip"))
            chances.append(np.broadcast_to(math.prod(chance for _, chance in outcome), shape))
        transitions = sparse_transitions(
            (states, actions, np.stack(successors)), np.stack(chances), (*shape, len(states))
        )
        expert = None if self.expert is None else self.expert(*columns)[:, 0]
        mdp = transitions, starts[:, 0] / starts.sum(), self.horizon, rewards + np.zeros(shape)
        return MDP(*mdp, expert, np.hstack(columns))


def walk(value, up, down=0.0):
    return [(value + 1, up), (value - 1, down), (value, 1 - up - down)]


def sure(value):
    return [(value, 1.0)]


def pick(index, *options):
    return np.choose(index, options)


def machines(stream, a, wear, age, load, spares):
    """Run, service, replace (which takes a spare) or order a spare."""
    renewed = (a == 2) & (spares > 0)
    after = np.where(renewed, 0, np.where(a == 1, np.maximum(wear - 4, age // 3), wear))
    output = (1 + 0.4 * load) * (1 - (wear / 11) ** 2) * pick(a, 1, 0.5, 0, 1)
    cost = pick(a, 0, stream.uniform(0.6, 1), 1, stream.uniform(1.5, 2.5)) + 0.05 * spares
    return (
        output - cost - 3 * (wear == 11),
        (wear < 7) & (age < 7),
        walk(after, 0.25 + 0.1 * load + 0.04 * age),
        walk(age * ~renewed, 0.4),
        walk(load, 0.15, 0.15),
        sure(spares - renewed + (a == 3)),
    )


def stock(stream, a, held, coming, demand, price):
    """Order up to three cases of three, which arrive a step later."""
    shelf = np.minimum(held + 3 * coming, 19)
    wanted = [(demand + extra, chance) for extra, chance in enumerate((0.3, 0.4, 0.3))]
    sold = sum(np.minimum(shelf, count) * chance for count, chance in wanted)
    cost = 3 * a * (0.8 + 0.2 * price) + stream.uniform(1, 2) * (a > 0)
    return (
        3 * sold - cost - stream.uniform(0.08, 0.15) * shelf,
        (coming == 0) & (held < 12),
        [(shelf - count, chance) for count, chance in wanted],
        sure(a),
        walk(demand, 0.15, 0.15),
        walk(price, 0.2, 0.2),
    )


def clinic(stream, a, severity, toxicity, resistance, frailty):
    """No dose, a low one or a high one."""
    effect = pick(a, 0, 0.55, 0.9) * (1 - 0.12 * resistance)
    harm = stream.uniform(2, 4) * (toxicity / 9) ** 2 * (1 + 0.5 * frailty)
    return (
        -4 * (severity / 11) ** 1.5 - harm - stream.uniform(0.05, 0.2) * a,
        (severity > 2) & (toxicity < 4) & (resistance < 3),
        walk(severity, 0.4 * (1 - effect), effect),
        walk(toxicity, pick(a, 0, 0.25, 0.7), pick(a, 0.6, 0.2, 0.05) * (1 - 0.2 * frailty)),
        walk(resistance, 0.05 * a, 0.08 * (a == 0)),
        sure(frailty),
    )


def queues(stream, a, first, second, third, place):
    """One server and three queues; moving to another queue takes a step."""
    costs, arrivals = stream.uniform(1, 2, 3) * [1, 1.5, 2], stream.uniform(0.15, 0.25, 3)
    lengths, served = (first, second, third), [0.8 * (a == k) * (place == k) for k in range(3)]
    return (
        -sum(cost * length for cost, length in zip(costs, lengths, strict=True)) / 5,
        first + second + third < 14,
        *(walk(n, p * (1 - q), q * (1 - p)) for n, p, q in zip(lengths, arrivals, served)),  # noqa: B905
        sure(a),
    )


def storage(stream, a, charge, price, hour, sun):
    """Sell, hold or buy energy."""
    after = np.clip(charge + 2 * (a - 1), 0, 10)
    tariff = 1 + 0.25 * price + stream.uniform(0.4, 0.8) * np.sin(hour * np.pi / 4)
    return (
        (charge - after) * tariff - stream.uniform(0.1, 0.25) * abs(charge - after),
        hour >= 0,
        walk(after, 0.2 * sun * (abs(hour - 4) < 3)),
        walk(price, 0.4 - 0.04 * price, 0.12 + 0.04 * price),
        sure((hour + 1) % 8),
        walk(sun, 0.1, 0.1),
    )


def reservoir(stream, a, level, inflow, price, season):
    """Release water for power, which a full lake gives more of, without a flood or a drought."""
    released = np.minimum(2 * a, level)
    power = released**0.8 * (0.6 + level / 40) * (1 + 0.3 * price)
    wet = pick(season, 0.35, 0.2, 0.05, 0.2)
    return (
        power - stream.uniform(1, 2) * np.maximum(level - 15, 0) - 2 * (level < 4) * (season == 2),
        (level > 4) & (level < 16),
        walk(level - released + inflow, 0.4),
        walk(inflow, wet, 0.4 - wet),
        walk(price, 0.2, 0.2),
        [((season + 1) % 4, 0.15), (season, 0.85)],
    )


def fares(stream, a, seats, interest, rival, last):
    """Price the seats that are left; a change of price has a cost."""
    fare = 2 + a
    buying = 1 / (1 + np.exp(stream.uniform(0.8, 1.1) * fare - 1.4 - 0.4 * interest - 0.4 * rival))
    return (
        fare * buying * (seats > 0) - stream.uniform(0.03, 0.1) * (a != last),
        (seats > 6) & (last == 1),
        walk(seats, 0, buying),
        walk(interest, 0.15, 0.15),
        walk(rival, 0.2 * (a > rival), 0.2 * (a < rival)),
        sure(a),
    )


def fishery(stream, a, fish, boats, price, warmth):
    """Stay in port, fish, fish and buy a boat, or fish and sell one."""
    catch = (a > 0) * (1 + boats) * fish / 100
    growth = stream.uniform(2, 2.6) * (fish + 1) / 20 * (1 - fish / 20) * (1.2 - 0.12 * warmth)
    costs = (a > 0) * 0.25 * (1 + boats) + 0.05 * boats + pick(a, 0, 0, stream.uniform(1, 2), 0)
    return (
        catch * (4 + price) - costs + 0.6 * (a == 3) * (boats > 0),
        (fish > 4) & (boats < 3),
        walk(fish, growth * (1 - catch), catch * (1 - growth)),
        sure(boats + (a == 2) - (a == 3)),
        walk(price, 0.2, 0.2),
        walk(warmth, 0.1, 0.1),
    )


def retention(stream, a, interest, tenure, fatigue, plan):
    """Leave a customer alone, write, give a discount or call. The plans have no order."""
    fee, heed = pick(plan, 2, 1, 3, 1.5), pick(plan, 0.8, 1, 0.5, 0.9)
    lift = pick(a, 0.05, 0.35 * heed, 0.6, 0.8) * (1 - fatigue / 7)
    cost = pick(a, 0, 0.05, stream.uniform(0.25, 0.4) * fee, stream.uniform(0.9, 1.3))
    return (
        fee / (1 + np.exp(2 - 0.6 * interest)) - cost,
        (tenure < 5) & (fatigue < 2),
        walk(interest, lift, (1 - lift) * (0.45 - 0.03 * tenure)),
        walk(tenure, 0.15),
        walk(fatigue, pick(a, 0, 0.5, 0.2, 0.4), 0.4 * (a == 0)),
        sure(plan),
    )


def servers(stream, a, backlog, running, traffic, tariff):
    """Stop a server, keep them all, or start one."""
    late = stream.uniform(0.2, 0.4) * backlog + 2 * (backlog > 11)
    return (
        -late - (0.3 + 0.15 * tariff) * running - stream.uniform(0.5, 1) * (a == 2),
        backlog < 8,
        walk(backlog + traffic + 1 - running, 0.3, 0.3),
        sure(running + a - 1),
        walk(traffic, 0.2, 0.2),
        walk(tariff, 0.1, 0.1),
    )


def _task(rules: Callable, sizes: list[int], actions: int, horizon: int) -> tuple[str, Factored]:
    names = rules.__code__.co_varnames[2 : rules.__code__.co_argcount]
    return rules.__name__, Factored(rules, dict(zip(names, sizes, strict=True)), actions, horizon)


DEVELOPMENT = dict(
    [
        _task(machines, [12, 10, 4, 3], 4, 30),
        _task(stock, [20, 4, 5, 4], 4, 25),
        _task(clinic, [12, 10, 5, 3], 3, 30),
        _task(queues, [9, 8, 6, 3], 3, 30),
        _task(storage, [11, 6, 8, 3], 3, 25),
    ]
)
"""The learner's constants were chosen on these."""
CHECK = dict(
    [
        _task(reservoir, [20, 5, 5, 4], 4, 30),
        _task(fares, [20, 5, 4, 4], 4, 25),
        _task(fishery, [20, 5, 5, 4], 4, 35),
        _task(retention, [10, 8, 6, 4], 4, 30),
        _task(servers, [15, 8, 6, 4], 3, 40),
    ]
)
"""No constant was chosen on these."""

RULES_OF_THUMB = {
    "machines": lambda wear, age, load, spares: np.select(
        [(spares == 0) & (age > 3), (age > 6) & (wear > 4), wear + load > 6], [3, 2, 1]
    ),
    "clinic": lambda severity, toxicity, resistance, frailty: np.select(
        [toxicity > 5 - frailty, severity > 6, severity > 2], [0, 2, 1]
    ),
    "stock": lambda held, coming, demand, price: np.select([held < 3, held < 7], [3, 1]),
    "reservoir": lambda level, inflow, price, season: np.select(
        [level > 15, (level > 8) & (price > 2), (level > 5) & (season != 2)], [3, 2, 1]
    ),
    "servers": lambda backlog, running, traffic, tariff: np.select(
        [backlog > 5, (backlog < 2) & (running > traffic)], [2, 0], 1
    ),
    "retention": lambda interest, tenure, fatigue, plan: np.select(
        [interest < 2, interest < 6], [3, 1]
    ),
}
"""Those of `stock` and `retention` ignore all columns but one."""


def pumps(stream: np.random.Generator, episodes: int):
    """Readings [episodes, 40, 5] and actions. Thresholds; a replacement is rare."""
    site, age = stream.integers(4, size=episodes), stream.integers(60, size=episodes)
    wear, rows, actions = stream.uniform(0, 4, episodes), [], []
    for _ in range(40):
        shaking = 1 + 0.3 * wear + stream.normal(0, 0.5, episodes)
        rows.append([site, age, wear, shaking, stream.normal(15, 6, episodes)])
        due = (wear > 5.5 - (site == 2)) | (shaking > 3.3)
        actions.append(due * (1 + (age > 55)))
        wear = wear * pick(actions[-1], 1, 0.4, 0) + stream.gamma(2, 0.15, episodes)
        age = (age + 1) * (actions[-1] < 2)
    return np.transpose(rows, (2, 0, 1)), np.transpose(actions)


def greenhouse(stream: np.random.Generator, episodes: int):
    """The rule weighs several readings together; misting is rare."""
    kind, rows, actions = stream.integers(3, size=episodes), [], []
    heat, damp = stream.normal(21, 3, episodes), stream.uniform(40, 80, episodes)
    for _ in range(40):
        light, wind = stream.lognormal(5, 0.8, episodes), stream.gamma(2, 2, episodes)
        rows.append([kind, heat, damp, light, wind])
        felt = heat + 0.08 * (damp - 60) + light / 200 - pick(kind, 0, 2, -1)
        actions.append(np.select([(damp < 45) & (heat > 23), felt > 24, felt < 18], [3, 2, 1]))
        heat = heat + pick(actions[-1], 0, 1.5, -1.5, -1) + stream.normal(0, 1.5, episodes)
        damp = damp + 0.1 * (60 - damp) + 8 * (actions[-1] == 3) + stream.normal(0, 5, episodes)
    return np.transpose(rows, (2, 0, 1)), np.transpose(actions)


def credit(stream: np.random.Generator, episodes: int):
    """A ratio of skewed amounts, and a score that is often missing; a freeze is rare."""
    region, income = stream.integers(6, size=episodes), stream.lognormal(8, 0.5, episodes)
    debt, rows, actions = income * stream.uniform(0, 1, episodes), [], []
    for _ in range(40):
        late = stream.poisson(0.3 + debt / income)
        score = np.where(stream.random(episodes) < 0.15, np.nan, stream.normal(650, 60, episodes))
        rows.append([region, income, debt, late, score])
        strained = debt > income * np.where(np.isin(region, (1, 4)), 0.7, 0.9)
        actions.append(np.select([late > 3, strained, (score > 700) & (late == 0)], [3, 2, 1]))
        debt = debt * pick(actions[-1], 1.03, 1.15, 0.8, 0.6) * stream.lognormal(0, 0.1, episodes)
    return np.transpose(rows, (2, 0, 1)), np.transpose(actions)


def ward(stream: np.random.Generator, episodes: int):
    """Points for each reading that is out of its range; calling a doctor is rare."""
    unit, rows, actions = stream.integers(3, size=episodes), [], []
    signs = stream.normal(size=(4, episodes))
    for _ in range(40):
        pulse, fever, oxygen, sugar = signs * [[15], [0.7], [2], [1]] + [[80], [37], [96], [6]]
        rows.append([unit, pulse, fever, oxygen, sugar])
        points = 1 * (abs(pulse - 80) > 20) + (fever > 37.8) + 2 * (oxygen < 93)
        actions.append(np.select([points > 2, points > 0], [2, 1]))
        signs = pick(actions[-1], 0.85, 0.75, 0.3) * signs + stream.normal(0, 0.65, signs.shape)
    return np.transpose(rows, (2, 0, 1)), np.transpose(actions)


DEVELOPMENT_LOGS = {"pumps": pumps, "greenhouse": greenhouse}
CHECK_LOGS = {"credit": credit, "ward": ward}
"""In each log the first column is a category."""
