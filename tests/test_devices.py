"""What a CPU can show of CUDA: where tensors are made, and what would wait for a GPU."""

from collections import Counter

import pytest
import torch
from problems import ALGORITHMS, Random
from torch.utils._python_dispatch import TorchDispatchMode

import tail_torch as tt

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
SYNCHRONISING = {
    *("item", "is_nonzero", "_local_scalar_dense", "equal", "lift_fresh"),
    *("nonzero", "nonzero_numpy", "masked_select", "bincount", "repeat_interleave", "_unique2"),
}
"""Each reads a value, sizes its result by the values, or (`lift_fresh`) takes in host data."""


class Synchronisations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        masks = name == "index" and any(getattr(i, "dtype", None) == torch.bool for i in args[1])
        if masks or name in SYNCHRONISING:
            self.counts[name] += 1
        return function(*args, **kwargs or {})


def scores(algorithm, environment):
    task, _ = environment.build([0, 1])
    return tt.fit(task, task.demonstrate(6), algorithm).runs[1]


@pytest.mark.parametrize(
    "algorithm",
    [
        tt.TAIL(iterations=2),
        tt.TAIL(iterations=2, solver=tt.solvers.RegretMatching()),
        tt.MBTAIL(iterations=2, episodes=3),
        tt.OAL(episodes=2),
        tt.MCEIRL(iterations=2),
    ],
    ids=["tail", "regret_matching", "mbtail", "oal", "mce_irl"],
)
def test_more_steps_bring_no_more_synchronisation(storage, algorithm):
    counts = []
    for horizon in 3, 6:
        task, _ = Random(horizon, states=9, absorbing=True).build([0])
        with Synchronisations() as recorded:
            tt.fit(task, task.demonstrate(4), algorithm)
        counts.append(recorded.counts)
    assert counts[0].total() > 0 and counts[1] == counts[0]


@every_algorithm
def test_nothing_is_made_on_the_default_device(algorithm):
    environment = Random(absorbing=True)
    expected = scores(algorithm, environment)
    with torch.device("meta"):  # Such a tensor has no values, and does not mix with others.
        assert scores(algorithm, environment) == expected
