import numpy as np
import pytest

from tail_torch.report.rates import proven_rate
from tail_torch.report.statistics import log_log_slope, mean_interval, slope_interval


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


def test_slope_intervals_mostly_cover_the_truth():
    stream, x = np.random.default_rng(0), np.array([10, 100, 1000])
    fits = [slope_interval(x, stream.gamma(4, size=(3, 20)) / x[:, None]) for _ in range(100)]
    assert 85 <= sum(low <= -1 <= high for _, low, high in fits) < 100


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
