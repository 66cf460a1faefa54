#!/usr/bin/env python3
"""CPU time, in yardstick units, and peak memory of everything: the tables of docs/benchmarks.md."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median

from harness import (
    TRAIN,
    Measured,
    call,
    header,
    in_new_process,
    process,
    row,
    run_sections,
    train,
)
from yardstick import yardstick

MAIN = "algo=mbtail env=reset_cliff"
CLIFF_WORLD = "env=gym env.id=seals/CliffWorld100x20-v0 demos.count=100"
GAMES = {
    "FrozenLake 8x8, m=20": "env=gym env.id=FrozenLake8x8-v1 env.horizon=100 demos.count=20",
    "garnet, m=50": "env=garnet demos.count=50",
}
INPUTS = {
    "H=1 S=5 m=1": "env=garnet env.horizon=1 env.states=5 demos.count=1",
    "H=1000": "env=garnet env.horizon=1000 env.states=30",
    "S=50,000": "env=garnet env.states=50000 env.horizon=10 demos.count=50",
    "A=100": "env=garnet env.actions=100 env.states=300 env.horizon=20",
    "m=100,000": "env=garnet env.horizon=25 demos.count=100000",
    "200 seeds": "env=garnet env.states=40 env.horizon=15 seeds=200",
    "dense": "env=garnet env.states=400 env.successors=400 env.horizon=25",
    "per step": "env=reset_cliff env.drift=0.5 env.states=150 env.horizon=40",
    "float32": "env=gridworld env.size=40 env.horizon=50 dtype=float32",
}
ROUNDS, EPISODES = "algo.iterations=20", "algo.episodes=20"
LEARNERS = {
    "tail_plus": "algo=tail_plus",
    "mbtail_plus": f"algo=mbtail_plus {EPISODES}",
    "tail": f"algo=tail {ROUNDS}",
    "tail, regret_matching": f"algo=tail solver=regret_matching {ROUNDS}",
    "tail, gradient": f"algo=tail solver=gradient {ROUNDS}",
    "mbtail": f"algo=mbtail {ROUNDS} {EPISODES}",
    "vail": f"algo=vail {ROUNDS}",
    "fem": f"algo=fem {ROUNDS}",
    "gtal": f"algo=gtal {ROUNDS}",
    "oal": f"algo=oal {EPISODES}",
    "mce_irl": f"algo=mce_irl {ROUNDS}",
    "bc": "algo=bc",
    "mimic_md": "algo=mimic_md",
}
TOO_LARGE_FOR_HIGHS = "H=1000", "S=50,000", "A=100", "dense", "float32"
GROWTH = {"env.horizon": 30, "env.states": 1000, "demos.count": 5000, "seeds": 2}


def in_units(measure: Callable[[], Measured]) -> tuple[float, Measured]:
    before, measured = yardstick(), measure()
    return 2 * measured.seconds / (before + yardstick()), measured


def extra_units(overrides: str, few: int, many: int) -> float:
    """The units that one more iteration of `train.py` takes: the median of three differences."""

    def units(count: int) -> float:
        return in_units(lambda: train(f"{overrides} algo.iterations={count}"))[0]

    return median(units(many) - units(few) for _ in range(3)) / (many - few)


def runs() -> None:
    """Whole runs of train.py."""
    header("settings", "units", "CPU s", "GB", "value gap")
    for overrides in (
        f"{MAIN} seeds=20",
        MAIN,
        f"{MAIN} seeds=1000",
        "algo=mbtail env=gym env.id=FrozenLake8x8-v1",
        "algo=tail env=reset_cliff env.horizon=1000 demos.count=5000 seeds=20",
        "algo=oal seeds=20",
        CLIFF_WORLD,
        "env=gridworld env.size=224 env.horizon=100 demos.count=100",
    ):
        units, run = in_units(lambda overrides=overrides: train(overrides))
        row(f"`{overrides}`", units, run.seconds, run.gigabytes, fmean(run.column("value_gap")))


def iterations() -> None:
    """What one more iteration of train.py takes."""
    header("an iteration of", "units")
    row("Algorithm 1, for each of 20 seeds", extra_units("algo=tail seeds=20", 500, 5500) / 20)
    row("mce_irl on CliffWorld100x20", extra_units(f"algo=mce_irl {CLIFF_WORLD}", 20, 220))


def solvers() -> None:
    """Solving TAIL's game to a duality gap of 0.001 H, and exactly by HiGHS; medians of 5 seeds."""
    header("game", "solver", "iterations", "units")
    for name, game in GAMES.items():
        for solver in (
            "regret_matching algo.tolerance=1e-3",
            "best_response algo.tolerance=1e-3 algo.iterations=10000",
            "linear_program solver.method=highs-ds",
            "linear_program solver.method=highs-ipm",
        ):
            settings = [f"algo=tail solver={solver} {game} seed={seed}" for seed in range(5)]
            units, fits = zip(*(in_units(lambda s=s: call(s)) for s in settings), strict=True)
            rounds = median(fit.runs[0].get("iterations", 0) for fit in fits)
            row(name, f"`{solver}`", rounds or "", median(units))


