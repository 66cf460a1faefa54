"""Log a scripted Blackjack strategy, as any program of yours could.

python examples/own_csv/log_blackjack.py blackjack.csv
python train.py env=gym env.id=Blackjack-v1 env.horizon=10 algo=mbtail_plus demos.path=blackjack.csv
"""

import csv
import sys
from pathlib import Path

import gymnasium

EPISODES, HORIZON = 2000, 10
STICK, HIT = 0, 1


def strategy(total: int, dealer: int, usable_ace: int) -> int:
    enough = 18 if usable_ace else 13 if 2 <= dealer <= 6 else 17
    return STICK if total >= enough else HIT


env = gymnasium.make("Blackjack-v1", max_episode_steps=HORIZON)
with Path(sys.argv[1]).open("w", newline="") as file:
    log = csv.writer(file)
    log.writerow(["episode", "step", "obs_0", "obs_1", "obs_2", "action", "terminated"])
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=episode)
        for step in range(HORIZON):
            action = strategy(*observation)
            following, _, terminated, _, _ = env.step(action)
            log.writerow([episode, step, *observation, action, terminated])
            if terminated:
                break
            observation = following
