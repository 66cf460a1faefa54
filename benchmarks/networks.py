#!/usr/bin/env python3
"""Print the table of docs/networks.md: networks against tables on the gridworld, by train.py."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

TRAIN = Path(__file__).parents[1] / "train.py"
TASK = "env=gridworld demos.count=5 checkpoint_seconds=null"
TABLES = "algo=tail"
GRADIENT = f"{TABLES} solver=gradient"
NETWORKS = f"{GRADIENT} reward=mlp policy=mlp"
ENSEMBLE = "algo.estimator._target_=tail_torch.ensemble.Ensemble"
ROWS = {
    "tables": TABLES,
    "networks": NETWORKS,
    "tail_plus": "algo=tail_plus",
    "gradient": GRADIENT,
    "reward": f"{GRADIENT} reward=mlp",
    "policy": f"{GRADIENT} policy=mlp",
    "ensemble": f"{TABLES} {ENSEMBLE}",
    "no_guesses": f"{NETWORKS} {ENSEMBLE} +algo.estimator.agreement=1",
}


def measure(overrides: str) -> tuple[list[dict], float]:
    """The runs of result.json, and the CPU seconds of the whole process."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, TRAIN, *overrides.split(), f"hydra.run.dir={folder}"]
        before = os.times()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        after = os.times()
        runs = json.loads(Path(folder, "result.json").read_text())["runs"]
    return runs, sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    print("| settings | value gap | by seed | duality gap | CPU s |\n|---|---|---|---|---|")
    gaps = {}
    for row in arguments.rows:
        runs, seconds = measure(f"{ROWS[row]} {TASK} seed={arguments.seed} seeds={arguments.seeds}")
        gaps[row] = statistics.mean(run["value_gap"] for run in runs)
        each = ", ".join(f"{run['value_gap']:.2f}" for run in runs)
        duality = [run["duality_gap"] for run in runs]
        certificate = "none" if None in duality else f"{statistics.mean(duality):.2f}"
        print(f"| `{ROWS[row]}` | {gaps[row]:.2f} | {each} | {certificate} | {seconds:.0f} |")
    if {"tables", "networks"} <= gaps.keys():
        print(f"\nNetworks have {gaps['networks'] / gaps['tables']:.2f} of the tables' gap.")


if __name__ == "__main__":
    main()
