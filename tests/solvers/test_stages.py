"""Regret matching drops the seeds that have stopped, and no result may show it."""

import pytest
import torch
from problems import Random, assert_close

import tail_torch as tt
from tail_torch.game import Game
from tail_torch.monitor import Monitor
from tail_torch.solvers import RegretMatching

SEEDS = range(8)
SOLVER = RegretMatching(tolerance=3e-4)


@pytest.fixture
def widths(monkeypatch):
    """The number of seeds that each round was played for."""
    seen, original = [], Game.objective

    def objective(game, reward, occupancy):
        seen.append(len(reward))
        return original(game, reward, occupancy)

    monkeypatch.setattr(Game, "objective", objective)
    return seen


def fit(algorithm, seeds, per_step=False, **how):
    task, _ = Random(4, 6, 3, per_step, absorbing=True).build(seeds)
    return tt.fit(task, task.demonstrate(6, noise=0.2), algorithm, **how)


@pytest.mark.parametrize("per_step", [False, True])
@pytest.mark.parametrize(
    "algorithm",
    [
        tt.TAIL(solver=SOLVER),
        tt.TAILPlus(solver=SOLVER, margin=0),
        tt.MBTAIL(solver=SOLVER, episodes=6),  # So few leave uniform rows in the model.
    ],
    ids=["tail", "anchored", "mbtail"],
)
def test_each_seed_ends_as_it_would_alone(storage, widths, algorithm, per_step):
    batch = fit(algorithm, SEEDS, per_step)
    assert len(set(widths)) > 1
    assert sum(widths) < 2 * sum(run["iterations"] for run in batch.runs)
    # Older versions round a batch otherwise, and the rule amplifies that within its tolerance.
    figures, chances = (1e-6, 1e-5) if torch.__version__ >= "2.13" else (1e-4, 1e-4)
    for seed in SEEDS:
        alone = fit(algorithm, [seed], per_step)
        assert alone.runs[0] == pytest.approx(batch.runs[seed], abs=figures)
        assert_close(alone.policy.probabilities[0], batch.policy.probabilities[seed], atol=chances)


class Watching(Monitor):
    def __init__(self):
        self.gaps = {}

    def due(self, done, total):
        return True

    def scalars(self, step, values):
        if "game/duality_gap" in values:
            self.gaps[step] = values["game/duality_gap"].clone()


def test_reports_cover_the_whole_batch_and_count_on(widths):
    monitor = Watching()
    runs = fit(tt.TAIL(solver=SOLVER), SEEDS, monitor=monitor).runs
    assert widths[-1] < len(SEEDS) and list(monitor.gaps) == list(range(1, len(widths) + 1))
    gaps = torch.stack(list(monitor.gaps.values()))
    for run, own in zip(runs, gaps.T.tolist(), strict=True):
        assert set(own[run["iterations"] - 1 :]) == {run["duality_gap"]}
        assert own[0] > run["duality_gap"]