def wide() -> None:
    """Units through train.py / through Python (and GB), for 20 iterations and 20 episodes."""
    header("", *INPUTS)
    for learner, settings in LEARNERS.items():
        unit, cells = yardstick(), []
        for name, given in INPUTS.items():
            if learner == "mimic_md" and name in TOO_LARGE_FOR_HIGHS:
                cells.append("")
                continue
            whole, inner = train(f"{settings} {given}"), call(f"{settings} {given}")
            units = f"{whole.seconds / unit:.1f} / {inner.seconds / unit:.2f}"
            cells.append(f"{units} ({whole.gigabytes:.1f})")
        row(learner, *cells)


def scaling() -> None:
    """Time / memory through Python when one size of a garnet grows tenfold."""
    header("", *(f"{key} {size} → {10 * size}" for key, size in GROWTH.items()))
    for learner in "tail_plus", "mbtail_plus", "tail", "tail, regret_matching", "mbtail":

        def measure(sizes: dict[str, int], learner: str = learner) -> Measured:
            settings = " ".join(f"{key}={size}" for key, size in sizes.items())
            return call(f"{LEARNERS[learner]} env=garnet {settings}")

        small = min((measure(GROWTH) for _ in range(2)), key=lambda run: run.seconds)
        grown = (measure(GROWTH | {key: 10 * size}) for key, size in GROWTH.items())
        row(
            learner,
            *(
                f"{run.seconds / small.seconds:.1f}× / {run.gigabytes / small.gigabytes:.1f}×"
                for run in grown
            ),
        )
    header("to the default tolerance", "seeds 20 → 200")
    for given in "env=garnet", "env=gridworld env.size=7 demos.count=5", "env=reset_cliff":
        few, many = (call(f"algo=tail solver=regret_matching {given} seeds={n}") for n in (20, 200))
        row(f"`{given}`", f"{many.seconds / few.seconds:.1f}×")


def floors() -> None:
    """Each recursion's time over its floor: the longer of its arithmetic and its memory traffic."""
    import floors

    in_new_process(floors.compare)


def commands() -> None:
    """Start-up, the learners with networks, and the report."""
    header("work", "units", "GB")

    def show(name: str, measure: Callable[[], Measured]) -> None:
        units, measured = in_units(measure)
        row(name, units, measured.gigabytes)

    show("`import torch`", lambda: process("-c", "import torch"))
    show("`import tail_torch`", lambda: process("-c", "import tail_torch"))
    for overrides in (
        "algo=bc",
        "algo=tail solver=gradient reward=mlp policy=mlp env=gridworld algo.iterations=100",
        "algo=neural_bc env=gym env.id=Pendulum-v1 demos.count=1",
        "algo=neural_ail env=gym env.id=Pendulum-v1 demos.count=1 algo.steps=2000",
        "algo=neural_tail env=gym env.id=Pendulum-v1 demos.count=1 algo.steps=2000",
    ):
        show(f"`{overrides}`", lambda overrides=overrides: train(overrides))
    with tempfile.TemporaryDirectory() as folder:
        sweep = "algo=bc,vail", "env.horizon=2,3,4", "seeds=200", f"hydra.sweep.dir={folder}"
        process(TRAIN, "--multirun", *sweep)
        show(
            "`tail-report`, 6 jobs of 200 seeds", lambda: process("-m", "tail_torch.report", folder)
        )


def readers() -> None:
    """Loading logs, as readers.py does."""
    sys.stdout.flush()
    subprocess.run([sys.executable, Path(__file__).with_name("readers.py")], check=True)


if __name__ == "__main__":
    run_sections(__doc__, [runs, iterations, solvers, floors, scaling, wide, commands, readers])
