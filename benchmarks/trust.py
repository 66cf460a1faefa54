"""The figures of trust and the intervals, against the truth of tasks that are known."""

import numpy as np
from harness import header, row, run_sections

import tail_torch as tt
from tail_torch.report.statistics import mean_interval, slope_interval
from tail_torch.tabular.planning import occupancy
from tail_torch.tabular.task import TabularTask

LOGS = {
    "Taxi, H = 25": (tt.envs.Gym("Taxi-v4", horizon=25), [10, 30, 100]),
    "Taxi, H = 200": (tt.envs.Gym("Taxi-v4"), [30]),
    "FrozenLake 8×8, H = 100": (tt.envs.Gym("FrozenLake8x8-v1", horizon=100), [3, 10]),
    "Garnet, S = 200, H = 10": (tt.envs.Garnet(states=200, horizon=10), [5, 30]),
}
SEEDS, SIZES = 40, [2, 3, 5, 10, 20]


def logs() -> None:
    """What a log alone reports / the truth for new episodes of the expert; means of 40 logs."""
    figures = "steps in unseen states", "starts in unseen states", "agreement"
    header("task", "episodes", *figures, "its interval covers")
    for name, (environment, counts) in LOGS.items():
        task = tt.make_task(environment, range(SEEDS))
        own = slice(task.space.own_states)
        expert = occupancy(task.dynamics, task.expert)[:, :, own].numpy()
        for count in counts:
            demos = task.demonstrate(count)
            fit = tt.fit(TabularTask(task.space, task.seeds), demos, tt.BC(share_steps=True))
            unseen = ~demos.counts()[:, :, own].numpy().any((1, 3), keepdims=True)
            truths = {
                "unseen_state_share": _mean_under(expert, unseen),
                "unseen_start_share": _mean_under(expert[:, :1], unseen),
                "held_out_agreement": _mean_under(expert, fit.policy.probabilities),
            }
            cells = [
                f"{np.mean([run[key] for run in fit.runs]):.2f} / {truth.mean():.2f}"
                for key, truth in truths.items()
            ]
            ends = np.transpose([run["held_out_agreement_interval"] for run in fit.runs])
            row(name, count, *cells, _coverage(*ends, truths["held_out_agreement"]))


def intervals() -> None:
    """How often the 95% interval of so many seeds covers the truth."""
    header("values", *SIZES)
    stream = np.random.default_rng(0)
    populations = {
        "normal": stream.normal(size=100_000),
        "exponential": stream.exponential(size=100_000),
        "lognormal, σ = 1": stream.lognormal(size=100_000),
        "value gaps of BC on Reset Cliff": _gaps(100),
    }
    for name, values in populations.items():
        samples = (stream.choice(values, (20_000, size)) for size in SIZES)
        row(name, *(_coverage(*mean_interval(own)[1:], values.mean()) for own in samples))
    counts = [30, 100, 300]
    gaps = np.array([_gaps(count) for count in counts])
    truth, cells = slope_interval(counts, gaps)[0], []
    for size in SIZES:
        drawn = stream.integers(gaps.shape[1], size=(1000, size))
        _, *ends = np.transpose([slope_interval(counts, gaps[:, seeds]) for seeds in drawn])
        cells.append(_coverage(*ends, truth))
    row("their slope against the demonstrations", *cells)


def _gaps(count: int) -> np.ndarray:
    task = tt.make_task(tt.envs.ResetCliff(), range(500))
    runs = tt.fit(task, task.demonstrate(count), tt.BC()).runs
    return np.array([run["value_gap"] for run in runs])


def _mean_under(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (weights * values).sum((1, 2, 3)) / weights.sum((1, 2, 3))


def _coverage(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> str:
    return f"{((low <= truth) & (truth <= high)).mean():.0%}"


if __name__ == "__main__":
    run_sections(__doc__, [logs, intervals])
