"""Imitate a shopkeeper in a Gymnasium class of your own, which has no transition table.

    python examples/own_gymnasium.py shop.csv

That writes the shopkeeper's log and learns from it. The command does the same:

    PYTHONPATH=examples python train.py env=gym env.id=own_gymnasium:Shop-v0 algo=mbtail_plus \\
        demos.path=shop.csv
"""

import csv
import sys
from pathlib import Path

import gymnasium
from gymnasium.spaces import Discrete, Tuple

import tail_torch

SHELF, DAYS = 4, 7


class Shop(gymnasium.Env):
    """Each day, see the stock and whether the day will be busy, and order up to `SHELF` items."""

    observation_space = Tuple([Discrete(SHELF + 1), Discrete(2)])
    action_space = Discrete(SHELF + 1)

    def __init__(self, price: float = 3.0):
        self.price = price

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.busy = 0, 0
        return (self.stock, self.busy), {}

    def step(self, order):
        shelved = min(self.stock + order, SHELF)
        sold = min(shelved, self.np_random.poisson(3 if self.busy else 1))
        self.stock, self.busy = shelved - sold, int(self.np_random.random() < 0.3)
        return (self.stock, self.busy), self.price * sold - order - self.stock, False, False, {}


gymnasium.register("Shop-v0", Shop, max_episode_steps=DAYS)


def log_shopkeeper(path: Path, weeks: int = 40) -> float:
    """Log someone who fills the shelf for busy days, and keeps one item otherwise."""
    env, profit = gymnasium.make("Shop-v0"), 0.0
    with path.open("w", newline="") as file:
        log = csv.writer(file)
        log.writerow(["episode", "step", "obs_0", "obs_1", "action"])
        for week in range(weeks):
            (stock, busy), _ = env.reset(seed=week)
            for day in range(DAYS):
                order = max((SHELF if busy else 1) - stock, 0)
                log.writerow([week, day, stock, busy, order])
                (stock, busy), reward, *_ = env.step(order)
                profit += reward
    return profit / weeks


if __name__ == "__main__":
    path = Path(sys.argv[1])
    print(f"The shopkeeper made {log_shopkeeper(path):.1f} a week.")
    task = tail_torch.make_task(tail_torch.envs.Gym("Shop-v0"))
    fit = tail_torch.fit(task, tail_torch.load_demos(path, task), tail_torch.MBTAILPlus())
    print(f"The imitator makes {fit.runs[0]['value']:.1f}.")
    print(f"With an empty shelf on a busy day it orders {fit.policy.act('(0, 1)', step=1)}.")
