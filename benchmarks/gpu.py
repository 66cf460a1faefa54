#!/usr/bin/env python3
"""A GPU beside the same machine's CPU, by the clock: the GPU table of docs/benchmarks.md."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import torch
from harness import header, in_new_process, parts, row

import tail_torch as tt
from tail_torch.cli.process import tune_process

JOBS = (
    "algo=mbtail env=reset_cliff seeds=1000",
    "algo=tail env=reset_cliff seeds=1000",
    "algo=tail_plus env=gridworld seeds=1000",
    "algo=tail solver=regret_matching env=garnet seeds=1000",
    "algo=tail_plus env=gridworld env.size=224 env.horizon=100 demos.count=100",
    "algo=mbtail env=reset_cliff",
)


def measure(overrides: str, device: str) -> tuple[float, float, list[float]]:
    """Seconds from `make_task` to the scores, the GPU's peak GB, and each seed's value gap."""
    config, environment, algorithm = parts(overrides)
    tune_process()
    torch.set_num_threads(1)
    start = time.perf_counter()
    task = tt.make_task(environment, range(config.seeds), device)
    runs = tt.fit(task, task.demonstrate(config.demos.count), algorithm).runs
    seconds = time.perf_counter() - start
    return seconds, torch.cuda.max_memory_allocated() / 1e9, [run["value_gap"] for run in runs]


def compare() -> None:
    print(f"{in_new_process(torch.cuda.get_device_name)}, PyTorch {torch.__version__}")
    on_gpu = [in_new_process(measure, job, "cuda") for job in JOBS]
    header("settings", "CPU s", "GPU s", "times faster", "GPU GB", "largest difference in a gap")
    with ThreadPoolExecutor(max((os.cpu_count() or 1) // 2, 1)) as pool:  # A core for each job.
        on_cpu = pool.map(lambda job: in_new_process(measure, job, "cpu"), JOBS)
        for job, (gpu, peak, gaps), (cpu, _, expected) in zip(JOBS, on_gpu, on_cpu, strict=True):
            difference = max(abs(gap - other) for gap, other in zip(gaps, expected, strict=True))
            row(f"`{job}`", cpu, gpu, cpu / gpu, peak, difference)


if __name__ == "__main__":
    compare()
