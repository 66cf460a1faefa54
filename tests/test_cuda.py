"""On a GPU: the CPU's results, through both interfaces, and no waiting inside a loop over steps."""

import json
import warnings
from pathlib import Path

import pytest
import torch
from problems import ALGORITHMS, Random, assert_close

import tail_torch as tt
from tail_torch import cli
from tail_torch.runs.logger import RunMonitor

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)

LOG = Path(__file__).parents[1] / "examples/own_csv/maintenance.csv"
GRID = "env=gridworld env.size=7 env.horizon=12 demos.count=5 seeds=2"
CART_POLE = "env=gym env.id=CartPole-v1 env.horizon=30 demos.count=2"
PENDULUM = "env=gym env.id=Pendulum-v1 env.horizon=30 demos.count=2"


def learned(algorithm, device, groups=None, dtype=torch.float64):
    task, _ = Random(per_step=True).build([0, 1], device=device, dtype=dtype)
    return tt.fit(task, task.demonstrate(6), algorithm, groups=groups)


def figures(finished):
    return [pytest.approx(run, abs=1e-6) for run in finished.result["runs"]]


@pytest.mark.parametrize("groups", [None, [3, 2, 1, 0]])
@every_algorithm
def test_a_learner_agrees_with_the_cpu(storage, algorithm, groups):
    on_gpu, on_cpu = (learned(algorithm, device, groups) for device in ("cuda", "cpu"))
    assert on_gpu.runs[1] == pytest.approx(on_cpu.runs[1], abs=1e-6)
    assert_close(on_gpu.policy.probabilities, on_cpu.policy.probabilities, atol=1e-6)


@pytest.mark.parametrize("name", ["tail", "mce_irl"])
def test_float32_agrees_with_the_cpu(storage, name):
    on_gpu = learned(ALGORITHMS[name], "cuda", dtype=torch.float32).runs[1]
    assert on_gpu["value"] == pytest.approx(learned(ALGORITHMS[name], "cpu").runs[1]["value"], 1e-3)


@pytest.mark.parametrize(
    "job",
    [
        f"{GRID} export=true demos.save=true demos.noise=0.1",
        f"{GRID} algo=mbtail_plus algo.episodes=20",
        f"{GRID} algo=mbtail algo.episodes=20 algo.iterations=20",
        f"{GRID} algo=tail solver=gradient reward=mlp policy=linear algo.iterations=5",
        f"demos.path={LOG} export=true",
        "env=gym env.id=FrozenLake-v1 env.horizon=15 demos.count=5",
        "env=reset_cliff env.drift=1 algo=tail solver=regret_matching algo.iterations=20",
    ],
    ids=["files", "mbtail_plus", "mbtail", "networks", "log", "ended episodes", "per step"],
)
def test_the_commands_agree_with_the_cpu(train, job):
    on_gpu, on_cpu = train(f"{job} device=cuda"), train(job, "cpu")
    assert on_gpu.result["runs"] == figures(on_cpu)
    assert_close(on_gpu.policy, on_cpu.policy, atol=1e-6)


@pytest.mark.parametrize(
    "job",
    [
        f"algo=neural_bc algo.iterations=20 {PENDULUM}",
        f"algo=neural_ail algo.steps=300 algo.updates=4 {CART_POLE}",
        f"algo=neural_tail algo.steps=300 algo.updates=4 {PENDULUM}",
    ],
    ids=["neural_bc", "neural_ail", "neural_tail"],
)
def test_a_neural_learner_agrees_with_the_cpu(train, command, monkeypatch, job):
    (on_gpu,), (on_cpu,) = (train(f"{job} device={d}", d).result["runs"] for d in ("cuda", "cpu"))
    assert on_gpu["value"] == pytest.approx(on_cpu["value"], rel=0.02)
    evaluated = command(cli.evaluate, "cuda", "--json")
    assert json.loads(evaluated.out)[0]["value"] == pytest.approx(on_gpu["value"], rel=1e-3)


@pytest.mark.parametrize(
    "job",
    [
        f"{GRID} algo=mbtail algo.episodes=20 algo.iterations=20",
        f"{GRID} algo=tail solver=gradient algo.iterations=20",
        f"{GRID} algo=tail solver=regret_matching algo.iterations=20",
        f"{GRID} algo=oal algo.episodes=20",
        f"{GRID} algo=mce_irl algo.iterations=20",
        f"{GRID} algo=fem algo.iterations=20",
        f"algo=neural_ail algo.steps=300 algo.updates=4 {CART_POLE}",
    ],
    ids=["mbtail", "gradient", "regret_matching", "oal", "mce_irl", "fem", "neural_ail"],
)
def test_a_run_goes_on_from_its_checkpoint(train, monkeypatch, job):
    original, job = RunMonitor.loop, f"{job} device=cuda checkpoint_seconds=0"

    def interrupted(monitor, name, total, /, **state):
        for index in original(monitor, name, total, **state):
            if index == total // 2 > 0:
                raise KeyboardInterrupt
            yield index

    with monkeypatch.context() as patch:
        patch.setattr(RunMonitor, "loop", interrupted)
        stopped = train(job)
    assert stopped.code == 130 and list(stopped.folder.glob("checkpoints/*"))
    assert train(job).result["runs"] == figures(train(job, "whole"))


@pytest.mark.parametrize("name", ["tail", "tail-gradient", "tail-regret_matching", "mbtail", "oal"])
def test_more_steps_bring_no_more_waiting(storage, name):
    counts = []
    for horizon in 3, 3, 9:  # The first run also starts CUDA's libraries.
        task, _ = Random(horizon, states=9, absorbing=True).build([0], device="cuda")
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                tt.fit(task, task.demonstrate(4), ALGORITHMS[name])
            finally:
                torch.cuda.set_sync_debug_mode("default")
        counts.append(sum("synchronizing" in str(warning.message) for warning in caught))
    assert 0 < counts[2] <= counts[1]


def test_work_that_the_gpu_cannot_hold_is_refused(train):
    seeds = torch.cuda.mem_get_info()[1] // (100 * 2500 * 4 * 8)  # One table would fill it.
    refused = train(f"env=gridworld env.size=50 env.horizon=100 seeds={seeds} device=cuda")
    refused.assert_refused("GB is free on the GPU")
