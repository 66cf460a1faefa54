"""With a state abstraction, MB-TAIL's gap and episodes do not grow with the number of states."""

import numpy as np

import tail_torch as tt

GROUPS, ACTIONS, HORIZON = 6, 3, 8
DEMONSTRATIONS, WANTED_GAP = 100, 0.5
BUDGETS = 10, 20, 40, 80, 160, 320, 640


def cliff(copies: int) -> tuple[tt.MDP, np.ndarray]:
    """A cliff in which each state comes in `copies` look-alikes, and each state's group.

    A group's safe action pays 1 and leads to a random group; the others fall into the last one.
    """
    state, action, next_group = np.indices((GROUPS * copies, ACTIONS, GROUPS - 1))
    group = state // copies
    safe = (action == group % ACTIONS) & (group < GROUPS - 1)
    next_copy = np.random.default_rng(0).integers(copies, size=state.shape)
    successor = np.where(safe, next_group, GROUPS - 1) * copies + next_copy
    shape = len(state), ACTIONS, len(state)
    transitions = tt.sparse_transitions((state, action, successor), 1 / (GROUPS - 1), shape)
    standing = safe.any((1, 2))
    return tt.MDP(transitions, standing / standing.sum(), HORIZON, safe[..., 0]), group[:, 0, 0]


def gap(task: tt.Task, episodes: int, groups: np.ndarray | None) -> float:
    learner = tt.MBTAIL(episodes=episodes, solver=tt.solvers.RegretMatching(iterations=50))
    fit = tt.fit(task, task.demonstrate(DEMONSTRATIONS), learner, groups=groups)
    return float(np.mean([run["value_gap"] for run in fit.runs]))


print(f"The least budget for a gap of {WANTED_GAP} with the map, and the gaps at that budget:")
print("states  episodes  with map  without")
for copies in 2, 20, 200:
    mdp, groups = cliff(copies)
    task = tt.make_task(mdp, seeds=range(10))
    for episodes in BUDGETS:
        if (grouped := gap(task, episodes, groups)) <= WANTED_GAP:
            break
    print(f"{mdp.states:6}  {episodes:8}  {grouped:8.2f}  {gap(task, episodes, None):7.2f}")
