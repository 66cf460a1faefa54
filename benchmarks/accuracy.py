#!/usr/bin/env python3
"""Print the tables of docs/algorithms/README.md: the published algorithms' gaps, by train.py."""

from statistics import fmean

from harness import Measured, header, row, run_sections, train, with_error

LAKE = "env=gym env.id=FrozenLake8x8-v1 env.horizon=100"
SLIPPERY = "env=gym env.id=CliffWalkingSlippery-v1 env.horizon=60"
CLIFF_WORLD = "env=gym env.id=seals/CliffWorld15x6-v0"
TASKS = {
    "`reset_cliff`": "env=reset_cliff",
    "`reset_cliff env.drift=0.1`": "env=reset_cliff env.drift=0.1",
    "`reset_cliff env.drift=1`": "env=reset_cliff env.drift=1",
    "`standard_imitation`": "env=standard_imitation",
    "`three_state`": "env=three_state",
    "`garnet`": "env=garnet",
    "FrozenLake 8x8, H=100, m=20": f"{LAKE} demos.count=20",
    "FrozenLake 8x8, H=100, m=3": f"{LAKE} demos.count=3",
    "slippery CliffWalking, H=60, m=3": f"{SLIPPERY} demos.count=3",
    "seals CliffWorld15x6, m=10": f"{CLIFF_WORLD} demos.count=10",
    "seals CliffWorld15x6, m=100": f"{CLIFF_WORLD} demos.count=100",
    "seals Random, m=10": "env=gym env.id=seals/Random-v0 demos.count=10",
}
LEARNERS = "bc", "bc algo.share_steps=auto", "mce_irl", "tail"
EXPLORERS = "mbtail algo.bonus=theory", "mbtail", "oal"
OFFLINE = "bc", "fem algo.transitions=demos", "gtal algo.transitions=demos"
EPISODES = 100, 500, 1000, 2000


def measure(algo: str, task: str) -> Measured:
    return train(f"algo={algo} {task} seeds=20 checkpoint_seconds=null")


def known() -> None:
    """Value gaps with known transitions; on three_state, their absolute values."""
    header("Task", *(f"`{algo}`" for algo in LEARNERS))
    for name, task in TASKS.items():
        columns = (measure(algo, task).column("value_gap") for algo in LEARNERS)
        size = abs if task == "env=three_state" else float
        row(name, *(with_error([size(round(gap, 12)) for gap in gaps]) for gaps in columns))


def unknown() -> None:
    """Value gaps on the cliff, by the number of episodes that a learner may play."""
    header("Episodes", *EPISODES)
    for drift in ("", " env.drift=1"):
        for algo in EXPLORERS:
            runs = [measure(algo, f"env=reset_cliff{drift} algo.episodes={n}") for n in EPISODES]
            for key in ("mixture_gap", "value_gap"):
                if runs[0].column(key)[0] is not None:
                    row(f"`{algo}{drift}`, {key}", *(with_error(own.column(key)) for own in runs))
    header("Without episodes", "Value gap")
    for algo in OFFLINE:
        row(f"`{algo}`", with_error(measure(algo, "env=reset_cliff").column("value_gap")))


def certificate() -> None:
    """For one estimate, how far TAIL's distance is above the linear program's."""
    header("Task", "Solver", "Least distance", "Excess", "Duality gap", "Seeds within it")
    for task in ("reset_cliff", "standard_imitation", "three_state"):
        least = measure("tail solver=linear_program", f"env={task}").column("estimate_distance")
        for solver in ("best_response", "regret_matching"):
            solved = measure(f"tail solver={solver}", f"env={task}")
            distances, bounds = solved.column("estimate_distance"), solved.column("duality_gap")
            excess = [own - best for own, best in zip(distances, least, strict=True)]
            within = sum(-1e-6 <= own <= b + 1e-6 for own, b in zip(excess, bounds, strict=True))
            means = (round(fmean(column), 9) + 0.0 for column in (least, excess, bounds))
            row(f"`{task}`", f"`{solver}`", *means, f"{within} of {len(least)}")


if __name__ == "__main__":
    run_sections(__doc__, [known, unknown, certificate])
