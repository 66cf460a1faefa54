import numpy as np
import pytest
from scipy import stats

from tail_torch.report.rates import proven_rate
from tail_torch.report.statistics import (
    interquartile_mean,
    log_log_slope,
    mean_interval,
    share_interval,
    slope_interval,
    student_quantile,
)


def coverage(intervals, truth):
    _, low, high = np.asarray(intervals)
    return ((low <= truth) & (truth <= high)).mean()


@pytest.mark.parametrize("freedom", [1, 2, 4.5, 19, 1999, 99_999])
def test_students_quantile(freedom):
    assert student_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-4)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10, 20])
@pytest.mark.parametrize("source", [stats.norm(), stats.uniform(), stats.gamma(4), stats.expon()])
@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_of_a_mean_cover_it_with_few_seeds(seeds, source, sign):
    samples = sign * source.rvs((10_000, seeds), random_state=0)
    assert 0.935 <= coverage(mean_interval(samples), sign * source.mean()) <= 0.985


def test_values_without_spread_are_their_own_interval():
    assert mean_interval([3]) == mean_interval([3, 3, 3]) == (3, 3, 3)


@pytest.mark.parametrize("episodes", [3, 10, 30, 300])
@pytest.mark.parametrize("kind", [(0.09, 0.01), (2, 1), (90, 10)])
def test_intervals_of_a_share_cover_it_however_an_episodes_steps_go_together(episodes, kind):
    stream, shape = np.random.default_rng(0), (1000, episodes)
    steps = stream.geometric(0.05, shape)
    intervals = share_interval(stream.binomial(steps, stream.beta(*kind, shape)), steps)
    assert coverage(intervals, kind[0] / sum(kind)) >= 0.93
    assert episodes < 300 or np.mean(intervals[2] - intervals[1]) < 0.12


def test_episodes_without_steps_do_not_narrow_a_shares_interval():
    assert share_interval([1, 4, 0, 0], [2, 4, 0, 0]) == share_interval([1, 4], [2, 4])


def test_the_interquartile_mean_of_unequal_tasks_along_a_curve():
    stream = np.random.default_rng(0)
    tasks = [stream.exponential(size=(seeds, 3)) for seeds in (3, 5, 6)]
    curve = np.array(interquartile_mean(tasks))
    assert curve[0] == pytest.approx(stats.trim_mean(np.concatenate(tasks), 0.25))
    assert curve[:, 1] == pytest.approx(interquartile_mean([task[:, 1] for task in tasks]))


@pytest.mark.parametrize(("tasks", "seeds"), [(1, 3), (3, 2), (5, 3), (3, 6)])
def test_intervals_of_the_interquartile_mean_cover_it(tasks, seeds):
    stream, levels = np.random.default_rng(0), np.linspace(0, 1, tasks)[:, None, None]
    truth = stats.trim_mean(levels + stream.gamma(4, 0.1, (tasks, 50_000, 1)), 0.25, axis=None)
    scores = levels + stream.gamma(4, 0.1, (tasks, seeds, 300))
    assert 0.92 <= coverage(interquartile_mean(scores), truth) < 1


def test_mean_interval_is_near_the_normal_one():
    sample = np.random.default_rng(1).normal(3, 2, 400)
    mean, low, high = mean_interval(sample)
    margin = 1.96 * sample.std() / 20
    assert mean == pytest.approx(sample.mean())
    assert (low, high) == pytest.approx((mean - margin, mean + margin), abs=0.1 * margin)


def test_slope_is_the_least_squares_one():
    x, y = [10, 30, 100, 1000], [0.5, 4, 20, 900]
    assert log_log_slope(x, y) == pytest.approx(np.polyfit(np.log(x), np.log(y), 1)[0])


def test_slope_leaves_out_gaps_that_have_no_logarithm():
    slopes = log_log_slope([1, 10, 100], [[1, 0.1, 0], [-1, 1, 100], [1, 0, 0], [0, 0, 0]])
    assert slopes == pytest.approx([-1, 2, np.nan, np.nan], nan_ok=True)


def test_a_factor_that_a_seed_keeps_at_every_point_does_not_widen_the_interval():
    x, factors = np.array([10, 100, 1000]), np.array([1, 2, 5, 9])
    assert slope_interval(x, [factors * at**1.5 for at in x]) == pytest.approx((1.5, 1.5, 1.5))


@pytest.mark.parametrize("seeds", [(2, 2, 2), (3, 3, 3), (5, 3, 5), (20, 20, 20)])
def test_slope_intervals_cover_the_truth(seeds):
    stream, x = np.random.default_rng(0), np.array([10, 100, 1000])
    draws = [stream.gamma(2, size=(300, count)) / at for count, at in zip(seeds, x, strict=True)]
    fits = [slope_interval(x, samples) for samples in zip(*draws, strict=True)]
    assert 0.93 <= coverage(np.transpose(fits), -1) < 1


@pytest.mark.parametrize(
    ("settings", "axis", "slope"),
    [
        ({"algo": "bc"}, "env.horizon", 2),
        ({"algo": "bc"}, "demos.count", -1),
        ({"algo": "fem"}, "env.horizon", 1),
        ({"algo": "fem"}, "demos.count", -0.5),
        ({"algo": "fem", "algo.transitions": "demos"}, "demos.count", -0.2),
        ({"algo": "gtal"}, "env.states", 0.5),
        ({"algo": "tail"}, "env.horizon", 1.5),
        ({"algo": "mbtail"}, "demos.count", -1),
        ({"algo": "mbtail"}, "algo.episodes", -0.5),
        ({"algo": "tail", "algo.transitions": "demos"}, "demos.count", None),
        ({"algo": "tail"}, "env.drift", None),
        ({"algo": "tail_plus"}, "env.horizon", None),
    ],
)
def test_proven_slopes(settings, axis, slope):
    rate = proven_rate(settings, axis)
    assert (rate and rate.slope(axis)) == slope
