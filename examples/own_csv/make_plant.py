"""Write the maintenance problem that `maintenance.csv` was logged in, with NumPy alone.

    python examples/own_csv/make_plant.py plant.npz
    python train.py env=file env.path=plant.npz demos.path=examples/own_csv/maintenance.csv

The file has no rewards: only the log says what the planner wants.
"""

import sys

import numpy as np

STATES = ["new", "used", "worn", "cracked", "scrapped"]
ACTIONS = ["run", "service", "replace"]

transitions = np.zeros((len(STATES), len(ACTIONS), len(STATES)))
transitions[:, ACTIONS.index("run")] = [
    [0.6, 0.4, 0.0, 0.0, 0.0],
    [0.0, 0.5, 0.3, 0.15, 0.05],
    [0.0, 0.0, 0.5, 0.3, 0.2],
    [0.0, 0.0, 0.0, 0.4, 0.6],
    [0.0, 0.0, 0.0, 0.0, 1.0],
]
transitions[:, ACTIONS.index("service")] = [
    [1.0, 0.0, 0.0, 0.0, 0.0],
    [0.5, 0.5, 0.0, 0.0, 0.0],
    [0.0, 0.8, 0.2, 0.0, 0.0],
    [0.0, 0.0, 0.3, 0.5, 0.2],
    [0.0, 0.0, 0.0, 0.0, 1.0],
]
transitions[:-1, ACTIONS.index("replace"), STATES.index("new")] = 1
transitions[-1, :, -1] = 1  # No action leaves "scrapped", so episodes end there.

np.savez(
    sys.argv[1],
    transitions=transitions,
    initial=[0.5, 0.5, 0, 0, 0],
    horizon=12,
    state_names=STATES,
    action_names=ACTIONS,
)
