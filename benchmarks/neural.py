#!/usr/bin/env python3
"""Print the tables of docs/neural.md, by train.py: `targets`, `poor` or `comparison`.

Finished runs are kept in --folder and not repeated, so the tables share runs and can be resumed.
Empty it after a change to the code.
"""

import argparse
import hashlib
import json
import statistics
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from harness import TRAIN, header, process, row

from tail_torch.io.demonstrations import write_episodes
from tail_torch.neural import mean_return, record

ROOT = Path(__file__).parents[1]
PENDULUM, CART_POLE = "env.id=Pendulum-v1", "env.id=CartPole-v1"
ACROBOT = "env.id=Acrobot-v1 demos.stride=10"
TASKS = {  # Each one's settings, and its budget of steps.
    "pendulum": (f"{PENDULUM} demos.stride=20", 7500),
    "pendulum_whole": (PENDULUM, 7500),
    "cart_pole": (f"{CART_POLE} demos.length=20", 11_000),
    "acrobot": (ACROBOT, 30_000),
    "acrobot_preset": (f"{ACROBOT} +preset=acrobot", 30_000),
    "inverted_pendulum": ("env.id=InvertedPendulum-v5 demos.length=20", 7500),
}
LEARNERS = {
    "neural_bc": "algo=neural_bc",
    "neural_ail": "algo=neural_ail",
    "neural_tail": "algo=neural_tail",
    "flag_only": "algo=neural_ail algo.anchor=0 reward._target_=tail_torch.neural.Blind",
}
TARGETS = "pendulum", "pendulum_whole", "cart_pole", "acrobot", "acrobot_preset"
COMPARED = "pendulum", "cart_pole", "acrobot", "inverted_pendulum"
COMPARISON_STEPS = 7500


def measure(learner: str, task: str, steps: int, seeds: range, folder: Path) -> list[dict]:
    """Each seed's row of result.json, with its share of its process's CPU `seconds`."""
    budget = "" if learner == "neural_bc" else f"algo.steps={steps}"
    overrides = f"{LEARNERS[learner]} env=gym {task} {budget}".split()
    folder /= hashlib.sha256(" ".join(overrides).encode()).hexdigest()[:12]
    files = {seed: folder / f"seed-{seed}.json" for seed in seeds}
    if missing := [seed for seed in seeds if not files[seed].exists()]:
        overrides += [f"seed={missing[0]}", f"seeds={missing[-1] + 1 - missing[0]}"]
        seconds = process(TRAIN, *overrides, f"hydra.run.dir={folder}/run").seconds
        runs = json.loads((folder / "run/result.json").read_text())["runs"]
        for run in runs:
            files[run["seed"]].write_text(json.dumps(run | {"seconds": seconds / len(runs)}))
    return [json.loads(file.read_text()) for file in files.values()]


def mean_and_error(runs: list[dict], key: str = "normalised_value", digits: int = 2) -> str:
    values = [run[key] for run in runs]
    error = statistics.stdev(values) / len(values) ** 0.5 if len(values) > 1 else float("nan")
    return f"{statistics.mean(values):.{digits}f} ± {error:.{digits}f}"


def targets(seeds: range, arguments: argparse.Namespace) -> None:
    """Each seed has a process of its own, so that its time is what a user would wait."""
    header("task", "steps", "`neural_tail`", "by seed", "most CPU s")
    for name in arguments.tasks or TARGETS:
        task, steps = TASKS[name]
        one = partial(measure, "neural_tail", f"{task} demos.count=1", steps)
        runs = [one(range(seed, seed + 1), arguments.folder)[0] for seed in seeds]
        each = ", ".join(f"{run['normalised_value']:.2f}" for run in runs)
        slowest = max(run["seconds"] for run in runs)
        row(name, runs[0]["steps"], mean_and_error(runs), each, f"{slowest:.0f}")


def comparison(seeds: range, arguments: argparse.Namespace) -> None:
    header("task", "demonstrations", *LEARNERS)
    for name in arguments.tasks or COMPARED:
        for count in arguments.counts:
            cell = f"{TASKS[name][0]} demos.count={count}", COMPARISON_STEPS, seeds
            # All that the control takes from demonstrations is how often they end, so once will do.
            learners = [learner for learner in LEARNERS if learner != "flag_only" or count == 1]
            runs = [measure(learner, *cell, arguments.folder) for learner in learners]
            row(name, count, *map(mean_and_error, runs), *[""] * (len(LEARNERS) - len(runs)))


def leaning(observations: np.ndarray) -> np.ndarray:
    """A poor CartPole expert: it pushes to where the pole leans, and so swings it over."""
    return (observations[:, 2] > 0).astype(np.int64)


def poor(seeds: range, arguments: argparse.Namespace) -> None:
    """The poor expert is deterministic: the greedy form of a noisy one is a better expert."""
    make = partial(gymnasium.make, "CartPole-v1")
    write_episodes(arguments.folder / "poor.csv", record(make, leaning, count=10, seed=100))
    task = f"{CART_POLE} demos.path={arguments.folder}/poor.csv"
    returns = {"the expert": [{"value": mean_return(make, leaning, seed)} for seed in seeds]}
    for learner in "neural_ail", "neural_tail":
        returns[learner] = measure(learner, task, 11_000, seeds, arguments.folder)
    header("actor", "return", "by seed")
    for name, runs in returns.items():
        each = ", ".join(f"{run['value']:.1f}" for run in runs)
        row(name, mean_and_error(runs, "value", 1), each)


def main() -> None:
    tables = {table.__name__: table for table in (targets, poor, comparison)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--tasks", nargs="+", choices=TASKS)
    parser.add_argument("--counts", nargs="+", type=int, default=[1, 5, 20])
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=ROOT / "outputs/neural-benchmark")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.seeds)
    tables[arguments.table](seeds, arguments)


if __name__ == "__main__":
    main()
