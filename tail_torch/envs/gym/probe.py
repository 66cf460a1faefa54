"""Sets a published table against seeded play, for an environment that steps by code of its own."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import torch

from tail_torch.envs.gym.played import TablePlayer
from tail_torch.envs.gym.stepping import Env
from tail_torch.errors import InputError
from tail_torch.randomness import generator
from tail_torch.tabular.mdp import MDP
from tail_torch.tabular.planning import backward, maximising, spread_greedy
from tail_torch.tabular.task import draw_task

PROBE_STEPS, PROBE_ROUNDS = 24_000, 24
FALSE_ALARM = 1e-6
"""The most often that the probe rejects a true table."""


class Outcomes(NamedTuple):
    """A table's entries [N]. An episode that ends goes to the absorbing state."""

    state: np.ndarray
    action: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    reward: np.ndarray


def plays_as(env: Env, mdp: MDP, outcomes: Outcomes) -> bool:
    """Whether seeded play shows only the table's starts, steps and rewards, about as often.

    The rounds take turns: optimal, uniformly random, and twice seeking the least tried pairs.
    """
    try:
        player = TablePlayer(env)
    except InputError:
        return False
    task, stream = draw_task(mdp), generator(0, "probe")
    assert task.dynamics is not None and task.expert is not None
    space, tally = task.space, _Tally(mdp, outcomes)
    for turn in range(PROBE_ROUNDS):
        if turn % 4 < 2:
            policy = space.uniform if turn % 4 else task.expert
        else:
            bonus = torch.from_numpy(1 / (1 + tally.tries) ** 4)
            bonus[space.own_states :] = 0
            policy = spread_greedy(*backward(task.dynamics, bonus, maximising, 0.9))
            policy.lerp_(space.uniform, 0.2)
        table, enough = policy[0].numpy(), tally.steps + PROBE_STEPS // PROBE_ROUNDS
        while tally.steps < enough:
            states, actions, totals = player.walk(table, stream)
            if len(actions) < mdp.horizon and states[-1] != player.states.size:
                return False  # A table cannot cut an episode off.
            tally.add(states, actions, np.diff(totals).tolist())
        if not tally.fits():
            return False
    return True


class _Tally:
    """Counts what followed each state and action, to set against the table."""

    def __init__(self, mdp: MDP, outcomes: Outcomes):
        self._mdp, self.steps, self.tries = mdp, 0, np.zeros((mdp.states, mdp.actions))
        self._starts = np.zeros(mdp.states)
        self._seen: dict[tuple[int, int, bool], Counter] = defaultdict(Counter)
        self._listed = defaultdict(list)
        for state, action, *outcome in zip(*(column.tolist() for column in outcomes), strict=True):
            self._listed[state, action].append(outcome)

    def add(self, states: list[int], actions: list[int], rewards: list[float]) -> None:
        self._starts[states[0]] += 1
        self.steps += len(actions)
        np.add.at(self.tries, (states[:-1], actions), 1)
        for step, (action, reward) in enumerate(zip(actions, rewards, strict=True)):
            last = step + 1 == self._mdp.horizon  # Where it leads makes no difference.
            outcome = None if last else states[step + 1], round(reward, 9)
            self._seen[states[step], action, last][outcome] += 1

    def fits(self) -> bool:
        rows = [(self._mdp.initial.numpy(), self._starts)]
        for (state, action, last), seen in self._seen.items():
            chances: Counter = Counter()
            for successor, probability, reward in self._listed[state, action]:
                chances[None if last else successor, reward] += probability
            counts = dict.fromkeys(chances, 0)
            for (successor, reward), count in seen.items():
                near = [
                    (abs(key[1] - reward), key[1]) for key in chances if key[0] == successor
                ] or [(np.inf, 0)]
                error, listed = min(near)
                if not error <= 1e-6 * abs(reward) + 1e-8:
                    return False
                counts[successor, listed] += count
            rows.append((np.array([*chances.values()]), np.array([*counts.values()])))
        return not _is_refuted(rows, 2 * self.tries.size + 1)


def _is_refuted(rows: list[tuple[np.ndarray, np.ndarray]], most_rows: int) -> bool:
    """Whether other chances explain the counts far better, in one row or in all together.

    The others are Dirichlet mixtures around the table's. If it is true, their likelihood ratio
    is a martingale, and so ever passes 1/α with a probability of at most α (Ville's inequality).
    """
    chances, counts = (torch.from_numpy(np.concatenate(part)) for part in zip(*rows, strict=True))
    if counts[chances == 0].any():
        return True
    row = torch.repeat_interleave(torch.tensor([len(own) for own, _ in rows], device="cpu"))
    row, chances, counts = row[counts > 0], chances[counts > 0], counts[counts > 0].double()
    sizes = counts.new_zeros(len(rows)).index_add_(0, row, counts)
    firmness = counts.new_tensor([[3.0], [30.0], [300.0], [3000.0]])
    gains = (firmness * chances + counts).lgamma() - (firmness * chances).lgamma()
    ratios = firmness.lgamma() - (firmness + sizes).lgamma()
    ratios.index_add_(1, row, gains - counts * chances.log())
    tests = len(firmness) * (most_rows + 1)
    return bool(max(ratios.max(), ratios.sum(1).max()) > np.log(tests / FALSE_ALARM))
