#!/usr/bin/env python3
"""Steps and CPU time to a score, beside `imitation`'s GAIL: the peer's table of docs/neural.md.

`imitation` needs an old Gymnasium, so it gets a virtual environment in outputs/peer, and both sides
play MuJoCo's v4. Curves are kept in benchmarks/results/peer; only the missing ones are run.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np
import torch
from harness import TRAIN, header, row

import tail_torch as tt
from tail_torch import neural
from tail_torch.cli.process import tune_process
from tail_torch.monitor import Monitor
from tail_torch.neural.demonstrations import Recordings
from tail_torch.neural.evaluation import Agent

HERE, WORK = Path(__file__).parent, TRAIN.with_name("outputs") / "peer"
PEER, PACKAGES = "imitation", ["imitation==1.0.1", "mujoco", "imageio"]
OURS = {"neural_tail": neural.NeuralTAIL, "neural_mbtail": neural.NeuralMBTAIL}
POINTS, EPISODES, SCORE, FIRST_SEED = 10, 2, 0.9, 200
Curve = list[tuple[int, float, float]]
"""Steps, CPU seconds with the evaluations, and the return."""


@dataclass(frozen=True)
class Case:
    id: str
    expert: str
    count: int
    stride: int
    steps: int
    seeds: int

    def task(self, seed: int) -> Any:
        task = tt.make_task(tt.envs.Gym(self.id), [seed])
        expert = Agent.of_function(neural.EXPERTS[self.expert])
        return replace(task, expert=expert, episodes=10 * EPISODES, points=POINTS)

    def demonstrations(self, seed: int) -> Any:
        make = partial(gymnasium.make, self.id)
        return neural.record(make, neural.EXPERTS[self.expert], self.count, seed)


CASES = {
    "Pendulum": Case("Pendulum-v1", "Pendulum-v1", count=10, stride=1, steps=10_000, seeds=2),
    "Hopper": Case("Hopper-v4", "Hopper-v5", count=1, stride=20, steps=30_000, seeds=1),
}


class Stopwatch(Monitor):
    def __init__(self) -> None:
        self.curve: Curve = []
        self._start = time.process_time()

    def due(self, done: int, total: int) -> bool:
        return done == total

    def scalars(self, step: int, values: Mapping[str, Any]) -> None:
        if "evaluation/value" in values:
            seconds = time.process_time() - self._start
            self.curve.append((step, seconds, float(values["evaluation/value"])))


def ours(case: Case, learner: str, seed: int) -> Curve:
    task, demos = case.task(seed), Recordings([case.demonstrations(seed)])
    watch = Stopwatch()
    tt.fit(task, demos.thinned(stride=case.stride), OURS[learner](steps=case.steps), monitor=watch)
    return watch.curve


def peer(case: Case, seed: int) -> Curve:
    python, ready = WORK / "venv/bin/python", WORK / "installed"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / "venv"], check=True)
        pins = TRAIN.with_name("constraints.txt").read_text().split()
        torch_pin = next(pin for pin in pins if pin.startswith("torch=="))
        subprocess.run([python, "-m", "pip", "install", "-q", torch_pin, *PACKAGES], check=True)
        ready.touch()
    log, file = case.demonstrations(seed), WORK / f"{case.id}-{seed}.npz"
    ends = log.lengths.cumsum()
    successors = np.roll(log.states, -1, 0)
    successors[ends - 1] = log.final_states
    kept = np.concatenate(  # As `demos.stride` does: counted back from each episode's last step.
        [np.arange(end - size, end)[:: -case.stride] for end, size in zip(ends, log.lengths)]  # noqa: B905
    )
    steps = {"obs": log.states, "acts": log.actions, "next_obs": successors}
    np.savez(file, **{name: steps[name][kept] for name in steps}, dones=np.zeros(len(kept), bool))
    arguments = json.dumps([case.id, str(file), seed, case.steps, POINTS, EPISODES])
    with (WORK / "log.txt").open("w") as progress:
        printed = subprocess.check_output(
            [python, HERE / "peer_gail.py", arguments], stderr=progress
        )
    return json.loads(printed.splitlines()[-1])


def measure(case: Case, learner: str) -> list[list[list[float]]]:
    """Each seed's curve, with its returns scaled to 0 for chance and 1 for the expert."""
    curves = []
    for seed in range(FIRST_SEED, FIRST_SEED + case.seeds):
        task = case.task(seed)
        (run,) = tt.fit(task, task.demonstrate(1), neural.NeuralBC(iterations=1)).runs
        floor, span = run["random_value"], run["expert_value"] - run["random_value"]
        curve = peer(case, seed) if learner == PEER else ours(case, learner, seed)
        curves.append([[step, seconds, (value - floor) / span] for step, seconds, value in curve])
    return curves


def main() -> None:
    learners, parser = [PEER, *OURS], argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--learners", nargs="+", choices=learners, default=learners[:2])
    arguments = parser.parse_args()
    tune_process()
    torch.set_num_threads(1)
    header("task", "learner", f"steps to {SCORE}", "CPU s to it", "final score", "CPU s in all")
    for name in arguments.tasks:
        for learner in arguments.learners:
            file = HERE / "results/peer" / f"{name}-{learner}.json"
            if not file.exists():
                file.parent.mkdir(exist_ok=True)
                file.write_text(json.dumps(measure(CASES[name], learner)) + "\n")
            seeds = zip(*json.loads(file.read_text()), strict=True)
            mean = [list(map(fmean, zip(*points, strict=True))) for points in seeds]
            first = next((point for point in mean if point[2] >= SCORE), None)
            reached = [round(figure) for figure in first[:2]] if first else ["never", ""]
            row(name, learner, *reached, mean[-1][2], round(mean[-1][1]))


if __name__ == "__main__":
    main()
