#!/usr/bin/env python3
"""Print the table of docs/networks.md: networks against tables on the gridworld, by train.py."""

import argparse
import statistics

from harness import train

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    print("| settings | value gap | by seed | duality gap | CPU s |\n|---|---|---|---|---|")
    gaps = {}
    for row in arguments.rows:
        measured = train(f"{ROWS[row]} {TASK} seed={arguments.seed} seeds={arguments.seeds}")
        runs, seconds = measured.runs, measured.seconds
        gaps[row] = statistics.mean(run["value_gap"] for run in runs)
        each = ", ".join(f"{run['value_gap']:.2f}" for run in runs)
        duality = [run["duality_gap"] for run in runs]
        certificate = "none" if None in duality else f"{statistics.mean(duality):.2f}"
        print(f"| `{ROWS[row]}` | {gaps[row]:.2f} | {each} | {certificate} | {seconds:.0f} |")
    if {"tables", "networks"} <= gaps.keys():
        print(f"\nNetworks have {gaps['networks'] / gaps['tables']:.2f} of the tables' gap.")


if __name__ == "__main__":
    main()
